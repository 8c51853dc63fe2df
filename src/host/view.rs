//! The host as a planner sees it.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use super::key::{AnyChange, Key, typed};
use super::{Diff, Expiry, Fact, Inquiry, Mode, Model, Planned, Predictions, Question, Site, Stop};
use crate::remote::{Operation, Script};
use crate::source::Place;

pub struct Host<'a> {
    pub(super) model: &'a mut Model,
    pub(super) predictions: Predictions,
    pub(super) mode: Mode,
    pub(super) effects: Effects,
    /// The planner has met a read that failed, as it does where a tool or a server is not installed.
    pub(super) met_failed_read: bool,
}

/// What one plan does.
#[derive(Default)]
pub struct Effects {
    pub(super) steps: Vec<Step>,
    pub(super) changes: Vec<AnyChange>,
    /// The predictions of earlier plans that this one relies on.
    pub(super) relies_on: BTreeSet<Key>,
    pub diffs: Vec<Diff>,
    pub warnings: Vec<String>,
    pub expiries: Vec<Expiry>,
    pub reach_unknown: bool,
}

pub(super) enum Step {
    Operation(Operation),
    /// Its writes come from [`Fact::commit`].
    Commit(AnyChange),
    /// Goes after the commit that it stands in, which it does not split.
    AfterCommit(Operation),
    Replace(Key, Replacement),
}

/// A script that gives an object new content.
pub struct Replacement {
    pub opening: Script,
    pub content: Script,
    pub closing: Script,
    /// It changes nothing but the content. So if the write before it replaces the same object, that can carry it.
    pub is_amendment: bool,
}

impl Replacement {
    /// The script, with the content of this or of a later amendment.
    pub fn carrying(&self, latest: &Replacement) -> Script {
        [&self.opening, &latest.content, &self.closing].into_iter().cloned().collect()
    }
}

impl Effects {
    pub fn has_writes(&self) -> bool {
        !self.steps.is_empty()
    }
}

impl Host<'_> {
    pub fn is_check(&self) -> bool {
        self.mode.check
    }

    /// Whether check mode has passed over a task that might have changed anything.
    pub fn is_uncertain(&self) -> bool {
        self.predictions.uncertain
    }

    /// Whether diffs may show the text of files.
    pub fn shows_text(&self) -> bool {
        self.mode.diff
    }

    /// The time at which the run began, so that planning twice gives the same plan.
    pub fn now(&self) -> jiff::Timestamp {
        static START: LazyLock<jiff::Timestamp> = LazyLock::new(jiff::Timestamp::now);
        *START
    }

    /// Has a fact come with the next read, if there is one. Call it for all that may be needed before the first `get`.
    pub fn want<F: Fact>(&mut self, fact: &F) {
        let key = Key::new(fact.clone());
        if (F::READ_AHEAD || !self.mode.preview) && !self.model.found.contains_key(&key) {
            self.model.wanted.insert(key);
        }
    }

    /// The state after all that has been planned so far.
    pub fn get<F: Fact>(&mut self, fact: &F) -> Planned<F::State> {
        self.predicted(fact).map_or_else(|| self.found(fact), Ok)
    }

    /// The state as it was read, whatever has been planned since.
    pub fn found<F: Fact>(&mut self, fact: &F) -> Planned<F::State> {
        match self.model.found.get(&Key::new(fact.clone())) {
            Some(Ok(state)) => Ok(typed::<F>(state).clone()),
            Some(Err(error)) => {
                self.met_failed_read = true;
                Err(Stop::Failed(error.clone()))
            }
            None => {
                self.want(fact);
                Err(Stop::Need)
            }
        }
    }

    /// The state that a plan has given the fact, if one has.
    pub fn predicted<F: Fact>(&mut self, fact: &F) -> Option<F::State> {
        let (key, state) = self.predictions.states.get_key_value(&Key::new(fact.clone()))?;
        self.effects.relies_on.insert(key.clone());
        Some(typed::<F>(state).clone())
    }

    /// The predicted facts from `first` on, in order, for as long as they are `within` what is asked about.
    pub fn predicted_from<F: Fact>(&mut self, first: &F, within: impl Fn(&F) -> bool) -> Vec<(F, F::State)> {
        let range = self.predictions.states.range(Key::new(first.clone())..);
        let entries = range.map_while(|(key, state)| {
            let fact = key.fact::<F>().filter(|fact| within(fact))?;
            self.effects.relies_on.insert(key.clone());
            Some((fact.clone(), typed::<F>(state).clone()))
        });
        entries.collect()
    }

    /// Says what this plan's writes do to a fact. It is read again afterwards, and the task fails if it is otherwise.
    pub fn predict<F: Fact>(&mut self, fact: F, before: F::State, after: F::State) {
        let change = AnyChange { key: Key::new(fact), before: Arc::new(before), after: Arc::new(after) };
        self.predictions.states.insert_mut(change.key.clone(), change.after.clone());
        self.effects.changes.push(change);
    }

    /// Predicts, and leaves the writes to [`Fact::commit`], which sees the net result of consecutive tasks.
    pub fn set<F: Fact>(&mut self, fact: F, before: F::State, after: F::State) {
        if before != after {
            self.predict(fact, before, after);
            self.effects.steps.extend(self.effects.changes.last().cloned().map(Step::Commit));
        }
    }

    /// The writes that `plan` queues wait for the commit of this task and its neighbours, and are dropped if that fails.
    pub fn after_commit<T>(&mut self, plan: impl FnOnce(&mut Self) -> Planned<T>) -> Planned<T> {
        let start = self.effects.steps.len();
        let planned = plan(self)?;
        for step in &mut self.effects.steps[start..] {
            match step {
                Step::Operation(operation) => *step = Step::AfterCommit(operation.clone()),
                Step::Replace(_, write) => *step = Step::AfterCommit(Operation::Write(write.carrying(write))),
                Step::Commit(_) | Step::AfterCommit(_) => {}
            }
        }
        Ok(planned)
    }

    /// Records that the task at `place` wants `object` to be `content`. Returns the place of one that wanted otherwise.
    pub fn claim(&mut self, object: String, content: u64, place: &Place) -> Option<Place> {
        if self.mode.preview {
            return None;
        }
        let (claimed, by) = self.model.claims.entry(object).or_insert_with(|| (content, place.clone()));
        (*claimed != content).then(|| by.clone())
    }

    /// Queues a script whose effects are all predicted.
    pub fn write(&mut self, script: Script) {
        self.queue(Operation::Write(script));
    }

    /// Like [`Host::write`], but consecutive edits of one object are written once.
    pub fn replace<F: Fact>(&mut self, object: F, replacement: Replacement) {
        self.effects.steps.push(Step::Replace(Key::new(object), replacement));
    }

    /// Queues a script that may change anything. It is sent at once, in step with the other hosts, and all reads are dropped.
    pub fn run(&mut self, script: Script) {
        self.queue(Operation::Run(script));
    }

    pub fn queue(&mut self, operation: Operation) {
        self.effects.reach_unknown |= matches!(operation, Operation::Run(_));
        self.effects.steps.push(Step::Operation(operation));
    }

    /// Says that this task changes more than it predicts, with the same consequences as [`Host::run`].
    pub fn reach_unknown(&mut self) {
        self.effects.reach_unknown = true;
    }

    pub fn show(&mut self, diff: Diff) {
        self.effects.diffs.extend((!diff.lines.is_empty()).then_some(diff));
    }

    pub fn note_expiry(&mut self, expiry: Expiry) {
        self.effects.expiries.push(expiry);
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.effects.warnings.push(warning.into());
    }

    /// Goes on only once the writes of earlier tasks have taken place, for a read that the model cannot stand in for.
    /// Call it before planning any write.
    pub fn settled(&self, what: &str) -> Planned<()> {
        match self.predictions.states.is_empty() {
            true => Ok(()),
            false if self.mode.check => {
                Err(Stop::Unknown(format!("{what} depends on changes that check mode has not made")))
            }
            false => Err(Stop::Flush),
        }
    }

    /// Has another machine answer a question, once that machine has got as far in the play as this one.
    pub fn ask<Q: Question>(&mut self, site: &Site, question: &Q) -> Planned<Q::Answer> {
        let is_it =
            |asked: &Site, inquiry: &Inquiry| asked == site && inquiry.question.downcast_ref() == Some(question);
        let known = self.model.answers.iter().find(|(asked, inquiry, _)| is_it(asked, inquiry));
        let answer = known.and_then(|(.., answer)| answer.downcast_ref::<Q::Answer>());
        answer.cloned().ok_or_else(|| Stop::Ask(site.clone(), Inquiry::new(question.clone())))
    }
}
