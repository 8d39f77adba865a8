//! The trail as CSV.

use super::entry::{Change, Entry, Note, kind};
use crate::cli::{Outcome, output};

pub fn of_changes(changes: &[Change]) -> Outcome<String> {
    csv(CHANGE_COLUMNS, changes.iter().map(change_cells))
}

pub fn of_notes(notes: &[Note]) -> Outcome<String> {
    csv(NOTE_COLUMNS, notes.iter().map(note_cells))
}

const CHANGE_COLUMNS: &str = "time,namespace,policy,from,to,cause,causeName,limitedBy,limitedByName,evidence,generation,changedBy,revision,message";

fn change_cells(Entry { namespace, spec, .. }: &Change) -> Vec<String> {
    vec![
        spec.time.to_string(),
        namespace.clone(),
        spec.policy.name.clone(),
        spec.from.to_string(),
        spec.to.to_string(),
        kind(&spec.cause),
        spec.cause.name.clone().unwrap_or_default(),
        spec.limited_by.as_ref().map(kind).unwrap_or_default(),
        spec.limited_by.as_ref().and_then(|limit| limit.name.clone()).unwrap_or_default(),
        format!("{:?}", spec.evidence),
        spec.policy.generation.to_string(),
        spec.policy.changed_by.clone().unwrap_or_default(),
        spec.policy.revision.clone().unwrap_or_default(),
        spec.message.clone(),
    ]
}

const NOTE_COLUMNS: &str = "time,namespace,policy,type,name,phase,value,seconds,replicas,generation,by,message";

fn note_cells(Entry { namespace, spec, .. }: &Note) -> Vec<String> {
    vec![
        spec.time.to_string(),
        namespace.clone(),
        spec.policy.name.clone(),
        format!("{:?}", spec.kind),
        spec.name.clone().unwrap_or_default(),
        format!("{:?}", spec.phase),
        spec.value.clone().unwrap_or_default(),
        spec.seconds.map(|seconds| seconds.to_string()).unwrap_or_default(),
        spec.replicas.to_string(),
        spec.policy.generation.to_string(),
        spec.by.clone().unwrap_or_default(),
        spec.message.clone(),
    ]
}

fn csv(columns: &str, rows: impl Iterator<Item = Vec<String>>) -> Outcome<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.split(','))?;
    for cells in rows {
        writer.write_record(cells.iter().map(|cell| as_text(cell)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet runs a cell that starts like a formula.
fn as_text(cell: &str) -> String {
    let cell = output::printable(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}
