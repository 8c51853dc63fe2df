//! Reading ahead: coming tasks are planned on a copy of the model, only to learn what they will want to read.
//!
//! A wrong guess costs a round trip and nothing else.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::job::{Decision, Job};
use super::looping::{Turn, turns};
use super::record::Item;
use super::variables::Viewpoint;
use super::walker::Walker;
use crate::error::Blocker;
use crate::host::{Model, Plan, Predictions};
use crate::playbook::{Action, Call, Include, Keyword, Task};
use crate::template::{Value, Var};

const NEAREST_HORIZON: usize = 8;
const MAX_INCLUDE_DEPTH: usize = 6;

/// How many turns to look ahead. It shrinks while looks are cut short by flushes, which keeps the total cost linear.
pub struct Horizon {
    limit: usize,
    previewed: usize,
    walked: usize,
}

impl Default for Horizon {
    fn default() -> Horizon {
        Horizon { limit: 1_000_000, previewed: 0, walked: 0 }
    }
}

impl Horizon {
    pub fn walked(&mut self) {
        self.walked += 1;
    }

    fn next_limit(&mut self) -> usize {
        self.limit = match std::mem::take(&mut self.walked) {
            0 => self.limit,
            walked if walked * 4 < self.previewed => (self.previewed / 2).max(NEAREST_HORIZON),
            _ => self.limit.saturating_mul(2),
        };
        self.limit
    }
}

struct Preview<'a> {
    view: Viewpoint,
    /// The job that missed the cache.
    present: &'a Job,
    model: &'a mut Model,
    predictions: Predictions,
    remaining: usize,
    includes: usize,
}

impl Walker {
    pub fn look_ahead(&mut self, present: &Job) {
        let (Some(station), Some(record)) = (&mut self.station, self.queue.records.last()) else { return };
        let limit = self.horizon.next_limit();
        let (predictions, view) = (station.predictions(present.mode), Viewpoint { preview: true, ..self.view.clone() });
        let mut preview =
            Preview { view, present, model: &mut station.model, predictions, remaining: limit, includes: 0 };
        let mut look = || {
            if let Action::Call(call) = &record.task.action {
                preview.turns(&record.task, call, self.upcoming.iter(), false)?;
            }
            self.frames
                .iter()
                .rev()
                .try_for_each(|frame| preview.tasks(frame.tasks.get(frame.index + 1..).unwrap_or_default()))
        };
        _ = look();
        self.horizon.previewed = limit - preview.remaining;
    }
}

impl Preview<'_> {
    fn tasks(&mut self, tasks: &[Arc<Task>]) -> ControlFlow<()> {
        tasks.iter().try_for_each(|task| match &task.action {
            Action::Block(block) => [&block.body, &block.always].into_iter().try_for_each(|part| self.tasks(part)),
            Action::Role(role) => [&role.dependencies, &role.tasks].into_iter().try_for_each(|part| self.tasks(part)),
            _ if !self.view.selects(task) => Continue(()),
            Action::Include(include) if self.includes < MAX_INCLUDE_DEPTH => self.include(task, include),
            Action::Call(call) => match turns(&task.keywords, &self.view.scope(task)) {
                Ok(Some(turns)) => self.turns(task, call, turns.iter(), false),
                Ok(None) => self.turns(task, call, [Turn::default()].iter(), true),
                Err(_) => self.turns(task, call, [].iter(), false),
            },
            _ => Continue(()),
        })
    }

    fn spend(&mut self) -> ControlFlow<()> {
        self.remaining = self.remaining.checked_sub(1).map_or(Break(()), Continue)?;
        Continue(())
    }

    fn include(&mut self, task: &Task, include: &Include) -> ControlFlow<()> {
        let turns =
            turns(&task.keywords, &self.view.scope(task)).map(|turns| turns.unwrap_or_else(|| vec![Turn::default()]));
        for turn in turns.unwrap_or_default() {
            self.spend()?;
            let Ok(Ok(included)) = self.view.open(task, include, &turn) else { continue };
            self.view.enter(&turn, &included);
            self.includes += 1;
            self.tasks(&included.tasks)?;
            self.includes -= 1;
            self.view.bindings.pop();
        }
        Continue(())
    }

    fn turns<'t>(
        &mut self,
        task: &Task,
        call: &Call,
        turns: impl Iterator<Item = &'t Turn>,
        is_whole: bool,
    ) -> ControlFlow<()> {
        let mut result = None;
        for turn in turns {
            self.spend()?;
            result = self.turn(task, call, turn)?.filter(|_| is_whole);
        }
        if let Some(name) = task.keywords.get(Keyword::Register).and_then(|name| name.as_str()) {
            self.view.learned.set(name.into(), result.map_or(Var::Blocked(Blocker::Unwritten), Var::Value));
        }
        Continue(())
    }

    /// The turn's result, if it can be told already. The look ends where the cache will be dropped anyway.
    fn turn(&mut self, task: &Task, call: &Call, turn: &Turn) -> ControlFlow<(), Option<Value>> {
        let Ok(Decision::Do(job)) = self.view.decide(task, call, turn) else { return Continue(None) };
        if job.reaches_host && job.route != self.present.route {
            return Break(());
        }
        match self.model.plan(&mut self.predictions, job.mode, |host| (job.planner)(host)) {
            Ok((Plan::Done(mut outcome), effects)) if job.mode.check || !effects.reach_unknown => {
                self.view.learned.extend(outcome.tier, &outcome.variables);
                outcome.changed |= effects.has_writes();
                Continue(
                    task.keywords
                        .get(Keyword::Register)
                        .map(|_| Value::from_pairs(Item { outcome, ..Item::default() }.result())),
                )
            }
            Ok((Plan::Then(_), _)) | Err(_) => Continue(None),
            Ok(_) => Break(()),
        }
    }
}
