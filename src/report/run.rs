//! Hands each event of a run to all that report on it.

use super::files::{Destination, ReportFile, write_limit};
use super::findings::Ledger;
use super::gate::{print_error, write_out};
use super::json;
use super::progress::Progress;
use super::recap::Recap;
use super::terminal::Terminal;
use crate::engine::event::Event;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// For people
    Text,
    /// One JSON object on each line
    Json,
}

#[derive(Clone)]
pub struct Settings {
    pub format: Format,
    pub is_verbose: bool,
    pub files: Vec<ReportFile>,
    pub limit_file: Option<Destination>,
}

pub struct Report {
    settings: Settings,
    pub recap: Recap,
    ledger: Ledger,
    terminal: Terminal,
}

impl Report {
    pub fn new(settings: &Settings, is_check: bool) -> Report {
        Report {
            settings: settings.clone(),
            recap: Recap::new(is_check),
            ledger: Ledger::default(),
            terminal: Terminal::new(is_check, settings.is_verbose),
        }
    }

    pub fn note(&mut self, event: &Event, progress: &Progress) {
        self.recap.note(event);
        match event {
            Event::PlayStarted { name, batch: 0, .. } => self.ledger.plays.push(name.clone()),
            Event::Task(task) if !self.settings.files.is_empty() => self.ledger.add(task),
            _ => {}
        }
        let text = match self.settings.format {
            Format::Text => self.terminal.note(event, &self.recap),
            Format::Json => json::lines(event, &self.recap),
        };
        if !text.is_empty() {
            progress.aside(|| write_out(&text));
        }
    }

    /// Writes each file that can be written, and returns whether all could.
    pub fn write_files(&self) -> bool {
        let reports = self.settings.files.iter().map(|file| file.write(&self.ledger, &self.recap));
        let limit = self.settings.limit_file.iter().map(|file| write_limit(file, &self.recap));
        reports.chain(limit).filter_map(Result::err).inspect(print_error).count() == 0
    }
}
