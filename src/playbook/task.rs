//! What a task can be.

use std::sync::Arc;

use super::{Call, Include, Keyword, Keywords, RoleRun};
use crate::error::{Error, Result};
use crate::source::Place;
use crate::yaml::Node;

pub type Tasks = Arc<[Arc<Task>]>;

pub struct Task {
    pub place: Place,
    pub keywords: Keywords,
    pub action: Action,
}

pub enum Action {
    Call(Call),
    /// Also the tasks of an import.
    Block(Block),
    Role(RoleRun),
    Include(Include),
    Meta(Meta),
    /// It could not be read. That is an error only where the task is reached, and `--syntax-check` lists them all.
    Broken(Error),
}

#[derive(Default)]
pub struct Block {
    pub body: Tasks,
    pub rescue: Tasks,
    pub always: Tasks,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meta {
    ClearFacts,
    ClearHostErrors,
    EndBatch,
    EndHost,
    EndPlay,
    EndRole,
    FlushHandlers,
    Noop,
    RefreshInventory,
    ResetConnection,
    /// The flush of handlers that ends each section of a play.
    EndOfSection,
}

impl Meta {
    pub(super) fn read(node: &Node) -> Result<Meta> {
        let known = [
            ("clear_facts", Meta::ClearFacts),
            ("clear_host_errors", Meta::ClearHostErrors),
            ("end_batch", Meta::EndBatch),
            ("end_host", Meta::EndHost),
            ("end_play", Meta::EndPlay),
            ("end_role", Meta::EndRole),
            ("flush_handlers", Meta::FlushHandlers),
            ("noop", Meta::Noop),
            ("refresh_inventory", Meta::RefreshInventory),
            ("reset_connection", Meta::ResetConnection),
        ];
        let word = node.text("`meta`")?;
        let found = known.iter().find(|(name, _)| *name == word).map(|(_, meta)| *meta);
        found.ok_or_else(|| {
            node.error(format!("`meta` has no action `{word}`")).nearest(&word, known.map(|(name, _)| name))
        })
    }
}

impl Task {
    /// The name as written, or else what the task does.
    pub fn title(&self) -> String {
        match (self.keywords.get(Keyword::Name), &self.action) {
            (Some(name), _) => name.literal().to_string(),
            (None, Action::Call(call)) => call.module.clone(),
            (None, Action::Include(include)) => include.call.module.clone(),
            (None, Action::Meta(_)) => "meta".into(),
            (None, _) => "task".into(),
        }
    }

    /// A title with the task's role before it.
    pub fn in_role(&self, title: &str) -> String {
        self.keywords.roles.last().map_or_else(|| title.into(), |role| format!("{} : {title}", role.name))
    }

    /// The lists of tasks that are known to be inside this one, in order.
    pub fn parts(&self) -> Vec<&Tasks> {
        match &self.action {
            Action::Block(block) => vec![&block.body, &block.rescue, &block.always],
            Action::Role(role) => vec![&role.dependencies, &role.tasks],
            _ => Vec::new(),
        }
    }

    /// The tasks that do something, with blocks and roles opened up.
    pub fn leaves(tasks: &[Arc<Task>]) -> Vec<Arc<Task>> {
        let open = |task: &Arc<Task>| match &task.parts()[..] {
            [] => vec![task.clone()],
            parts => parts.iter().flat_map(|part| Task::leaves(part)).collect(),
        };
        tasks.iter().flat_map(open).collect()
    }
}
