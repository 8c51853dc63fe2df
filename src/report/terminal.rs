//! The report for people: results on standard output, progress on standard error.

use indicatif::{ProgressBar, ProgressStyle};

use super::gate::{clean, clean_line, write_out};
use super::problem::describe;
use super::recap::Recap;
use crate::engine::event::{Event, ItemReport, TaskReport, Verdict};
use crate::host::DiffLine;

pub struct Terminal {
    verbosity: u8,
    progress: ProgressBar,
    recap: Recap,
}

impl Terminal {
    pub fn new(verbosity: u8) -> Terminal {
        Terminal { verbosity, progress: ProgressBar::hidden(), recap: Recap::default() }
    }

    pub fn show(&mut self, event: Event) {
        let _no_question_is_open = crate::prompt::ASKING.lock();
        match event {
            Event::PlayStarted { name, hosts } => {
                write_out(&format!(
                    "PLAY [{}]{}\n",
                    clean_line(&name),
                    if hosts.is_empty() { ": no hosts" } else { "" }
                ));
                let style = ProgressStyle::with_template("{bar:30} {pos}/{len} hosts  {wide_msg}");
                self.progress = ProgressBar::new(hosts.len() as u64)
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
                self.progress.tick();
            }
            Event::Task(task) => {
                self.recap.count(&task);
                self.progress.set_message(clean_line(&task.name));
                let text: String = task.items.iter().map(|item| self.describe_item(&task, item)).collect();
                if !text.is_empty() {
                    self.progress.suspend(|| write_out(&text));
                }
            }
            Event::Output { host, line } => {
                let text = clean_line(&format!("{host} | {line}"));
                if self.verbosity > 0 {
                    self.progress.suspend(|| write_out(&format!("{text}\n")));
                }
                self.progress.set_message(text);
            }
            Event::Owed { host, handler } => {
                self.progress.suspend(|| {
                    write_out(
                        &(clean_line(&format!("owed: [{host}] {handler}, from a run that did not finish")) + "\n"),
                    )
                });
            }
            Event::HostFinished(_) => self.progress.inc(1),
            Event::PlayFinished => self.progress.finish_and_clear(),
            Event::Warning(warning) => self.progress.suspend(|| eprintln!("{}", describe("warning", &warning))),
            Event::RunFinished { requests } => {
                write_out(&format!("\nPLAY RECAP\n{}", self.recap.lines().collect::<String>()));
                let requests: std::collections::BTreeMap<_, _> =
                    requests.into_iter().filter(|_| self.verbosity > 0).collect();
                requests
                    .iter()
                    .for_each(|(host, count)| write_out(&format!("requests to {}: {count}\n", clean_line(host))));
            }
        }
    }

    fn describe_item(&self, task: &TaskReport, item: &ItemReport) -> String {
        let word = match if item.verdict == Verdict::Failed { task.verdict } else { item.verdict } {
            Verdict::Ok | Verdict::Skipped if item.shown.is_none() && self.verbosity == 0 => return String::new(),
            Verdict::Ok => "ok",
            Verdict::Skipped => "skipped",
            Verdict::Changed => "changed",
            Verdict::Unknown => "unknown",
            Verdict::Failed => "failed",
            Verdict::Ignored => "failed, ignored",
            Verdict::Rescued => "failed, rescued",
            Verdict::Unreachable => "unreachable",
        };
        let label = item.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
        let mut lines = vec![clean_line(&format!("{word}: [{}] {}{label}", task.host, task.name))];
        for diff in &item.diffs {
            lines.push(format!("  {}", clean_line(&diff.subject)));
            lines.extend(diff.lines.iter().map(|line| match line {
                DiffLine::Removed(text) => format!("    - {}", clean_line(text)),
                DiffLine::Added(text) => format!("    + {}", clean_line(text)),
                DiffLine::Context(text) => format!("      {}", clean_line(text)),
                DiffLine::Note(text) => format!("    {}", clean_line(text)),
            }));
        }
        let cause = item
            .cause
            .as_ref()
            .map(|cause| describe(if item.verdict == Verdict::Unknown { "why" } else { "error" }, cause));
        let values = item.shown.as_ref().or(item.result.as_ref()).map(|value| clean(&value.to_string()));
        lines.extend(cause.iter().chain(&values).flat_map(|text| text.lines()).map(|line| format!("  {line}")));
        lines.join("\n") + "\n"
    }
}
