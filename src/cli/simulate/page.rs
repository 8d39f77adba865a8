//! One HTML page that loads nothing and runs nothing.

use super::{Run, plot, summary};
use crate::cli::Outcome;
use crate::cli::output::printable;

const MOST_ROWS: usize = 2000;
const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1e1e1e; background: #fff; max-width: 960px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em } h2, summary { font-size: 1.1em; font-weight: bold; margin: 1.4em 0 .4em }
figure { margin: 0 } svg { max-width: 100%; height: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .2em 2em .2em 0; border-bottom: 1px solid #ddd }
td:not(:last-child) { white-space: nowrap } strong { color: #b32a00 }
</style>
"#;

/// All text goes through here.
fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let header: String = header.iter().map(|name| element("th", name)).collect();
    let row = |cells: &Vec<String>| {
        format!("<tr>{}</tr>\n", cells.iter().map(|cell| element("td", cell)).collect::<String>())
    };
    format!("<table>\n<tr>{header}</tr>\n{}</table>", rows.iter().map(row).collect::<String>())
}

pub fn html(runs: &[Run], failures: &[String]) -> Outcome<String> {
    let labels: Vec<&str> = runs.iter().map(|run| run.label.as_str()).collect();
    let title = format!("Simulation of {}", labels.join(" and "));
    let mut parts =
        vec![HEAD.into(), element("title", &title), element("h1", &title), element("p", &summary::heading(runs))];
    parts.extend(failures.iter().map(|failure| format!("<p>{}</p>", element("strong", &format!("Failed: {failure}")))));
    parts.push(table(&[&["Policy"], labels.as_slice()].concat(), &summary::figures(runs)));
    parts.extend(summary::notes(runs).iter().map(|note| element("p", note)));

    let mut plots: Vec<_> = runs.iter().flat_map(|run| run.setup.loads.iter().map(move |load| (run, load))).collect();
    plots.sort_by_key(|(_, load)| load.name);
    for (run, load) in plots {
        parts.push(element("h2", &format!("{}: {}, at {} per replica", run.label, load.name, load.per_replica)));
        parts.push(format!("<figure>{}</figure>", plot::svg(run, load, plot::top(runs, load.name))?));
    }
    for listing in runs.iter().flat_map(|run| summary::listings(run, MOST_ROWS)) {
        let (title, rows) = (element("summary", &listing.title), table(&listing.header, &listing.rows));
        let rest =
            (listing.omitted > 0).then(|| element("p", &format!("and {} more; -o json lists them", listing.omitted)));
        parts.push(format!("<details open>{title}{rows}{}</details>", rest.unwrap_or_default()));
    }
    Ok(parts.join("\n") + "\n</html>\n")
}
