//! Printing. Text from a cluster or a file never reaches the terminal as control codes.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use comfy_table::{Table, presets};
use serde::Serialize;

use super::Outcome;

pub fn printable(text: &str) -> String {
    // These reorder what follows them.
    let is_bidi = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if c.is_control() || is_bidi(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

pub fn print(text: &str) -> Outcome {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

pub fn warn(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line));
}

pub fn json(value: &impl Serialize) -> Outcome<String> {
    // JSON need not escape these, but a terminal acts on them.
    let escape =
        |c: char| if ('\u{7f}'..='\u{9f}').contains(&c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    let text = serde_json::to_string_pretty(value)? + "\n";
    Ok(if text.bytes().all(|byte| byte < 0x7f) { text } else { text.chars().map(escape).collect() })
}

pub fn yaml<T: Serialize>(documents: &[T]) -> Outcome<String> {
    Ok(serde_saphyr::to_string_multiple(documents)?)
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt() + "\n"
}
