//! Notifying handlers, and running those that were notified.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::fleet::Flow;
use super::job::setting;
use super::walker::{Frame, Walker};
use crate::config::{self, Config};
use crate::error::Result;
use crate::playbook::{Keyword, Task};
use crate::yaml::Node;

/// Handlers that notify one another in a circle stop after this many passes.
const MAX_PASSES: usize = 20;

pub struct Handlers {
    /// In the order that they run in.
    defined: Vec<Arc<Task>>,
    notified: BTreeSet<usize>,
    pub are_running: bool,
}

impl Handlers {
    pub fn new(handlers: &[Arc<Task>]) -> Handlers {
        Handlers { defined: handlers.into(), notified: BTreeSet::new(), are_running: false }
    }

    pub fn is_empty(&self) -> bool {
        self.defined.is_empty()
    }

    pub fn all(&self) -> Vec<Arc<Task>> {
        self.defined.clone()
    }

    pub fn notified(&self) -> impl Iterator<Item = usize> + '_ {
        self.notified.iter().copied()
    }

    pub fn wake(&mut self, index: usize) {
        self.notified.insert(index);
    }

    pub fn add(&mut self, handlers: &[Arc<Task>]) {
        let new: Vec<_> = handlers
            .iter()
            .filter(|handler| !self.defined.iter().any(|known| Arc::ptr_eq(known, handler)))
            .cloned()
            .collect();
        self.defined.extend(new);
    }
}

impl Walker {
    fn text_of(&self, handler: &Task, node: &Node) -> Option<String> {
        if node.is_dynamic() { self.view.scope(handler).render(node).ok() } else { Some(node.literal()) }
            .map(|text| text.to_string())
    }

    /// One without a name goes by its place.
    pub fn handler_name(&self, index: usize) -> String {
        let handler = &self.handlers.defined[index];
        handler
            .keywords
            .get(Keyword::Name)
            .and_then(|name| self.text_of(handler, name))
            .unwrap_or_else(|| handler.place.to_string())
    }

    /// The handlers that a topic wakes, and all names. Of several with one name, the first in the last file counts.
    pub fn listeners(&self, topic: &str) -> (Vec<usize>, Vec<String>) {
        let (mut found, mut names, mut is_named) = (Vec::<(String, usize)>::new(), Vec::new(), false);
        let numbered: Vec<_> = self.handlers.defined.iter().enumerate().collect();
        let files = numbered.chunk_by(|(_, one), (_, next)| {
            Arc::ptr_eq(&one.place.source, &next.place.source) && one.place.bytes.start < next.place.bytes.start
        });
        for &(index, handler) in files.rev().flatten() {
            let (name, text) = (self.handler_name(index), |node: &Node| self.text_of(handler, node));
            let by_name = !is_named && (name == topic || handler.in_role(&name) == topic);
            let listens = handler.keywords.each(Keyword::Listen).filter_map(text).any(|heard| heard == topic);
            if (by_name || listens) && found.iter().all(|(known, _)| *known != name) {
                found.push((name.clone(), index));
            }
            is_named |= by_name;
            names.push(name);
        }
        (found.into_iter().map(|(_, index)| index).collect(), names)
    }

    pub fn notify(&mut self, topics: &[(String, Node)]) -> Result<()> {
        for (topic, node) in topics {
            let (listeners, names) = self.listeners(topic);
            if listeners.is_empty() && Config::current().flag(config::ERROR_ON_MISSING_HANDLER)? != Some(false) {
                return Err(node
                    .error(format!("no handler is named `{topic}` or listens for it"))
                    .nearest(topic, names));
            }
            self.handlers.notified.extend(listeners);
        }
        Ok(())
    }

    pub fn forces_handlers(&self) -> bool {
        let in_play = setting(&self.view.play_scope(), &self.stage.play.keywords, Keyword::ForceHandlers);
        in_play.ok().flatten().unwrap_or(self.stage.fleet.options.force_handlers)
    }

    /// Handlers run in the order that they are defined. One that wakes an earlier one causes another pass.
    pub async fn run_handlers(&mut self, rank: u32) -> Flow<()> {
        self.flush().await?;
        let (depth, were_running) = (self.frames.len(), std::mem::replace(&mut self.handlers.are_running, true));
        self.frames.push(Frame { rank, tasks: Arc::default(), index: 0 });
        let (mut next, mut result) = (0, Ok(()));
        while result.is_ok() && !self.handlers.notified.is_empty() && self.frames[depth].index < MAX_PASSES {
            let Some(&index) = self.handlers.notified.range(next..).next() else {
                (next, self.frames[depth].index) = (0, self.frames[depth].index + 1);
                continue;
            };
            result = self.walk_and_flush(index as u32, &[self.handlers.defined[index].clone()].into()).await;
            // One that failed is still owed.
            if result.is_ok() {
                self.handlers.notified.remove(&index);
                self.clear_settled_debts().await;
            }
            next = index + 1;
        }
        self.frames.truncate(depth);
        self.handlers.are_running = were_running;
        result
    }
}
