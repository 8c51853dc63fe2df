//! Results by task, with the hosts that have the same result in one group.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::fold::fold;
use super::gate::{clean, clean_line};
use super::problem::describe;
use super::recap::counted;
use crate::engine::event::{ItemReport, Position, TaskReport, Verdict};
use crate::host::DiffLine;

/// What a line is, which decides its colour.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tone {
    Subject,
    Removed,
    Added,
    Plain,
}

/// One item's result, as text that has passed the gate.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Finding {
    pub verdict: Verdict,
    pub title: String,
    pub lines: Vec<(Tone, String)>,
}

pub struct Group {
    pub finding: Finding,
    pub hosts: Vec<Arc<str>>,
    /// Most other hosts differ in one way, and this one in another.
    pub is_odd: bool,
}

/// The parts of a report, in their order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Course,
    Failures,
    Unknowns,
}

/// Sorts in the order of the playbook.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub play: usize,
    pub position: Position,
    pub place: String,
}

impl Spot {
    pub fn of(play: usize, task: &TaskReport) -> Spot {
        Spot { play, position: task.position.clone(), place: task.place.to_string() }
    }
}

/// The findings of one task, each with the index of its item and its hosts.
#[derive(Default)]
pub struct Findings(IndexMap<Finding, (usize, Vec<Arc<str>>)>);

/// Every task's findings, and what it came to on each host.
#[derive(Default)]
pub struct Ledger {
    pub plays: Vec<String>,
    pub rows: BTreeMap<Spot, Row>,
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub verdicts: HashMap<Arc<str>, Verdict>,
    pub findings: Findings,
}

pub fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Ok => "ok",
        Verdict::Skipped => "skipped",
        Verdict::Changed => "changed",
        Verdict::Unknown => "unknown",
        Verdict::Failed => "failed",
        Verdict::Ignored => "ignored",
        Verdict::Rescued => "rescued",
        Verdict::Unreachable => "unreachable",
    }
}

/// An item's failure counts as its task's does.
pub fn verdict_of(task: &TaskReport, item: &ItemReport) -> Verdict {
    if matches!(item.verdict, Verdict::Failed | Verdict::Unreachable) { task.verdict } else { item.verdict }
}

impl Finding {
    pub fn of(task: &TaskReport, item: &ItemReport) -> Finding {
        let mut lines = Vec::new();
        for diff in &item.diffs {
            lines.push((Tone::Subject, clean_line(&diff.subject)));
            lines.extend(diff.lines.iter().map(|line| match line {
                DiffLine::Removed(text) => (Tone::Removed, format!("  - {}", clean_line(text))),
                DiffLine::Added(text) => (Tone::Added, format!("  + {}", clean_line(text))),
                DiffLine::Context(text) => (Tone::Plain, format!("    {}", clean_line(text))),
                DiffLine::Note(text) => (Tone::Plain, format!("  {}", clean_line(text))),
            }));
        }
        let label = if item.verdict == Verdict::Unknown { "why" } else { "error" };
        let cause = item.cause.as_ref().map(|cause| describe(label, cause));
        let values = item.shown.as_ref().or(item.result.as_ref()).map(|value| clean(&value.to_string()));
        lines.extend(cause.iter().chain(&values).flat_map(|text| text.lines()).map(|line| (Tone::Plain, line.into())));
        let label = item.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
        Finding { verdict: verdict_of(task, item), title: clean_line(&format!("{}{label}", task.name)), lines }
    }

    pub fn section(&self) -> Section {
        match self.verdict {
            Verdict::Failed | Verdict::Unreachable => Section::Failures,
            Verdict::Unknown => Section::Unknowns,
            _ => Section::Course,
        }
    }

    /// The gate is passed again, since a secret may have become known meanwhile.
    pub fn body(&self) -> String {
        self.lines.iter().map(|(_, line)| clean_line(line)).join("\n")
    }

    /// With placeholders for the host's name, and for the address at which it could not be reached.
    fn for_any_host(&self, host: &str) -> Finding {
        let general = |text: &str| {
            let text = replace_word(text, host, "<host>");
            if self.verdict == Verdict::Unreachable { without_addresses(&text) } else { text }
        };
        let lines = self.lines.iter().map(|(tone, line)| (*tone, general(line))).collect();
        Finding { verdict: self.verdict, title: general(&self.title), lines }
    }
}

fn replace_word(text: &str, word: &str, stand_in: &str) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            replaced.extend([&text[done..start], stand_in]);
            done = end;
        }
    }
    replaced + &text[done..]
}

fn without_addresses(text: &str) -> String {
    let general = |word: &str| {
        let bare = word.rsplit('@').next().unwrap_or(word).trim_matches([':', ',', '(', ')']);
        let is_address = bare.parse::<IpAddr>().is_ok() || bare.parse::<SocketAddr>().is_ok();
        if is_address { word.replace(bare, "<address>") } else { word.into() }
    };
    text.split(' ').map(general).join(" ")
}

impl Findings {
    pub fn add(&mut self, index: usize, finding: Finding, host: &Arc<str>) {
        let (first, hosts) = self.0.entry(finding).or_insert((index, Vec::new()));
        *first = index.min(*first);
        if hosts.last() != Some(host) {
            hosts.push(host.clone());
        }
    }

    /// Each finding as it was, with its hosts.
    pub fn exact(&self) -> impl Iterator<Item = (&Finding, &[Arc<str>])> {
        self.0.iter().map(|(finding, (_, hosts))| (finding, &hosts[..]))
    }

    /// In the order of the items, and the largest first. Results that differ only by naming their host are one group.
    pub fn groups(&self) -> Vec<Group> {
        let mut alike = IndexMap::<Finding, Vec<_>>::new();
        for (finding, (index, hosts)) in &self.0 {
            let key = if let [host] = &hosts[..] { finding.for_any_host(host) } else { finding.clone() };
            alike.entry(key).or_default().push((finding, *index, hosts));
        }
        let groups = alike.into_iter().map(|(general, members)| {
            let finding = if let [(only, ..)] = members[..] { only.clone() } else { general };
            let hosts = members.iter().flat_map(|(.., hosts)| hosts.iter().cloned()).sorted().dedup().collect();
            (members.iter().map(|(_, index, _)| *index).min(), Group { finding, hosts, is_odd: false })
        });
        let groups =
            groups.sorted_by_key(|(index, group)| (*index, Reverse(group.hosts.len()), group.hosts[0].clone()));
        let mut groups: Vec<_> = groups.collect();
        for rivals in groups.chunk_by_mut(|a, b| a.0 == b.0) {
            if let [(_, usual), (_, other)] = rivals {
                other.is_odd =
                    usual.hosts.len() > 2 && other.hosts.len() == 1 && usual.finding.verdict == other.finding.verdict;
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }
}

impl Group {
    pub fn names(&self) -> Vec<String> {
        fold(self.hosts.iter().map(|host| &**host)).iter().map(|term| clean_line(term)).collect()
    }

    pub fn size(&self) -> String {
        counted(self.hosts.len(), "host")
    }
}

impl Ledger {
    pub fn add(&mut self, task: &TaskReport) {
        let row = self.rows.entry(Spot::of(self.plays.len().saturating_sub(1), task)).or_default();
        if row.name.is_empty() || task.name < row.name {
            row.name.clone_from(&task.name);
        }
        row.verdicts.insert(task.host.clone(), task.verdict);
        for (index, item) in task.items.iter().enumerate() {
            if !matches!(item.verdict, Verdict::Ok | Verdict::Skipped) {
                row.findings.add(index, Finding::of(task, item), &task.host);
            }
        }
    }

    /// Changes, then failures, then unknowns, each with the index of its row.
    pub fn groups(&self) -> Vec<(usize, Group)> {
        let rows = self.rows.values().enumerate();
        let groups = rows.flat_map(|(index, row)| row.findings.groups().into_iter().map(move |group| (index, group)));
        groups.sorted_by_key(|(_, group)| group.finding.section() as u8).collect()
    }
}
