//! Notifying handlers, and running those that were notified.

use super::fleet::Flow;
use super::walker::Walker;
use crate::error::Result;
use crate::playbook::Keyword;
use crate::yaml::Node;

impl Walker {
    /// Each name and topic that a handler answers to, with the handler's index.
    fn handler_names(&self) -> Vec<(usize, String)> {
        let mut names = Vec::new();
        for (index, handler) in self.stage.play.handlers.iter().enumerate() {
            let nodes = handler.keywords.get(Keyword::Name).into_iter().chain(handler.keywords.each(Keyword::Listen));
            let render = |node: &Node| {
                if node.is_dynamic() { self.scope(&handler.keywords).render(node).ok() } else { Some(node.literal()) }
            };
            names.extend(nodes.filter_map(render).map(|name| (index, name.to_string())));
        }
        names
    }

    pub fn notify(&mut self, topics: &[(String, Node)]) -> Result<()> {
        let names = if topics.is_empty() { Vec::new() } else { self.handler_names() };
        for (topic, node) in topics {
            let listeners: Vec<_> = names.iter().filter(|(_, name)| name == topic).map(|(index, _)| *index).collect();
            if listeners.is_empty() {
                let error = node.error(format!("no handler is named `{topic}` or listens for it"));
                return Err(error.nearest(topic, names.iter().map(|(_, name)| name)));
            }
            self.notified.extend(listeners);
        }
        Ok(())
    }

    /// Handlers run in the order that they are defined, each once. They take the ranks from `first_rank` on.
    pub async fn run_handlers(&mut self, first_rank: u32) -> Flow<()> {
        self.flush().await?;
        let handlers = self.stage.play.handlers.clone();
        for (index, handler) in handlers.iter().enumerate() {
            if self.notified.remove(&index) {
                self.walk_and_flush(first_rank + index as u32, &[handler.clone()].into()).await?;
            }
        }
        Ok(())
    }
}
