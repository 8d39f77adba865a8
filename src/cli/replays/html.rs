//! The parts of a page that loads nothing and runs nothing.

use std::path::Path;

use crate::cli::output::printable;

pub const FONT: (&str, u32) = ("sans-serif", 16);
const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1e1e1e; background: #fff; max-width: 960px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em } h2, summary { font-size: 1.1em; font-weight: bold; margin: 1.4em 0 .4em }
figure { margin: 0 } figcaption { color: #555 } svg { max-width: 100%; height: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .2em 2em .2em 0; border-bottom: 1px solid #ddd }
td:not(:last-child) { white-space: nowrap } strong { color: #b32a00 }
</style>
"#;

/// All text goes through here.
pub fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

pub fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let header: String = header.iter().map(|name| element("th", name)).collect();
    let row = |cells: &Vec<String>| {
        format!("<tr>{}</tr>\n", cells.iter().map(|cell| element("td", cell)).collect::<String>())
    };
    format!("<table>\n<tr>{header}</tr>\n{}</table>", rows.iter().map(row).collect::<String>())
}

pub fn heading(title: &str) -> String {
    format!("{}\n{}", element("title", title), element("h1", title))
}

pub fn write(path: &Path, parts: &[String]) -> Result<(), String> {
    let page = format!("{HEAD}\n{}\n</html>\n", parts.join("\n"));
    std::fs::write(path, page).map_err(|error| format!("{}: {error}", path.display()))
}
