//! The certificates that a check has come across, by the days that they have left.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;

use super::findings::{Ledger, Section};
use super::fold::natural_order;
use super::gate::{clean_line, write_err, write_out};
use super::json;
use super::layout::{Colour, Layout};
use super::recap::counted;
use super::run::Format;
use crate::engine::event::Event;
use crate::host::Validity;

const DAY: i64 = 86_400;

pub struct Certificates {
    /// One with fewer days left than this is due.
    threshold: i64,
    found: BTreeMap<(Arc<str>, PathBuf), Option<Validity>>,
    ledger: Ledger,
}

struct Row<'a> {
    host: &'a str,
    path: String,
    validity: Option<&'a Validity>,
    days_left: Option<i64>,
    status: &'static str,
}

impl Row<'_> {
    fn end(&self, pattern: &str) -> Option<String> {
        Some(Timestamp::from_second(self.validity?.not_after).unwrap_or(Timestamp::MAX).strftime(pattern).to_string())
    }

    fn json(&self) -> String {
        let fields = json!({
            "host": self.host,
            "path": self.path,
            "status": self.status,
            "days_left": self.days_left,
            "not_after": self.end("%FT%TZ"),
            "subject": self.validity.map(|validity| &validity.subject),
            "issuer": self.validity.map(|validity| &validity.issuer),
        });
        json::line("certificate", fields)
    }

    fn cells(&self) -> [String; 6] {
        let known =
            [self.days_left.map(|days| days.to_string()), self.end("%F"), self.validity.map(|it| it.subject.clone())];
        let [days, end, subject] = known.map(|text| text.unwrap_or("-".into()));
        [&days, self.status, &end, self.host, &self.path, &subject].map(clean_line)
    }
}

impl Certificates {
    pub fn new(threshold: u32) -> Certificates {
        Certificates { threshold: threshold.into(), found: BTreeMap::new(), ledger: Ledger::default() }
    }

    /// The first task to look at a file sees what is there; a later one sees what the check has planned.
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Certificate { host, expiry } => {
                self.found.entry((host.clone(), expiry.path.clone())).or_insert_with(|| expiry.found.clone());
            }
            Event::PlayStarted { name, batch: 0, .. } => self.ledger.plays.push(name.clone()),
            Event::Task(task) => self.ledger.add(task),
            _ => {}
        }
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let now = Timestamp::now().as_second();
        let rows = self.found.iter().map(|((host, path), validity)| {
            let days_left = validity.as_ref().map(|validity| (validity.not_after - now).div_euclid(DAY));
            let status = match days_left {
                None => "missing",
                Some(..0) => "expired",
                Some(days) if days < self.threshold => "due",
                Some(_) => "ok",
            };
            Row { host, path: path.to_string_lossy().into(), validity: validity.as_ref(), days_left, status }
        });
        rows.sorted_by_cached_key(|row| (row.days_left, natural_order(row.host))).collect()
    }

    /// Returns whether any is missing, expired or due. What may have kept one off the list goes to standard error.
    pub fn print(&self, format: Format) -> bool {
        let rows = self.rows();
        let due = rows.iter().filter(|row| row.status != "ok").count();
        write_out(&match format {
            Format::Json => rows.iter().map(Row::json).collect(),
            Format::Text => {
                let (total, days) = (counted(rows.len(), "certificate"), self.threshold);
                format!("{}\n{total}; {due} missing or with under {days} days left\n", table(&rows))
            }
        });
        let groups = self.ledger.groups().into_iter().map(|(_, group)| group);
        let gaps = groups.filter(|group| group.finding.section() != Section::Course);
        let gaps: String = gaps.map(|group| Layout::PLAIN.group(&group)).collect();
        if !gaps.is_empty() {
            write_err(&format!("\nThe list lacks any certificate that depends on these tasks:\n{gaps}"));
        }
        due > 0
    }
}

fn table(rows: &[Row<'_>]) -> String {
    let heading = (Colour::BOLD, ["DAYS", "STATUS", "ENDS", "HOST", "PATH", "SUBJECT"].map(String::from));
    let body = rows.iter().map(|row| (if row.status == "ok" { Colour::NONE } else { Colour::RED }, row.cells()));
    let lines: Vec<_> = [heading].into_iter().chain(body).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|column| lines.iter().map(|(_, cells)| cells[column].chars().count()).max().unwrap_or(0));
    let layout = Layout::of_standard_output();
    let padded =
        |cells: &[String; 6]| cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).join("  ");
    lines.iter().map(|(colour, cells)| layout.line(*colour, padded(cells).trim_end())).collect()
}
