//! The report for people: what differs, then failures, then unknowns, each once for all the hosts that share it.
//!
//! A check is printed when it is over. A real run prints each task as soon as all hosts are past it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::findings::{Finding, Findings, Section, Spot};
use super::gate::clean_line;
use super::layout::{Colour, Layout};
use super::recap::Recap;
use crate::engine::event::{Event, Position, TaskReport, Verdict};

/// On a terminal, the recap of a larger fleet has one line for hosts with the same counts.
const LONGEST_RECAP: usize = 20;

pub struct Terminal {
    layout: Layout,
    is_check: bool,
    is_verbose: bool,
    plays: Vec<String>,
    /// How many of the plays have had their heading.
    announced: usize,
    /// What has yet to be printed, for each [`Section`].
    waiting: [BTreeMap<Spot, Findings>; 3],
    owed: Findings,
    front: Front,
}

/// How far the hosts that are still at work have got.
#[derive(Default)]
struct Front {
    hosts: HashMap<Arc<str>, Position>,
    crowds: BTreeMap<Position, usize>,
}

impl Front {
    fn remove(&mut self, host: &str) {
        let Some(left) = self.hosts.remove(host) else { return };
        if *self.crowds.entry(left.clone()).and_modify(|count| *count -= 1).or_default() == 0 {
            self.crowds.remove(&left);
        }
    }

    fn set(&mut self, host: &Arc<str>, position: &Position) {
        self.remove(host);
        self.hosts.insert(host.clone(), position.clone());
        *self.crowds.entry(position.clone()).or_default() += 1;
    }

    fn slowest(&self) -> Option<Position> {
        self.crowds.keys().next().cloned()
    }
}

impl Terminal {
    pub fn new(is_check: bool, is_verbose: bool) -> Terminal {
        Terminal {
            layout: Layout::of_standard_output(),
            is_check,
            is_verbose,
            plays: Vec::new(),
            announced: 0,
            waiting: Default::default(),
            owed: Findings::default(),
            front: Front::default(),
        }
    }

    /// The text that is due now.
    pub fn note(&mut self, event: &Event, recap: &Recap) -> String {
        match event {
            Event::PlayStarted { name, hosts, batch } => {
                if *batch == 0 || !self.is_check {
                    self.plays.push(format!("PLAY [{name}]{}", if hosts.is_empty() { ": no hosts" } else { "" }));
                }
                hosts.iter().for_each(|host| self.front.set(host, &Position::new()));
            }
            Event::Task(task) => self.add(task),
            Event::HostFinished(host) => self.front.remove(host),
            Event::Owed { host, handler } => {
                let title = format!("{handler}, from a run that did not finish");
                self.owed.add(0, Finding { verdict: Verdict::Changed, title, lines: Vec::new() }, host);
            }
            Event::Output { host, line } if self.is_verbose => return clean_line(&format!("{host} | {line}")) + "\n",
            Event::Pausing(_) => return self.everything(),
            Event::PlayFinished if !self.is_check => return self.everything(),
            Event::RunFinished { requests } => return self.everything() + &self.ending(recap, requests),
            _ => {}
        }
        if self.is_check { String::new() } else { self.course(self.front.slowest()) }
    }

    fn add(&mut self, task: &TaskReport) {
        self.front.set(&task.host, &task.position);
        for (index, item) in task.items.iter().enumerate() {
            if self.is_verbose || item.shown.is_some() || !matches!(item.verdict, Verdict::Ok | Verdict::Skipped) {
                let (finding, spot) = (Finding::of(task, item), Spot::of(self.plays.len().saturating_sub(1), task));
                self.waiting[finding.section() as usize].entry(spot).or_default().add(index, finding, &task.host);
            }
        }
    }

    fn headings(&mut self, count: usize) -> String {
        let due = self.announced.min(count)..count.min(self.plays.len());
        self.announced = self.announced.max(due.end);
        self.plays[due].iter().map(|heading| self.layout.line(Colour::BOLD, heading)).collect()
    }

    /// The tasks up to a position, or all.
    fn course(&mut self, until: Option<Position>) -> String {
        let mut text = String::new();
        while let Some(entry) = self.waiting[Section::Course as usize].first_entry()
            && until.as_ref().is_none_or(|until| entry.key().position <= *until)
        {
            let (spot, findings) = entry.remove_entry();
            text += &self.headings(spot.play + 1);
            text.extend(findings.groups().iter().map(|group| self.layout.group(group)));
        }
        text + &self.headings(self.plays.len())
    }

    fn everything(&mut self) -> String {
        let mut text = self.course(None);
        let owed = std::mem::take(&mut self.owed).groups();
        text.extend(owed.iter().map(|group| self.layout.heading(Colour::YELLOW, "owed", group)));
        text + &self.section(Section::Failures, "FAILURES") + &self.section(Section::Unknowns, "UNKNOWNS (not drift)")
    }

    /// Tasks with one cause come together, and it is given once, after the last of them.
    fn section(&mut self, section: Section, heading: &str) -> String {
        let mut by_cause = indexmap::IndexMap::<_, Vec<_>>::new();
        for group in std::mem::take(&mut self.waiting[section as usize]).values().flat_map(Findings::groups) {
            by_cause.entry(group.finding.lines.clone()).or_default().push(group);
        }
        if by_cause.is_empty() {
            return String::new();
        }
        let mut text = format!("\n{}", self.layout.line(Colour::BOLD, heading));
        for mut groups in by_cause.into_values() {
            groups.iter_mut().rev().skip(1).for_each(|group| group.finding.lines.clear());
            text.extend(groups.iter().map(|group| self.layout.group(group)));
        }
        text
    }

    fn ending(&self, recap: &Recap, requests: &HashMap<Arc<str>, u64>) -> String {
        let mut lines = recap.lines();
        if self.layout.is_terminal && !self.is_verbose && lines.len() > LONGEST_RECAP {
            lines = recap.folded_lines();
        }
        let mut text = format!("\n{}", self.layout.line(Colour::BOLD, "PLAY RECAP"));
        text.extend(lines.iter().map(|(standing, line)| self.layout.line(Colour::of_standing(*standing), line)));
        for (host, count) in requests.iter().filter(|_| self.is_verbose).sorted() {
            text += &self.layout.line(Colour::NONE, &format!("requests to {host}: {count}"));
        }
        text + "\n" + &self.layout.line(Colour::BOLD, &recap.summary())
    }
}
