//! The keywords that judge a result: `changed_when`, `failed_when` and `until`.

use std::time::Duration;

use super::event::Verdict;
use super::fleet::Flow;
use super::job::{Job, setting};
use super::looping::Turn;
use super::record::Item;
use super::walker::Walker;
use crate::error::{Blocker, Error, Kind};
use crate::fields;
use crate::playbook::{Keyword, Task};
use crate::yaml::Node;

const DEFAULT_RETRIES: u32 = 3;
const DEFAULT_DELAY_SECONDS: f64 = 5.0;

impl Walker {
    /// Performs one turn, again and again if the task says so.
    pub async fn attempt(&mut self, task: &Task, turn: Turn, job: Job) -> Flow<()> {
        let (keywords, until) = (&task.keywords, task.keywords.get(Keyword::Until));
        if until.is_none() && keywords.get(Keyword::Retries).is_none() {
            return self.perform_and_judge(task, turn, job).await;
        }
        let read = |walker: &Walker| {
            let scope = turn.scope(walker.view.scope(task));
            Ok((setting::<u32>(&scope, keywords, Keyword::Retries)?, setting::<f64>(&scope, keywords, Keyword::Delay)?))
        };
        let (retries, delay) = match self.resolve(read).await? {
            Ok((retries, delay)) => (retries.unwrap_or(DEFAULT_RETRIES), delay.unwrap_or(DEFAULT_DELAY_SECONDS)),
            Err(error) => {
                self.queue.add(Item::stopped_by(error, turn, &task.place), None);
                return Ok(());
            }
        };
        for attempts in 1.. {
            self.perform_and_judge(task, turn.clone(), job.clone()).await?;
            self.flush().await?;
            self.queue
                .latest_mut()
                .iter_mut()
                .for_each(|item| item.outcome.result.extend(fields! {"attempts" => attempts}));
            let succeeded = match until {
                Some(conditions) => self.test_result(task, conditions).await?,
                None => self.queue.latest().map(|(_, item)| item.verdict() != Verdict::Failed),
            };
            // Where check mode has left something undone, waiting would not bring it about.
            if succeeded != Some(false) || (job.mode.check && self.give_up_in_check_mode()) {
                break;
            }
            if attempts > retries {
                let unmet = Error::new(format!("`until` is still false after {attempts} attempts"))
                    .at(until.map_or(&task.place, Node::place));
                if let Some(item) = self.queue.latest_mut() {
                    item.outcome.failure.get_or_insert(unmet);
                    // As in Ansible, where the first attempt is then not counted.
                    item.outcome.result.extend(fields! {"attempts" => retries});
                }
                break;
            }
            self.queue.records.last_mut().and_then(|record| record.items.pop());
            _ = self
                .stage
                .fleet
                .unless_interrupted(tokio::time::sleep(Duration::try_from_secs_f64(delay).unwrap_or_default()))
                .await;
            self.stop_if_interrupted()?;
            self.station = None;
        }
        Ok(())
    }

    fn give_up_in_check_mode(&mut self) -> bool {
        let is_uncertain = self.member.imagined.lock().uncertain;
        if let Some(item) = self.queue.latest_mut().filter(|_| is_uncertain) {
            item.outcome.failure = None;
            item.passed_over =
                Some(super::record::PassedOver::Unknown("it waits for what an earlier task may bring".into()));
        }
        is_uncertain
    }

    async fn perform_and_judge(&mut self, task: &Task, turn: Turn, job: Job) -> Flow<()> {
        self.perform(Item { turn, job: Some(job), ..Item::default() }).await?;
        for keyword in [Keyword::ChangedWhen, Keyword::FailedWhen] {
            let Some(conditions) = task.keywords.get(keyword) else { continue };
            let (Some(holds), Some(item)) = (self.test_result(task, conditions).await?, self.queue.latest_mut()) else {
                continue;
            };
            match (keyword, holds) {
                (Keyword::ChangedWhen, _) => item.outcome.changed = holds,
                (_, false) => item.outcome.failure = None,
                (_, true) => _ = item.outcome.failure.get_or_insert_with(|| conditions.error("`failed_when` is true")),
            }
            item.outcome
                .result
                .extend((keyword == Keyword::FailedWhen).then(|| ("failed_when_result".into(), holds.into())));
        }
        Ok(())
    }

    /// Whether conditions hold for the latest item's result, if that can be told. A condition with a fault fails the item.
    pub async fn test_result(&mut self, task: &Task, conditions: &Node) -> Flow<Option<bool>> {
        self.flush().await?;
        let evaluate = |walker: &Walker| {
            let Some((record, item)) =
                walker.queue.latest().filter(|(_, item)| item.passed_over.is_none() && !item.unreachable)
            else {
                return Ok(None);
            };
            let mut view = walker.view.clone();
            record.register.iter().for_each(|name| view.learned.set(name.clone(), item.as_variable()));
            item.turn
                .scope(view.scope(task))
                .first_false(conditions.one_or_many())
                .map(|first_false| Some(first_false.is_none()))
        };
        match self.resolve(evaluate).await? {
            Err(error) if !matches!(error.kind, Kind::Blocked(Blocker::Unknown(_))) => {
                self.queue.latest_mut().map(|item| item.outcome.failure.get_or_insert(error));
                Ok(None)
            }
            other => Ok(other.ok().flatten()),
        }
    }
}
