//! Includes, which are read when a host reaches them.

use std::sync::Arc;

use super::fleet::Flow;
use super::looping::{Turn, turns};
use super::record::{Item, PassedOver};
use super::variables::Viewpoint;
use super::walker::Walker;
use crate::error::{Error, Kind, Result};
use crate::playbook::{Include, Included, Keyword, Task};
use crate::template::Vars;
use crate::yaml::Node;

/// A file may include itself to try something again, but not for ever.
const MAX_NESTING: usize = 300;

impl Viewpoint {
    /// The tasks of one turn, or the condition that is false.
    pub fn open(&self, task: &Task, include: &Include, turn: &Turn) -> Result<Result<Arc<Included>, Node>> {
        let scope = turn.scope(self.scope(task));
        let first_false = || self.false_condition(&task.keywords, &scope);
        let load = || include.load(&include.target(&scope)?);
        if !include.is_import {
            return first_false()?.map_or_else(|| load().map(Ok), |condition| Ok(Err(condition)));
        }
        match load() {
            Err(error) if !matches!(error.kind, Kind::Blocked(_)) => first_false()?.map(Err).ok_or(error),
            other => other.map(Ok),
        }
    }

    /// What the tasks of an include see.
    pub fn enter(&mut self, turn: &Turn, included: &Included) {
        self.bindings.push(Arc::new(Vars::from(turn.bound.clone())));
        let is_new = |role: &&Arc<crate::playbook::Role>| !self.exported.iter().any(|known| Arc::ptr_eq(known, role));
        let roles: Vec<_> = included.gathered.roles.iter().filter(is_new).cloned().collect();
        self.exported.extend(roles);
    }
}

impl Walker {
    /// Every turn's condition is tested before the first turn's tasks run.
    pub async fn include(&mut self, task: &Arc<Task>, include: &Include) -> Flow<()> {
        if self.frames.len() > MAX_NESTING {
            let error = Error::new(format!("includes are nested more than {MAX_NESTING} levels deep"))
                .hint("does a file include itself?");
            return self.fail_task(task, error).await;
        }
        let mut record = self.open_record(task);
        record.register = task.keywords.get(Keyword::Register).and_then(Node::as_str).map(Into::into);
        record.no_log =
            task.keywords.get(Keyword::NoLog).is_some_and(|flag| crate::yaml::boolean(&flag.literal()) != Some(false));
        let mut opened = Vec::new();
        match self.resolve(|walker| turns(&task.keywords, &walker.view.scope(task))).await? {
            Ok(turns) => {
                record.is_loop = turns.is_some();
                for turn in turns.unwrap_or_else(|| vec![Turn::default()]) {
                    record.items.push(match self.resolve(|walker| walker.view.open(task, include, &turn)).await? {
                        Ok(Ok(included)) => {
                            opened.push((turn.clone(), included));
                            Item { turn, ..Item::default() }
                        }
                        Ok(Err(condition)) => {
                            Item { turn, passed_over: Some(PassedOver::Skipped(condition)), ..Item::default() }
                        }
                        Err(error) => Item::stopped_by(error, turn, &include.call.place),
                    });
                }
            }
            Err(error) => record.items.push(Item::stopped_by(error, Turn::default(), &include.call.place)),
        }
        if record.items.iter().any(|item| item.unknown_because().is_some()) {
            self.member.imagined.lock().uncertain = true;
            self.miss_variables();
        }
        if !include.is_import || opened.is_empty() {
            self.queue.records.push(record);
            self.close_record(false).await?;
        }
        // The included tasks come after this one's position, and wait for the others where they need to.
        self.view.in_step = false;
        for (rank, (turn, included)) in opened.into_iter().enumerate() {
            self.handlers.add(&included.gathered.handlers);
            self.view.enter(&turn, &included);
            let result = self.walk(rank as u32, included.tasks.clone()).await;
            self.view.bindings.pop();
            result?;
        }
        Ok(())
    }
}
