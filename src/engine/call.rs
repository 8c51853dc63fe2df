//! One task that calls a module: its settings and its loop.

use std::borrow::Cow;
use std::sync::Arc;

use super::event::Verdict;
use super::fleet::Flow;
use super::job::{Decision, setting};
use super::looping::{Turn, turns};
use super::record::{Item, PassedOver, Record};
use super::variables::Viewpoint;
use super::walker::Walker;
use crate::config::{self, Config};
use crate::error::{Blocker, Error, Kind, Result};
use crate::playbook::{Call, Keyword, Task};
use crate::template::Var;
use crate::template::value::one_or_many;
use crate::yaml::Node;

impl Walker {
    pub async fn call(&mut self, task: &Arc<Task>, call: &Call) -> Flow<()> {
        let (mut record, mut at_once) = (self.open_record(task), None);
        let mut error = None;
        match self.resolve(|walker| walker.settle_record(task, call)).await? {
            Ok(settled) => (record, at_once) = settled,
            Err(cause) => error = Some(cause),
        }
        if record.is_solo && !self.leads(task).await? {
            return self.follow(task).await;
        }
        let turn_to_run = match at_once {
            Some(at_once) => self.throttle(task, at_once).await?,
            None => None,
        };
        // Its failure must not be taken for that of another task in the same commit, or hold back a later one.
        let item_decides =
            task.keywords.has_loop() && task.keywords.get(Keyword::IgnoreErrors).is_some_and(Node::is_dynamic);
        let stands_alone =
            record.on_failure == Verdict::Ignored || item_decides || record.ignores_unreachable || at_once.is_some();
        if stands_alone {
            self.flush().await?;
        }
        let counts_for_all = record.is_fatal || self.stage.max_fail_percentage.is_some();
        let turns = match error {
            None => self.resolve(|walker| turns(&task.keywords, &walker.view.scope(task))).await?,
            Some(error) => Err(error),
        };
        record.is_loop = matches!(turns, Ok(Some(_)));
        self.queue.records.push(record);
        match turns {
            Ok(turns) => self.upcoming = turns.unwrap_or_else(|| vec![Turn::default()]).into(),
            Err(error) => self.pass_over(Item::stopped_by(error, Turn::default(), &call.place), task, call),
        }
        let taken = self.take_turns(task, call).await;
        self.upcoming.clear();
        taken?;
        if item_decides {
            self.ignore_failed_items(task).await?;
        }
        self.view.in_step |= counts_for_all;
        self.close_record(stands_alone).await?;
        drop(turn_to_run);
        self.fall_out_of_step().await
    }

    pub fn open_record(&self, task: &Arc<Task>) -> Record {
        let name = task.keywords.get(Keyword::Name).filter(|name| name.is_dynamic());
        let name = name.and_then(|name| Viewpoint { preview: true, ..self.view.clone() }.scope(task).render(name).ok());
        let on_failure = if self.rescuers > 0 { Verdict::Rescued } else { Verdict::Failed };
        Record::new(
            task,
            task.in_role(&name.map_or_else(|| task.title(), |name| name.to_string())),
            self.position(),
            on_failure,
        )
    }

    /// The record with what the task's keywords say, and its `throttle`.
    fn settle_record(&self, task: &Arc<Task>, call: &Call) -> Result<(Record, Option<usize>)> {
        let (scope, keywords, mut record) = (self.view.scope(task), &task.keywords, self.open_record(task));
        // These may use the loop's variable, which has no value yet. Hiding too much is the safe mistake.
        let flag = |keyword, when_undefined| match setting(&scope, keywords, keyword) {
            Err(error) if error.kind == Kind::Undefined => Ok(Some(when_undefined)),
            other => other,
        };
        record.no_log = flag(Keyword::NoLog, true)?.or(Config::current().flag(config::NO_LOG)?) == Some(true);
        record.is_fatal =
            flag(Keyword::AnyErrorsFatal, false)?.or(Config::current().flag(config::ANY_ERRORS_FATAL)?) == Some(true);
        record.is_solo = flag(Keyword::RunOnce, false)? == Some(true)
            || crate::resource::find(&call.module).is_some_and(|module| module.runs_once);
        record.ignores_unreachable = flag(Keyword::IgnoreUnreachable, false)? == Some(true);
        record.register =
            keywords.get(Keyword::Register).map(|name| name.text("`register`")).transpose()?.map(Into::into);
        if flag(Keyword::IgnoreErrors, false)? == Some(true) {
            record.on_failure = Verdict::Ignored;
        }
        Ok((
            record,
            setting::<u16>(&scope, keywords, Keyword::Throttle)?.filter(|&at_once| at_once > 0).map(usize::from),
        ))
    }

    /// Reports a task that could not even begin.
    pub async fn fail_task(&mut self, task: &Arc<Task>, error: Error) -> Flow<()> {
        let mut record = self.open_record(task);
        record.items.push(Item::stopped_by(error, Turn::default(), &task.place));
        self.queue.records.push(record);
        self.close_record(false).await
    }

    /// A loop's failure is ignored if `ignore_errors` holds for every item that failed.
    async fn ignore_failed_items(&mut self, task: &Task) -> Flow<()> {
        self.flush().await?;
        let (scope, Some(record)) = (self.view.scope(task), self.queue.records.last_mut()) else { return Ok(()) };
        let is_ignored = |item: &Item| {
            matches!(setting(&item.turn.scope(scope.clone()), &task.keywords, Keyword::IgnoreErrors), Ok(Some(true)))
        };
        let mut failed = record.items.iter().filter(|item| item.verdict() == Verdict::Failed);
        if failed.all(is_ignored) {
            record.on_failure = Verdict::Ignored;
        }
        Ok(())
    }

    /// Inside a loop, the registered variable is the result of the latest item that ran.
    fn view_in_loop(&self) -> Cow<'_, Viewpoint> {
        let latest = self.queue.records.last().and_then(|record| {
            let has_run = |item: &&Item| item.verdict() != Verdict::Skipped;
            Some((record.register.clone()?, record.items.iter().rfind(has_run)?))
        });
        let Some((name, item)) = latest else { return Cow::Borrowed(&self.view) };
        let mut view = self.view.clone();
        view.learned
            .set(name, if self.queue.has_writes() { Var::Blocked(Blocker::Unwritten) } else { item.as_variable() });
        Cow::Owned(view)
    }

    async fn take_turns(&mut self, task: &Arc<Task>, call: &Call) -> Flow<()> {
        while let Some(turn) = self.upcoming.pop_front() {
            if !turn.pause.is_zero() && !self.stage.fleet.options.check {
                self.flush().await?;
                tokio::time::sleep(turn.pause).await;
                self.station = None;
            }
            self.stop_if_interrupted()?;
            let break_when = turn.break_when.clone();
            self.take_turn(task, call, turn).await?;
            let is_lost =
                self.queue.latest().is_some_and(|(record, item)| item.unreachable && !record.ignores_unreachable);
            let breaks = match &break_when {
                Some(conditions) => self.test_result(task, conditions).await? == Some(true),
                None => false,
            };
            if is_lost || breaks {
                break;
            }
        }
        Ok(())
    }

    async fn take_turn(&mut self, task: &Arc<Task>, call: &Call, turn: Turn) -> Flow<()> {
        self.horizon.walked();
        let decide = |walker: &Walker| {
            let decision = walker.view_in_loop().decide(task, call, &turn)?;
            let mut topics = Vec::new();
            let notify = task.keywords.get(Keyword::Notify).filter(|_| matches!(decision, Decision::Do(_)));
            for node in notify.into_iter().flat_map(Node::one_or_many) {
                let named = if node.is_dynamic() {
                    turn.scope(walker.view.scope(task)).setting(node)?
                } else {
                    Some(node.literal())
                };
                topics.extend(named.iter().flat_map(one_or_many).map(|topic| (topic.to_string(), node.clone())));
            }
            Ok((decision, topics))
        };
        match self.resolve(decide).await? {
            Ok((Decision::Do(job), topics)) => {
                self.performed += 1;
                self.queue.notify(topics);
                self.attempt(task, turn, *job).await?;
            }
            Ok((Decision::Skip(condition), _)) => {
                self.queue
                    .add(Item { turn, passed_over: Some(PassedOver::Skipped(condition)), ..Item::default() }, None);
            }
            Err(error) => self.pass_over(Item::stopped_by(error, turn, &call.place), task, call),
        }
        Ok(())
    }
}
