//! The counts for each host, in Ansible's words, and what they come to.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::fold::{fold, natural_order};
use super::gate::clean_line;
use crate::engine::event::{Event, TaskReport, Verdict};

#[derive(Default)]
pub struct Recap {
    pub is_check: bool,
    hosts: BTreeMap<Arc<str>, Counts>,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    ok: usize,
    changed: usize,
    unreachable: usize,
    failed: usize,
    skipped: usize,
    rescued: usize,
    ignored: usize,
    /// Tasks of which check mode cannot know some part.
    pub unknown: usize,
    /// Something differs. This includes owed handlers, and the items of a loop that failed later.
    differs: bool,
}

/// The gravest thing that is true of a host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Clean,
    Changed,
    Failed,
    Unreachable,
}

impl Standing {
    pub const ALL: [Standing; 4] = [Standing::Clean, Standing::Changed, Standing::Failed, Standing::Unreachable];

    pub fn word(self) -> &'static str {
        match self {
            Standing::Clean => "clean",
            Standing::Changed => "changed",
            Standing::Failed => "failed",
            Standing::Unreachable => "unreachable",
        }
    }
}

impl Counts {
    pub fn standing(&self) -> Standing {
        match self {
            Counts { unreachable: 1.., .. } => Standing::Unreachable,
            Counts { failed: 1.., .. } => Standing::Failed,
            Counts { differs: true, .. } => Standing::Changed,
            _ => Standing::Clean,
        }
    }

    pub fn figures(&self) -> [(&'static str, usize); 7] {
        [
            ("ok", self.ok),
            ("changed", self.changed),
            ("unreachable", self.unreachable),
            ("failed", self.failed),
            ("skipped", self.skipped),
            ("rescued", self.rescued),
            ("ignored", self.ignored),
        ]
    }

    fn line(&self) -> String {
        self.figures().iter().map(|(name, count)| format!("{name}={count}")).join(" ")
    }

    fn count(&mut self, task: &TaskReport) {
        *match task.verdict {
            Verdict::Ok | Verdict::Changed | Verdict::Ignored => &mut self.ok,
            Verdict::Skipped | Verdict::Unknown => &mut self.skipped,
            Verdict::Failed => &mut self.failed,
            Verdict::Rescued => &mut self.rescued,
            Verdict::Unreachable => &mut self.unreachable,
        } += 1;
        self.changed += usize::from(task.changed && matches!(task.verdict, Verdict::Changed | Verdict::Ignored));
        self.ignored += usize::from(task.verdict == Verdict::Ignored);
        self.unknown += usize::from(task.items.iter().any(|item| item.verdict == Verdict::Unknown));
        self.differs |= task.items.iter().any(|item| item.verdict == Verdict::Changed);
    }
}

/// Such as `1 host` and `2 hosts`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Recap {
    pub fn new(is_check: bool) -> Recap {
        Recap { is_check, hosts: BTreeMap::new() }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Task(task) => self.hosts.entry(task.host.clone()).or_default().count(task),
            Event::Owed { host, .. } => self.hosts.entry(host.clone()).or_default().differs = true,
            _ => {}
        }
    }

    pub fn hosts(&self) -> Vec<(&Arc<str>, &Counts)> {
        self.hosts.iter().sorted_by_cached_key(|(host, _)| natural_order(host)).collect()
    }

    pub fn total(&self, standing: Standing) -> usize {
        self.hosts.values().filter(|counts| counts.standing() == standing).count()
    }

    pub fn unknowns(&self) -> usize {
        self.hosts.values().map(|counts| counts.unknown).sum()
    }

    /// The hosts that another run should go to.
    pub fn unfinished(&self) -> Vec<&Arc<str>> {
        let is_done = |standing| standing == Standing::Clean || (standing == Standing::Changed && !self.is_check);
        self.hosts().into_iter().filter(|(_, counts)| !is_done(counts.standing())).map(|(host, _)| host).collect()
    }

    pub fn word(&self, standing: Standing) -> &'static str {
        if standing == Standing::Changed && self.is_check { "drifted" } else { standing.word() }
    }

    /// The whole run in one line.
    pub fn summary(&self) -> String {
        let present = Standing::ALL.into_iter().filter(|standing| self.total(*standing) > 0);
        let parts = present.map(|standing| format!("{} {}", self.total(standing), self.word(standing))).join(", ");
        let unsure = self.hosts.values().filter(|counts| counts.unknown > 0).count();
        let hosts = counted(self.hosts.len(), "host");
        match (self.hosts.len(), self.unknowns()) {
            (0, _) => "No task ran on any host".into(),
            (_, 0) => format!("{hosts}: {parts}"),
            (_, count) => format!("{hosts}: {parts}; {} on {}", counted(count, "unknown"), counted(unsure, "host")),
        }
    }

    /// A line for each host.
    pub fn lines(&self) -> Vec<(Standing, String)> {
        aligned(self.hosts().into_iter().map(|(host, counts)| (clean_line(host), *counts)).collect())
    }

    /// A line for each set of hosts with the same counts.
    pub fn folded_lines(&self) -> Vec<(Standing, String)> {
        let mut alike = IndexMap::<_, (Vec<&str>, Counts)>::new();
        for (host, counts) in self.hosts() {
            alike.entry(counts.line()).or_insert((Vec::new(), *counts)).0.push(host);
        }
        let named = alike.into_values().sorted_by_key(|(hosts, _)| std::cmp::Reverse(hosts.len()));
        let named = named.map(|(hosts, counts)| match clean_line(&fold(hosts.iter().copied()).join(",")) {
            names if names.len() > 24 && hosts.len() > 1 => (counted(hosts.len(), "host"), counts),
            names => (names, counts),
        });
        aligned(named.collect())
    }
}

fn aligned(rows: Vec<(String, Counts)>) -> Vec<(Standing, String)> {
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    rows.iter().map(|(name, counts)| (counts.standing(), format!("{name:width$} : {}", counts.line()))).collect()
}
