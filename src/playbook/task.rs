//! Reads tasks and blocks.

use std::sync::Arc;

use super::keywords::{BLOCK, Level};
use super::{Call, Keyword, Keywords};
use crate::error::Result;
use crate::source::Place;
use crate::yaml::Node;

pub type Tasks = Arc<[Arc<Task>]>;

#[derive(Debug)]
pub struct Task {
    pub place: Place,
    pub keywords: Keywords,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Call(Call),
    Block(Block),
}

#[derive(Debug)]
pub struct Block {
    pub body: Tasks,
    pub rescue: Tasks,
    pub always: Tasks,
}

impl Task {
    /// The name as written, or else the module's.
    pub fn title(&self) -> String {
        match (self.keywords.get(Keyword::Name), &self.action) {
            (Some(name), _) => name.literal().to_string(),
            (None, Action::Call(call)) => call.module.clone(),
            (None, Action::Block(_)) => "block".into(),
        }
    }

    /// Calls `visit` for this task and each one inside it.
    pub fn visit(self: &Arc<Self>, visit: &mut impl FnMut(&Arc<Task>)) {
        visit(self);
        if let Action::Block(block) = &self.action {
            [&block.body, &block.rescue, &block.always]
                .into_iter()
                .flat_map(|tasks| tasks.iter())
                .for_each(|task| task.visit(visit));
        }
    }
}

/// The tasks under one of the parent's keywords.
pub(super) fn read_tasks(parent: &Keywords, section: Keyword, level: Level) -> Result<Tasks> {
    let Some(list) = parent.get(section) else { return Ok(Tasks::default()) };
    let nodes = list.items(&format!("`{}`", section.name()))?.iter().filter(|node| !node.is_null());
    nodes.map(|node| read_task(node, parent, level).map(Arc::new)).collect()
}

fn read_task(node: &Node, parent: &Keywords, level: Level) -> Result<Task> {
    let place = node.place().clone();
    if node.get("block").is_some() {
        let keywords = parent.enter_strictly(node, BLOCK, "a block")?;
        let [body, rescue, always] =
            [Keyword::Block, Keyword::Rescue, Keyword::Always].map(|part| read_tasks(&keywords, part, level));
        return Ok(Task {
            place,
            action: Action::Block(Block { body: body?, rescue: rescue?, always: always? }),
            keywords,
        });
    }
    let (keywords, others) = parent.enter(node, level, "a task")?;
    match &others[..] {
        [(module, arguments)] => {
            let call = Call::read(module, arguments, keywords.get(Keyword::Args))?;
            Ok(Task { place, keywords, action: Action::Call(call) })
        }
        [] => Err(node.error("this task names no module")),
        [(first, _), (second, _), ..] => {
            let complain = |key: &Node| {
                let name = key.literal().to_string();
                key.error(format!("`{name}` is not a keyword of a task, and a task has only one module"))
                    .nearest(&name, Keyword::names_at(level))
            };
            Err(Some(complain(first)).filter(|error| error.hint.is_some()).unwrap_or_else(|| complain(second)))
        }
    }
}
