//! What has become of one task on one host, until it is final and reported.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::event::{ItemReport, Position, Verdict};
use super::job::Job;
use super::looping::Turn;
use crate::error::{Blocker, Error, Kind};
use crate::fields;
use crate::host::{Diff, Outcome, Tier};
use crate::playbook::Task;
use crate::source::Place;
use crate::template::value::Fields;
use crate::template::{Value, Var, Vars};
use crate::yaml::Node;

pub struct Record {
    pub task: Arc<Task>,
    pub name: String,
    pub position: Position,
    pub items: Vec<Item>,
    pub is_loop: bool,
    /// No more items will come.
    pub is_complete: bool,
    pub register: Option<Arc<str>>,
    pub notify: Vec<(String, Node)>,
    /// What its items have set.
    pub variables: Vars,
    pub tier: Tier,
    /// It runs on this host for all.
    pub is_solo: bool,
    /// Its failure stops all hosts.
    pub is_fatal: bool,
    pub ignores_unreachable: bool,
    pub no_log: bool,
    /// What a failure counts as.
    pub on_failure: Verdict,
}

#[derive(Default)]
pub struct Item {
    pub turn: Turn,
    /// Kept so that it can be planned again.
    pub job: Option<Job>,
    pub attempts: usize,
    /// Its writes went out and the reply was lost. If nothing is left to do, they were carried out.
    pub was_sent: bool,
    pub passed_over: Option<PassedOver>,
    pub outcome: Outcome,
    pub diffs: Vec<Diff>,
    pub unreachable: bool,
}

pub enum PassedOver {
    /// A later task made the commit fail that they shared.
    Undone,
    /// This condition is false.
    Skipped(Node),
    Unknown(String),
}

impl Item {
    /// An item that could not be rendered.
    pub fn stopped_by(error: Error, turn: Turn, place: &Place) -> Item {
        let mut item = Item { turn, ..Item::default() };
        match error.kind {
            Kind::Blocked(Blocker::Unknown(_)) => {
                item.passed_over = Some(PassedOver::Unknown("it uses a result that check mode cannot know".into()))
            }
            _ => item.fail(error.at(place)),
        }
        item
    }

    pub fn fail(&mut self, error: Error) {
        self.outcome.failure = Some(error);
    }

    pub fn verdict(&self) -> Verdict {
        match &self.passed_over {
            _ if self.unreachable => Verdict::Unreachable,
            _ if self.outcome.failure.is_some() => Verdict::Failed,
            Some(PassedOver::Skipped(_) | PassedOver::Undone) => Verdict::Skipped,
            Some(PassedOver::Unknown(_)) => Verdict::Unknown,
            None if self.outcome.changed => Verdict::Changed,
            None => Verdict::Ok,
        }
    }

    pub fn withdraw(&mut self) {
        self.diffs.clear();
        self.passed_over = Some(PassedOver::Undone);
        self.outcome.result =
            fields! {"skipped" => true, "skip_reason" => "It was undone with a later task that failed"};
    }

    pub fn unknown_because(&self) -> Option<&str> {
        match &self.passed_over {
            Some(PassedOver::Unknown(reason)) => Some(reason),
            _ => self.outcome.result_unknown.as_deref(),
        }
    }

    /// The mapping that `register` gives.
    pub fn result(&self) -> Fields {
        let mut result = fields! {"changed" => self.outcome.changed};
        if let Some(PassedOver::Skipped(condition)) = &self.passed_over {
            result.extend(fields! {"skipped" => true, "skip_reason" => "Conditional result was False", "false_condition" => condition.literal()});
        } else {
            result.extend(self.outcome.result.clone());
            result.extend(fields! {"failed" => self.outcome.failure.is_some()});
        }
        if let Some(failure) = &self.outcome.failure {
            result.entry("msg".into()).or_insert_with(|| failure.message.as_str().into());
        }
        result.extend(self.unreachable.then(|| ("unreachable".into(), true.into())));
        result.extend(self.turn.bound.clone());
        result
    }

    pub fn as_variable(&self) -> Var {
        match self.unknown_because() {
            Some(reason) => Var::Blocked(Blocker::Unknown(reason.into())),
            None => Var::Value(Value::from_pairs(self.result())),
        }
    }

    pub fn into_report(self, no_log: bool, verbose: bool) -> ItemReport {
        let (verdict, result) = (self.verdict(), verbose.then(|| Value::from_pairs(self.result())));
        let unknown = self.unknown_because().filter(|_| verdict == Verdict::Unknown).map(Error::new);
        let cause = self.outcome.failure.clone().or(unknown);
        let fingerprint = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.diffs);
        if no_log && verdict != Verdict::Unreachable {
            return ItemReport {
                label: None,
                verdict,
                diffs: Vec::new(),
                cause: cause.map(|cause| self.hide_values_in(&cause)),
                shown: None,
                result: None,
                fingerprint,
            };
        }
        ItemReport {
            label: self.turn.label,
            verdict,
            diffs: self.diffs,
            cause,
            shown: self.outcome.shown,
            result,
            fingerprint,
        }
    }
}

impl Record {
    pub fn new(task: &Arc<Task>, name: String, position: Position, on_failure: Verdict) -> Record {
        Record {
            task: task.clone(),
            name,
            position,
            items: Vec::new(),
            is_loop: false,
            is_complete: false,
            register: None,
            notify: Vec::new(),
            variables: Vars::default(),
            tier: Tier::Set,
            is_solo: false,
            is_fatal: false,
            ignores_unreachable: false,
            no_log: false,
            on_failure,
        }
    }

    pub fn changed(&self) -> bool {
        self.items.iter().any(|item| item.outcome.changed)
    }

    /// The gravest of its items' verdicts, before `ignore_errors` and `rescue`.
    pub fn verdict(&self) -> Verdict {
        let by_gravity = [Verdict::Unreachable, Verdict::Failed, Verdict::Changed, Verdict::Unknown, Verdict::Ok];
        by_gravity
            .into_iter()
            .find(|verdict| self.items.iter().any(|item| item.verdict() == *verdict))
            .unwrap_or(Verdict::Skipped)
    }

    pub fn result(&self) -> Var {
        if let Some(reason) = self.items.iter().find_map(Item::unknown_because) {
            return Var::Blocked(Blocker::Unknown(reason.into()));
        }
        let verdict = self.verdict();
        let mut result = match &self.items[..] {
            [item] if !self.is_loop => return Var::Value(Value::from_pairs(item.result())),
            items => fields! {
                "results" => items.iter().map(|item| Value::from_pairs(item.result())).collect::<Value>(),
                "changed" => self.changed(),
                "skipped" => verdict == Verdict::Skipped,
            },
        };
        result.extend(match verdict {
            Verdict::Failed | Verdict::Unreachable => fields! {"failed" => true, "msg" => "One or more items failed"},
            Verdict::Skipped if self.items.is_empty() => fields! {"skipped_reason" => "No items in the list"},
            Verdict::Skipped => fields! {"msg" => "All items skipped"},
            _ => fields! {"msg" => "All items completed"},
        });
        Var::Value(Value::from_pairs(result))
    }
}
