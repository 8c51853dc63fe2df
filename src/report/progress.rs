//! What a run is doing, drawn on standard error if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::gate::{clean_line, print_warning};
use crate::engine::event::{Event, Verdict};

const TEMPLATE: &str = "{bar:16} {pos}/{len} hosts {elapsed}{prefix}  {wide_msg}";

pub struct Progress {
    bar: ProgressBar,
    changed: usize,
    failed: usize,
}

impl Default for Progress {
    fn default() -> Progress {
        Progress { bar: ProgressBar::hidden(), changed: 0, failed: 0 }
    }
}

impl Progress {
    /// How often [`Progress::tick`] is due while nothing happens.
    pub const PERIOD: Duration = Duration::from_millis(250);

    /// Draws the latest message, which the limit on redrawing may have held back, and moves the clock on.
    pub fn tick(&self) {
        if let Some(_no_question_is_open) = crate::prompt::ASKING.try_lock() {
            self.bar.tick();
        }
    }

    pub fn note(&mut self, event: &Event) {
        let _no_question_is_open = crate::prompt::ASKING.lock();
        match event {
            Event::PlayStarted { hosts, name, .. } => {
                let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
                *self = Progress { bar: ProgressBar::new(hosts.len() as u64).with_style(style), ..Progress::default() };
                self.bar.set_message(clean_line(name));
            }
            Event::Task(task) if !self.bar.is_hidden() => {
                self.changed += usize::from(task.changed);
                self.failed += usize::from(matches!(task.verdict, Verdict::Failed | Verdict::Unreachable));
                let counts = [(self.changed, "changed"), (self.failed, "failed")];
                let counts = counts.iter().filter(|(count, _)| *count > 0);
                self.bar.set_prefix(counts.map(|(count, word)| format!(", {count} {word}")).collect::<String>());
                self.bar.set_message(clean_line(&task.name));
            }
            Event::Output { host, line } => self.bar.set_message(clean_line(&format!("{host} | {line}"))),
            Event::HostFinished(_) => self.bar.inc(1),
            Event::PlayFinished | Event::RunFinished { .. } => self.bar.finish_and_clear(),
            Event::Warning(warning) => self.bar.suspend(|| print_warning(warning)),
            _ => {}
        }
    }

    /// Takes the display away while something is printed.
    pub fn aside(&self, print: impl FnOnce()) {
        let _no_question_is_open = crate::prompt::ASKING.lock();
        self.bar.suspend(print);
    }
}
