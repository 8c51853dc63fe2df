//! `--list-hosts`, `--list-tasks` and `--list-tags`.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use crate::engine::{self, Options};
use crate::error::Result;
use crate::inventory::Inventory;
use crate::playbook::{Action, Keyword, Keywords, Play, Task};
use crate::report::print_text;
use crate::template::{Scope, Surroundings};

#[derive(clap::Args)]
pub struct ListingFlags {
    /// List each play's hosts, and run nothing
    #[arg(long)]
    list_hosts: bool,
    /// List each play's tasks, and run nothing
    #[arg(long)]
    list_tasks: bool,
    /// List each play's tags, and run nothing
    #[arg(long)]
    list_tags: bool,
}

fn tags_of(keywords: &Keywords) -> BTreeSet<String> {
    keywords.tags(|| Scope::new(Vec::new(), Surroundings::default()))
}

impl ListingFlags {
    pub fn is_asked_for(&self) -> bool {
        self.list_hosts || self.list_tasks || self.list_tags
    }

    pub fn print(&self, plays: &[Arc<Play>], inventory: &Inventory, options: &Options) -> Result<()> {
        for (index, play) in plays.iter().enumerate() {
            let pattern = play.hosts.one_or_many().iter().map(|term| term.literal()).join(",");
            let name = play.keywords.get(Keyword::Name).map_or(pattern.clone(), |name| name.literal().to_string());
            let mut lines = vec![format!(
                "\n  play #{} ({pattern}): {name}\tTAGS: [{}]",
                index + 1,
                tags_of(&play.keywords).iter().join(", ")
            )];
            if self.list_hosts {
                let (_, hosts) = engine::list_hosts(play, inventory, options)?;
                lines.push(format!("    hosts ({}):", hosts.len()));
                lines.extend(hosts.iter().map(|host| format!("      {host}")));
            }
            let mut tasks = Task::leaves(&play.tasks);
            tasks.retain(|task| !play.implies(task) && options.tags.select(&tags_of(&task.keywords)));
            if let Some(Action::Broken(error)) =
                tasks.iter().map(|task| &task.action).find(|action| matches!(action, Action::Broken(_)))
            {
                return Err(error.clone());
            }
            if self.list_tasks {
                lines.push("    tasks:".into());
                lines.extend(tasks.iter().map(|task| {
                    format!(
                        "      {}\tTAGS: [{}]",
                        task.in_role(&task.title()),
                        tags_of(&task.keywords).iter().join(", ")
                    )
                }));
            }
            if self.list_tags {
                let tags: BTreeSet<_> = tasks.iter().flat_map(|task| tags_of(&task.keywords)).collect();
                lines.push(format!("      TASK TAGS: [{}]", tags.iter().join(", ")));
            }
            print_text(&(lines.join("\n") + "\n"));
        }
        Ok(())
    }
}
