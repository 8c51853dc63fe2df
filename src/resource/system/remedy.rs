//! Changes that the host's own tools make, and that are confirmed by planning them again.

use std::fmt::Display;
use std::sync::Arc;

use itertools::Itertools;

use crate::error::Error;
use crate::host::{Diff, DiffLine, Host, Outcome, Plan, Planned, Planner, Stop, planner};
use crate::remote::Script;

/// The commands that bring something to its wanted state, and what they change. None are needed if it is there.
pub struct Remedy {
    pub script: Script,
    pub diff: Diff,
}

impl Remedy {
    pub fn none(subject: impl Display) -> Remedy {
        Remedy { script: Script::default(), diff: Diff::new(subject) }
    }

    pub fn add(&mut self, command: Script, note: impl Display) {
        self.script.then(command);
        self.note(note);
    }

    pub fn note(&mut self, note: impl Display) {
        self.diff.lines.push(DiffLine::Note(note.to_string()));
    }

    /// Queues the commands. Returns whether there are any.
    pub fn apply(self, host: &mut Host<'_>) -> bool {
        let is_needed = !self.script.is_empty();
        if is_needed {
            host.write(self.script);
            host.reach_unknown();
            host.show(self.diff);
        }
        is_needed
    }

    fn into_failure(self) -> Stop {
        let notes = self.diff.lines.iter().filter_map(|line| match line {
            DiffLine::Note(note) => Some(note),
            _ => None,
        });
        let message = format!("does not converge: {} still differs: {}", self.diff.subject, notes.format(", "));
        Error::new(message).hint("the command succeeded, so something on the host undid or ignored it").into()
    }
}

pub trait Remedied: Sized + Send + Sync + 'static {
    /// In check mode it also predicts what later tasks may ask about.
    fn remedy(&self, host: &mut Host<'_>) -> Planned<Remedy>;

    /// The rest of the task, once nothing is left to remedy.
    fn finish(&self, _: &mut Host<'_>) -> Planned<Plan> {
        Ok(Plan::Done(Outcome::default()))
    }

    fn into_planner(self) -> Planner {
        let this = Arc::new(self);
        planner(move |host| {
            if !this.remedy(host)?.apply(host) {
                return this.finish(host);
            }
            if host.is_check() {
                return this.finish(host).or_else(|stop| match stop {
                    Stop::Unknown(reason) | Stop::Missing(Error { message: reason, .. }) => {
                        Ok(Plan::Done(Outcome { result_unknown: Some(reason), ..Outcome::default() }))
                    }
                    stop => Err(stop),
                });
            }
            let this = this.clone();
            Ok(Plan::Then(planner(move |host| match this.remedy(host)? {
                remedy if remedy.script.is_empty() => this.finish(host),
                remedy => Err(remedy.into_failure()),
            })))
        })
    }
}
