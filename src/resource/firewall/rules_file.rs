//! The format of iptables-save, as the tool prints it and as people write it.

use super::rule::words;
use super::table::TableName;
use crate::bail;
use crate::error::Result;
use crate::resource::parameters::Parameter;

pub struct RulesFile<'a> {
    pub(super) sections: Vec<Section<'a>>,
}

pub struct Section<'a> {
    pub table: TableName,
    pub lines: Vec<Line<'a>>,
    /// The numbers of its `*table` and `COMMIT` lines.
    pub start: usize,
    pub end: usize,
}

pub struct Line<'a> {
    /// From 1.
    pub number: usize,
    pub chain: &'a str,
    pub command: Command<'a>,
}

#[derive(Clone, Copy)]
pub enum Command<'a> {
    /// With the policy of a built-in chain, if one is given.
    Declare(Option<&'a str>),
    Append {
        rule: &'a str,
        counters: Option<&'a str>,
    },
    Insert {
        rule: &'a str,
        number: usize,
    },
    Flush,
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Lines with their numbers. iptables-save prints a line break in a comment as it is.
fn logical_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut physical, mut offset) = (text.split_inclusive('\n').zip(1..), 0);
    std::iter::from_fn(move || {
        let (first, number) = physical.next()?;
        let start = offset;
        offset += first.len();
        let mut open = !first.trim_start().starts_with('#') && words::ends_quoted(first);
        while open && let Some((next, _)) = physical.next() {
            offset += next.len();
            open = words::ends_quoted(&format!("\"{next}"));
        }
        Some((number, text[start..offset].trim_ascii()))
    })
}

impl<'a> RulesFile<'a> {
    pub fn parse(text: &'a str) -> Result<RulesFile<'a>> {
        let (mut sections, mut open) = (Vec::new(), None::<Section<'a>>);
        for (number, line) in logical_lines(text.trim_start_matches('\u{feff}')) {
            let placed = |error: crate::error::Error| error.within(format_args!("line {number}"));
            match (&mut open, line.strip_prefix('*')) {
                _ if line.is_empty() || line.starts_with('#') => {}
                (None, Some(name)) => {
                    let table = TableName::read(&name.into()).map_err(placed)?;
                    open = Some(Section { table, lines: Vec::new(), start: number, end: number });
                }
                (None, None) => bail!("line {number}: a line such as *filter must come before '{line}'"),
                (Some(_), Some(_)) => break,
                (Some(_), None) if line == "COMMIT" => {
                    sections.extend(open.take().map(|section| Section { end: number, ..section }));
                }
                (Some(section), None) => section.lines.push(Line::parse(number, line).map_err(placed)?),
            }
        }
        match open {
            Some(section) => bail!("line {}: the {} table has no COMMIT", section.start, section.table),
            None => Ok(RulesFile { sections }),
        }
    }

    /// A table that is named twice is replaced by its second section.
    pub(super) fn section(&self, table: TableName) -> Option<&Section<'a>> {
        self.sections.iter().rfind(|section| section.table == table)
    }
}

impl<'a> Line<'a> {
    fn parse(number: usize, line: &'a str) -> Result<Line<'a>> {
        let (counters, line) = match line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((counters, rest)) => (Some(counters), rest.trim_start()),
            None => (None, line),
        };
        let (verb, rest) = line.strip_prefix(':').map_or_else(|| first_word(line), |rest| (":", rest));
        let (chain, rest) = first_word(rest);
        let (next, after_next) = first_word(rest);
        let command = match (verb, next) {
            _ if chain.is_empty() => bail!("'{line}' names no chain"),
            (":" | "-P" | "--policy", "ACCEPT" | "DROP") => Command::Declare(Some(next)),
            (":", "-") | ("-N" | "--new-chain", "") => Command::Declare(None),
            (":" | "-P" | "--policy", _) => bail!("the policy of {chain} must be ACCEPT, DROP or -"),
            ("-A" | "--append", _) => Command::Append { rule: rest, counters },
            ("-I" | "--insert", _) => match next.parse() {
                Ok(number) => Command::Insert { rule: after_next, number },
                Err(_) => Command::Insert { rule: rest, number: 1 },
            },
            ("-F" | "--flush", "") => Command::Flush,
            _ => bail!("'{line}' does not start with -A, -I, -N, -P, -F or a colon"),
        };
        Ok(Line { number, chain, command })
    }
}
