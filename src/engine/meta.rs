//! `meta` tasks, which act on the run and not on a host.

use std::sync::Arc;

use super::fleet::{Flow, Halt};
use super::walker::Walker;
use crate::inventory::Inventory;
use crate::playbook::{Keyword, Meta, Task};

impl Walker {
    /// Whether a task's `when` holds. If it cannot be told, the task is reported as failed or unknown.
    pub async fn holds(&mut self, task: &Arc<Task>) -> Flow<bool> {
        let test = |walker: &Walker| {
            walker.view.scope(task).first_false(task.keywords.each(Keyword::When)).map(|found| found.is_none())
        };
        match self.resolve(test).await? {
            Ok(holds) => Ok(holds),
            Err(error) => self.fail_task(task, error).await.map(|()| false),
        }
    }

    pub async fn meta(&mut self, task: &Arc<Task>, meta: Meta) -> Flow<()> {
        let concerns_all =
            matches!(meta, Meta::EndBatch | Meta::EndPlay | Meta::ClearHostErrors | Meta::RefreshInventory);
        let decides = !concerns_all || self.leads(task).await?;
        if decides && self.holds(task).await? {
            self.flush().await?;
            self.act(task, meta).await?;
        }
        self.fall_out_of_step().await?;
        self.refresh_standing();
        Ok(())
    }

    async fn act(&mut self, task: &Arc<Task>, meta: Meta) -> Flow<()> {
        let fleet = self.stage.fleet.clone();
        match meta {
            Meta::Noop => {}
            Meta::FlushHandlers | Meta::EndOfSection => {
                if self.stage.play.tasks.last().is_some_and(|last| Arc::ptr_eq(last, task)) {
                    self.collect_remaining_debts().await;
                }
                self.run_handlers(0).await?;
            }
            Meta::EndHost => return Err(Halt::Ended),
            Meta::EndRole if task.keywords.roles.is_empty() => {
                self.fail_task(task, "`end_role` is only for the tasks of a role".into()).await?
            }
            Meta::EndRole => return Err(Halt::RoleEnded),
            Meta::EndBatch | Meta::EndPlay => {
                let mut shared = self.stage.shared.lock();
                shared.ended.insert(self.position());
                shared.ends_play |= meta == Meta::EndPlay;
            }
            Meta::ClearFacts => {
                self.member.learned.lock().clear_facts();
                self.view.learned.clear_facts();
            }
            Meta::ClearHostErrors => {
                self.stage.all_hosts.iter().for_each(|host| *fleet.member(host).halt.lock() = None)
            }
            Meta::ResetConnection => {
                self.station = None;
                fleet.pool.log_out(&self.host).await;
            }
            Meta::RefreshInventory => match Inventory::load(&fleet.inventory().sources) {
                Ok(fresh) => fleet.change_inventory(|inventory| inventory.replace_with(fresh)),
                Err(error) => self.fail_task(task, error).await?,
            },
        }
        Ok(())
    }

    /// After the inventory has changed, the host may be in new groups.
    pub fn refresh_standing(&mut self) {
        self.view.host = self.stage.standing(&self.host).ok().or(self.view.host.take());
    }
}
