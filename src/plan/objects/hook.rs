//! What a preStop hook does, as far as its words show.

use jiff::SignedDuration;

use crate::api::workload::{Container, Handler};
use crate::plan::{Code, Finding};

const SHELLS: [&str; 5] = ["sh", "bash", "ash", "dash", "zsh"];
const LOOPS: [&str; 3] = ["while", "until", "for"];
const ORDERS_TO_STOP: [&str; 8] =
    ["quit", "stop", "kill", "pkill", "killall", "wait-shutdown", "quitquitquit", "drain_listeners"];

/// `30`, `30s` or `1m30s`.
pub fn seconds(text: &str) -> Option<u32> {
    let duration = text.parse::<SignedDuration>().or_else(|_| format!("{text}s").parse()).ok()?;
    u32::try_from(duration.as_secs()).ok()
}

pub fn text(container: &Container) -> String {
    let exec = container.lifecycle.pre_stop.as_ref().and_then(|hook| hook.exec.as_ref());
    exec.map(|exec| exec.command.join(" ")).unwrap_or_default()
}

/// Of a path or a URL.
fn last_part(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Envoy goes on accepting while it drains gracefully.
fn is_order_to_stop(word: &str) -> bool {
    ORDERS_TO_STOP.contains(&last_part(word).split('?').next().unwrap_or_default()) && !word.contains("graceful")
}

/// A native sleep, or the sum of the `sleep` commands in a hook. One in a loop has no known length, and
/// one that follows the order to stop is no time of accepting.
pub fn sleep_seconds(hook: &Handler, container: &Container) -> Option<u32> {
    if let Some(sleep) = &hook.sleep {
        return Some(sleep.seconds);
    }
    let command = hook.exec.as_ref()?.command.join(" ").replace(['"', '\''], "").replace("&graceful", "graceful");
    let words: Vec<&str> = command.split([' ', '\n', '\t', ';', '&', '|']).filter(|word| !word.is_empty()).collect();
    let end = words.iter().position(|word| LOOPS.contains(word) || is_order_to_stop(word));
    let (leading, rest) = words.split_at(end.unwrap_or(words.len()));
    let sleeps = leading.windows(2).filter_map(|pair| match pair {
        [program, length] if last_part(program) == "sleep" => seconds(expand(length, container)?),
        _ => None,
    });
    let sleeps_too_late =
        rest.first().is_some_and(|word| is_order_to_stop(word)) && rest.iter().any(|word| last_part(word) == "sleep");
    sleeps.reduce(u32::saturating_add).or(sleeps_too_late.then_some(0))
}

/// `$NAME`, `${NAME}` or `${NAME:-default}`, as a shell in this container would.
fn expand<'a>(word: &'a str, container: &'a Container) -> Option<&'a str> {
    let Some(name) = word.strip_prefix('$') else { return Some(word) };
    let name = name.trim_start_matches('{').split('}').next()?;
    let (name, default) = name.split_once(":-").map_or((name, None), |(name, default)| (name, Some(default)));
    container.env.iter().rfind(|variable| variable.name == name).map(|variable| variable.value.as_str()).or(default)
}

pub fn cannot_run(container: &Container) -> Option<Finding> {
    let hook = container.lifecycle.pre_stop.as_ref()?;
    let command = Vec::from_iter(hook.exec.iter().flat_map(|exec| &exec.command).map(String::as_str));
    let program = last_part(command.first().unwrap_or(&""));
    let (is_shell, image) = (SHELLS.contains(&program), &container.image);
    let is_bare = image.contains("distroless") && !image.contains("debug");
    let cause = match command.as_slice() {
        [] if hook.tcp_socket.is_some() => "a hook cannot be a tcpSocket".into(),
        _ if is_bare && (is_shell || program == "sleep") => format!("the distroless image {image} has no {program}"),
        [first, ..] if first.contains(' ') => "no shell splits its first word, which must be a program alone".into(),
        [_, "-c", script, _, ..] if is_shell && last_part(script) == "sleep" => {
            "-c takes one string, so sleep has no length".into()
        }
        [_, script, ..] if is_shell && script.starts_with("sleep") => {
            format!("{program} lacks -c, and looks for a file")
        }
        [_, rest @ ..] if program == "sleep" && rest.iter().any(|word| word.contains(['$', '&', ';'])) => {
            "no shell reads what follows sleep".into()
        }
        _ => return None,
    };
    let message = format!("the preStop hook of container {} fails and waits 0 s: {cause}", container.name);
    let finding = Code::HookCannotRun.finding(message, "use preStop.sleep, which needs nothing from the image");
    Some(finding.in_container(&container.name, "lifecycle.preStop"))
}
