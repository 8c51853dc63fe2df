//! Reading ahead: coming tasks are planned on a copy of the model, only to learn what they will want to read.
//!
//! A wrong guess costs a round trip and nothing else.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::job::{Decision, Job};
use super::looping::{Turn, turns};
use super::record::Item;
use super::variables::{Learned, Stage, Standing};
use super::walker::Walker;
use crate::error::Blocker;
use crate::host::{Model, Plan, Predictions};
use crate::playbook::{Action, Call, Keyword, Task};
use crate::template::{Value, Var, Vars};

const NEAREST_HORIZON: usize = 8;

/// How many turns to look ahead. It shrinks while looks are cut short by flushes, which keeps the total cost linear.
pub struct Horizon {
    limit: usize,
    previewed: usize,
    walked: usize,
}

impl Default for Horizon {
    fn default() -> Horizon {
        Horizon { limit: usize::MAX, previewed: 0, walked: 0 }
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
    stage: &'a Arc<Stage>,
    host: &'a Standing,
    /// The job that missed the cache.
    present: &'a Job,
    model: &'a mut Model,
    predictions: Predictions,
    learned: Learned,
    remaining: usize,
}

impl Walker {
    pub fn look_ahead(&mut self, present: &Job) {
        let (Some(station), Some(record)) = (&mut self.station, self.queue.records.last()) else { return };
        let limit = self.horizon.next_limit();
        let (predictions, learned) = (station.predictions(present.mode), self.learned.clone());
        let mut preview = Preview {
            stage: &self.stage,
            host: &self.host,
            present,
            model: &mut station.model,
            predictions,
            learned,
            remaining: limit,
        };
        let mut look = || {
            if let Action::Call(call) = &record.task.action {
                preview.turns(&record.task, call, self.upcoming.iter(), false)?;
            }
            let mut coming = self.frames.iter().rev().flat_map(|frame| &frame.tasks[frame.index + 1..]);
            coming.try_for_each(|task| preview.task(task))
        };
        _ = look();
        self.horizon.previewed = limit - preview.remaining;
    }
}

impl Preview<'_> {
    fn task(&mut self, task: &Task) -> ControlFlow<()> {
        match &task.action {
            Action::Block(block) => block.body.iter().chain(block.always.iter()).try_for_each(|task| self.task(task)),
            Action::Call(call) => {
                match turns(&task.keywords, &self.stage.scope(self.host, &self.learned, &task.keywords, true)) {
                    Ok(Some(turns)) => self.turns(task, call, turns.iter(), false),
                    Ok(None) => self.turns(task, call, [Turn::default()].iter(), true),
                    Err(_) => self.turns(task, call, [].iter(), false),
                }
            }
        }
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
            self.remaining = self.remaining.checked_sub(1).map_or(Break(()), Continue)?;
            result = self.turn(task, call, turn)?.filter(|_| is_whole);
        }
        if let Some(name) = task.keywords.get(Keyword::Register).and_then(|name| name.as_str()) {
            self.learned.set(name.into(), result.map_or(Var::Blocked(Blocker::Unwritten), Var::Value));
        }
        Continue(())
    }

    /// The turn's result, if it can be told already. The look ends where the cache will be dropped anyway.
    fn turn(&mut self, task: &Task, call: &Call, turn: &Turn) -> ControlFlow<(), Option<Value>> {
        let scope =
            self.stage.scope(self.host, &self.learned, &task.keywords, true).with(Vars::from(turn.bound.clone()));
        let Ok(Decision::Do(job)) = self.stage.decide(&self.host.name, &task.keywords, call, &scope) else {
            return Continue(None);
        };
        if job.route != self.present.route {
            return Break(());
        }
        match self.model.plan(&mut self.predictions, job.mode, |host| (job.planner)(host)) {
            Ok((Plan::Done(mut outcome), effects)) if job.mode.check || !effects.reach_unknown => {
                self.learned.extend(&std::mem::take(&mut outcome.variables).into());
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
