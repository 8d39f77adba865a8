//! What lasts for a while and changes no count. Its beginning, its changes and its end each become a note.

use jiff::Timestamp;

use crate::api::note::{NoteKind, NoteSpec, Phase, Spell};
use crate::api::record::PolicyVersion;
use crate::plan::Plan;
use crate::policy::time::{seconds_between, whole_seconds};

/// Something that is so now.
pub struct Ongoing {
    kind: NoteKind,
    name: Option<String>,
    /// What it must differ in to have changed.
    state: String,
    value: Option<String>,
    message: String,
}

pub fn ongoing(plan: &Plan) -> Vec<Ongoing> {
    let cuts = plan.contributors.cuts.iter().filter(|_| plan.in_force);
    cuts.map(|(name, percent)| Ongoing {
        kind: NoteKind::Shedding,
        name: Some(name.clone()),
        state: percent.to_string(),
        value: Some(percent.to_string()),
        message: format!("guardrail {name} sets the published limits to {percent}% of the capacity"),
    })
    .collect()
}

fn ending(spell: &Spell, seconds: u32) -> String {
    let name = spell.name.as_deref().unwrap_or_default();
    match spell.kind {
        NoteKind::Shedding => format!("guardrail {name} no longer cuts the published limits, after {seconds} s"),
    }
}

/// Brings `spells` up to what is `ongoing`, and gives the notes that tell the difference.
pub fn advance(
    spells: &mut Vec<Spell>,
    ongoing: Vec<Ongoing>,
    policy: &PolicyVersion,
    replicas: u32,
    now: Timestamp,
) -> Vec<NoteSpec> {
    let time = whole_seconds(now);
    let note = |spell: &Spell, phase, message| NoteSpec {
        time,
        kind: spell.kind,
        name: spell.name.clone(),
        phase,
        value: None,
        seconds: None,
        replicas,
        policy: policy.clone(),
        message,
    };
    let goes_on = |spell: &Spell| ongoing.iter().any(|now| (now.kind, &now.name) == (spell.kind, &spell.name));
    let ended = spells.extract_if(.., |spell| !goes_on(spell)).map(|spell| {
        let seconds = seconds_between(spell.since, time);
        NoteSpec { seconds: Some(seconds), ..note(&spell, Phase::Ended, ending(&spell, seconds)) }
    });
    let mut notes: Vec<NoteSpec> = ended.collect();
    for Ongoing { kind, name, state, value, message } in ongoing {
        match spells.iter_mut().find(|spell| (spell.kind, &spell.name) == (kind, &name)) {
            Some(spell) if spell.state == state => {}
            Some(spell) => {
                spell.state = state;
                notes.push(NoteSpec { value, ..note(spell, Phase::Changed, message) });
            }
            None => {
                let spell = Spell { kind, name, since: time, state };
                notes.push(NoteSpec { value, ..note(&spell, Phase::Began, message) });
                spells.push(spell);
            }
        }
    }
    notes
}
