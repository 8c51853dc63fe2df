//! What follows from a task that check mode cannot know: all that it would have set or changed is unknown too.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::looping::Turn;
use super::record::Item;
use super::variables::Viewpoint;
use super::walker::Walker;
use crate::error::{Blocker, Error, Kind};
use crate::host::{Model, Plan, Predictions, Tier};
use crate::playbook::{Call, Task};
use crate::template::{Var, Vars};

impl Walker {
    /// Adds an item that could not be rendered.
    pub fn pass_over(&mut self, item: Item, task: &Task, call: &Call) {
        if let (Some(reason), Some(module)) = (item.unknown_because(), crate::resource::find(&call.module)) {
            let unknown = |name: Arc<str>| (name, Var::Blocked(Blocker::Unknown(reason.into())));
            match module.short_names().next().unwrap_or_default() {
                "set_fact" => {
                    let pairs = call.arguments.iter().flat_map(|arguments| arguments.pairs("").into_iter().flatten());
                    let names = pairs.map(|(name, _)| name.literal().to_string().into());
                    self.set_variables(Tier::Set, Vars(names.map(unknown).collect()));
                }
                "include_vars" if let Some(found) = self.would_include(task, call, &item.turn) => {
                    self.set_variables(Tier::Included, Vars(found.0.into_keys().map(unknown).collect()));
                }
                "include_vars" | "setup" | "getent" | "package_facts" | "service_facts" => self.miss_variables(),
                _ => {}
            }
            self.member.imagined.lock().uncertain |= module.reaches_host;
        }
        self.queue.add(item, None);
    }

    fn would_include(&self, task: &Task, call: &Call, turn: &Turn) -> Option<Vars> {
        let view = Viewpoint { preview: true, ..self.view.clone() };
        let job = view.job(task, call, turn.scope(view.scope(task))).ok()?;
        match Model::default().plan(&mut Predictions::default(), job.mode, |host| (job.planner)(host)).ok()? {
            (Plan::Done(outcome), _) => Some(outcome.variables),
            _ => None,
        }
    }

    /// An unknown task might have set variables, and there is no telling which.
    pub fn miss_variables(&self) {
        self.member.misses_variables.store(true, Ordering::Relaxed);
    }

    pub fn excuse_undefined(&self, error: Error) -> Error {
        match error.kind == Kind::Undefined && self.member.misses_variables.load(Ordering::Relaxed) {
            true => Error::blocked(Blocker::Unknown(error.message.into())),
            false => error,
        }
    }
}
