//! Adds up chosen series of a page in Prometheus' text format, as its bytes arrive.
//!
//! Written by hand because the crates for it hold the whole page, and split labels inside quotes.

use crate::policy::profile::Match;

/// Longer lines are passed over, unless they are of a chosen series.
const LONGEST_LINE: usize = 16 << 10;

pub struct Wanted<'a> {
    pub series: &'a str,
    pub labels: &'a [(String, Match)],
}

pub struct PageSums<'a> {
    wanted: &'a [Wanted<'a>],
    /// None while no line has matched.
    sums: Vec<Option<f64>>,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
}

impl<'a> PageSums<'a> {
    pub fn new(wanted: &'a [Wanted<'a>]) -> Self {
        Self { wanted, sums: vec![None; wanted.len()], partial: Vec::new() }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), String> {
        while let Some((line, rest)) =
            memchr::memchr(b'\n', bytes).and_then(|end| Some((bytes.get(..end)?, bytes.get(end + 1..)?)))
        {
            if self.partial.is_empty() {
                self.line(line)?;
            } else {
                self.keep(line);
                let whole = std::mem::take(&mut self.partial);
                self.line(&whole)?;
            }
            bytes = rest;
        }
        self.keep(bytes);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Option<f64>>, String> {
        self.feed(b"\n")?;
        Ok(self.sums)
    }

    fn keep(&mut self, bytes: &[u8]) {
        let room = (LONGEST_LINE + 1).saturating_sub(self.partial.len());
        self.partial.extend_from_slice(bytes.get(..room).unwrap_or(bytes));
    }

    fn line(&mut self, line: &[u8]) -> Result<(), String> {
        for (wanted, sum) in self.wanted.iter().zip(&mut self.sums) {
            let rest = line.trim_ascii_start().strip_prefix(wanted.series.as_bytes());
            let Some(rest) = rest.filter(|rest| matches!(rest.first(), Some(b'{' | b' ' | b'\t'))) else { continue };
            if line.len() > LONGEST_LINE {
                return Err(format!("a line of {} is longer than {} KiB", wanted.series, LONGEST_LINE >> 10));
            }
            let text = String::from_utf8_lossy(rest);
            let (labels, value) = sample(&text).ok_or_else(|| format!("a line of {} cannot be read", wanted.series))?;
            if wanted.labels.iter().all(|(name, test)| {
                test.passes(labels.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value))
            }) {
                *sum = Some(sum.unwrap_or_default() + value);
            }
        }
        Ok(())
    }
}

/// The labels and the value that follow a series' name.
fn sample(text: &str) -> Option<(Vec<(&str, String)>, f64)> {
    let (mut labels, mut rest) = (Vec::new(), text.trim_start());
    if let Some(mut inside) = rest.strip_prefix('{') {
        rest = loop {
            inside = inside.trim_start_matches([' ', '\t', ',']);
            if let Some(after) = inside.strip_prefix('}') {
                break after;
            }
            let (name, after) = inside.split_once('=')?;
            let (value, after) = quoted(after.trim_start())?;
            labels.push((name.trim(), value));
            inside = after;
        };
    }
    Some((labels, rest.split_whitespace().next()?.parse().ok()?))
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut value, mut chars) = (String::new(), text.strip_prefix('"')?.chars());
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => value.push(chars.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            other => value.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn sum(page: &[u8], chunk: usize, labels: &[(String, Match)]) -> Result<Option<f64>, String> {
        let wanted = [Wanted { series: "hits", labels }];
        let mut sums = PageSums::new(&wanted);
        page.chunks(chunk).try_for_each(|bytes| sums.feed(bytes))?;
        assert!(sums.partial.len() <= LONGEST_LINE + 1);
        Ok(sums.finish()?[0])
    }

    #[test]
    fn only_the_named_series_counts() {
        let page = b"# HELP hits 9\nhits_total 100\r\nhits 1 1712000000\r\n hits {a=\"}\",} 2e1 # {trace=\"x\"} 5\nhits{}\t+0.5";
        assert_eq!(sum(page, 7, &[]), Ok(Some(21.5)));
        assert_eq!(sum(b"<html>no such series</html>", 7, &[]), Ok(None));
        assert!(sum(b"hits NaN\nhits 1\n", 7, &[]).unwrap().unwrap().is_nan());
        assert!(sum(b"hits{a=\"1} 2\n", 7, &[]).unwrap_err().contains("cannot be read"));
    }

    #[test]
    fn a_long_line_is_passed_over_unless_it_is_wanted() {
        let page = |name: &str| format!("{name}{{a=\"{}\"}} 1\nhits 2\n", "x".repeat(1 << 20)).into_bytes();
        assert_eq!(sum(&page("other"), 4096, &[]), Ok(Some(2.0)));
        assert!(sum(&page("hits"), 4096, &[]).unwrap_err().contains("16 KiB"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_label_value_is_text_however_the_page_is_cut(
            values in prop::collection::vec(prop::collection::vec(prop::sample::select(vec!['"', '\\', '\n', ',', '=', '}', ' ', 'é', 'n']), 0..5), 1..20),
            chunk in 1..60_usize,
        ) {
            let values: Vec<String> = values.into_iter().map(String::from_iter).collect();
            let escape = |value: &String| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            let page: String = values.iter().map(|value| format!("hits{{z=\"{0}x\",route=\"{0}\"}} 3\n", escape(value))).collect();
            let expected = 3 * values.iter().filter(|value| **value == values[0]).count();
            prop_assert_eq!(sum(page.as_bytes(), chunk, &[("route".into(), Match::Is(values[0].clone()))]), Ok(Some(expected as f64)));
        }

        #[test]
        fn any_bytes_give_the_same_answer_however_they_are_cut(noise in prop::collection::vec(any::<u8>(), 0..80), chunk in 1..9_usize) {
            let page = [b"hits{".as_slice(), &noise, b"\nhits ", &noise].concat();
            prop_assert_eq!(format!("{:?}", sum(&page, chunk, &[])), format!("{:?}", sum(&page, page.len(), &[])));
        }
    }
}
