//! The counts for each host, in Ansible's words.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::gate::clean_line;
use crate::engine::event::{TaskReport, Verdict};

#[derive(Default)]
pub struct Recap(BTreeMap<Arc<str>, Counts>);

#[derive(Default)]
struct Counts {
    ok: usize,
    changed: usize,
    unreachable: usize,
    failed: usize,
    skipped: usize,
    rescued: usize,
    ignored: usize,
}

impl Recap {
    pub fn count(&mut self, task: &TaskReport) {
        let counts = self.0.entry(task.host.clone()).or_default();
        *match task.verdict {
            Verdict::Ok | Verdict::Changed | Verdict::Ignored => &mut counts.ok,
            Verdict::Skipped | Verdict::Unknown => &mut counts.skipped,
            Verdict::Failed => &mut counts.failed,
            Verdict::Rescued => &mut counts.rescued,
            Verdict::Unreachable => &mut counts.unreachable,
        } += 1;
        counts.changed += usize::from(task.changed && matches!(task.verdict, Verdict::Changed | Verdict::Ignored));
        counts.ignored += usize::from(task.verdict == Verdict::Ignored);
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let width = self.0.keys().map(|host| host.chars().count()).max().unwrap_or(0);
        self.0.iter().map(move |(host, Counts { ok, changed, unreachable, failed, skipped, rescued, ignored })| {
            let host = clean_line(host);
            format!("{host:width$} : ok={ok} changed={changed} unreachable={unreachable} failed={failed} skipped={skipped} rescued={rescued} ignored={ignored}\n")
        })
    }
}
