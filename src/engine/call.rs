//! One task that calls a module: its loop, and the keywords that judge its result.

use std::sync::Arc;

use super::event::Verdict;
use super::fleet::Flow;
use super::job::{Decision, flag};
use super::looping::{Turn, turns};
use super::record::{Item, PassedOver, Record};
use super::walker::Walker;
use crate::error::{Blocker, Error, Kind, Result};
use crate::playbook::{Call, Keyword, Task};
use crate::template::value::one_or_many;
use crate::template::{Scope, Value, Var, Vars};
use crate::yaml::Data;

impl Walker {
    pub async fn call(&mut self, task: &Arc<Task>, call: &Call) -> Flow<()> {
        let mut record = self.open_record(task);
        let settings = self.resolve(|walker| walker.settings(task)).await?;
        let turns = match settings {
            Ok(settings) => {
                (record.no_log, record.register) = (settings.no_log, settings.register);
                record.on_failure = if settings.ignore_errors { Verdict::Ignored } else { record.on_failure };
                self.resolve(|walker| turns(&task.keywords, &walker.scope(&task.keywords))).await?
            }
            Err(error) => Err(error),
        };
        // Its failure must not be taken for that of another task in the same commit, or hold back a later one.
        let stands_alone = record.on_failure == Verdict::Ignored;
        if stands_alone {
            self.flush().await?;
        }
        record.is_loop = matches!(turns, Ok(Some(_)));
        self.queue.records.push(record);
        match turns {
            Ok(turns) => self.upcoming = turns.unwrap_or_else(|| vec![Turn::default()]).into(),
            Err(error) => self.queue.add(Item::stopped_by(error, Turn::default(), call), None),
        }
        while let Some(turn) = self.upcoming.pop_front() {
            if let Err(halt) = self.take_turn(task, call, turn).await {
                self.upcoming.clear();
                self.in_step = false;
                return Err(halt);
            }
        }
        let closed = self.close_record(stands_alone).await;
        self.in_step &= closed.is_ok();
        closed?;
        self.fall_out_of_step().await
    }

    pub fn open_record(&self, task: &Arc<Task>) -> Record {
        let name = task.keywords.get(Keyword::Name).filter(|name| name.is_dynamic());
        let name =
            name.and_then(|name| self.stage.scope(&self.host, &self.learned, &task.keywords, true).render(name).ok());
        Record {
            task: task.clone(),
            name: name.map_or_else(|| task.title(), |name| name.to_string()),
            position: self.position(),
            items: Vec::new(),
            is_loop: false,
            is_complete: false,
            register: None,
            notify: Vec::new(),
            variables: Vars::default(),
            no_log: false,
            on_failure: if self.rescuers > 0 { Verdict::Rescued } else { Verdict::Failed },
        }
    }

    fn settings(&self, task: &Task) -> Result<Settings> {
        let (scope, keywords) = (self.scope(&task.keywords), &task.keywords);
        // These may use the loop's variable, which has no value yet. Hiding too much is the safe mistake.
        let or_when_undefined = |keyword, fallback| match flag(&scope, keywords, keyword) {
            Err(error) if error.kind == Kind::Undefined => Ok(fallback),
            other => other.map(|flag| flag.unwrap_or(false)),
        };
        Ok(Settings {
            no_log: or_when_undefined(Keyword::NoLog, true)?,
            ignore_errors: or_when_undefined(Keyword::IgnoreErrors, false)?,
            register: keywords.get(Keyword::Register).map(|name| name.text("`register`")).transpose()?.map(Into::into),
        })
    }

    pub fn turn_scope(&self, task: &Task, turn: &Turn) -> Scope {
        let scope = self.scope(&task.keywords);
        if turn.bound.is_empty() { scope } else { scope.with(Vars::from(turn.bound.clone())) }
    }

    async fn take_turn(&mut self, task: &Arc<Task>, call: &Call, turn: Turn) -> Flow<()> {
        self.horizon.walked();
        let decide = |walker: &Walker| {
            let scope = walker.turn_scope(task, &turn);
            let decision = walker.stage.decide(&walker.host.name, &task.keywords, call, &scope)?;
            let mut topics = Vec::new();
            for node in task.keywords.each(Keyword::Notify).filter(|_| matches!(decision, Decision::Do(_))) {
                topics.extend(
                    scope.setting(node)?.iter().flat_map(one_or_many).map(|topic| (topic.to_string(), node.clone())),
                );
            }
            Ok((decision, topics))
        };
        match self.resolve(decide).await? {
            Ok((Decision::Do(job), topics)) => {
                self.queue.notify(topics);
                self.perform(Item { turn, job: Some(job), ..Item::default() }).await?;
                self.judge(task, call).await?;
            }
            Ok((Decision::Skip(condition), _)) => {
                self.queue
                    .add(Item { turn, passed_over: Some(PassedOver::Skipped(condition)), ..Item::default() }, None);
            }
            Err(error) => self.pass_over(Item::stopped_by(error, turn, call), call),
        }
        Ok(())
    }

    /// An item that could not be rendered. If it is unknown, so is all that it would have set or changed.
    fn pass_over(&mut self, item: Item, call: &Call) {
        if let Some(reason) = item.unknown_because() {
            let module = crate::resource::find(&call.module);
            if module.is_some_and(|module| (module.schema)().open) {
                let keys = call
                    .arguments
                    .iter()
                    .filter_map(|node| if let Data::Map(entries) = node.data() { Some(entries.keys()) } else { None });
                let unknown =
                    keys.flatten().map(|name| (name.to_string().into(), Var::Blocked(Blocker::Unknown(reason.into()))));
                self.set_variables(&Vars(unknown.collect()));
            } else if module.is_some_and(|module| module.reaches_host) {
                self.member.imagined.lock().uncertain = true;
            }
        }
        self.queue.add(item, None);
    }

    /// Applies `changed_when` and `failed_when` to the item that was just performed.
    async fn judge(&mut self, task: &Task, call: &Call) -> Flow<()> {
        for keyword in [Keyword::ChangedWhen, Keyword::FailedWhen] {
            let Some(conditions) = task.keywords.get(keyword) else { continue };
            self.flush().await?;
            let evaluate = |walker: &Walker| {
                let Some((record, item)) = walker.queue.latest().filter(|(_, item)| item.passed_over.is_none()) else {
                    return Ok(None);
                };
                let own = match item.unknown_because() {
                    Some(reason) => Var::Blocked(Blocker::Unknown(reason.into())),
                    None => Var::Value(Value::from_pairs(item.result())),
                };
                let scope = walker
                    .turn_scope(task, &item.turn)
                    .with(Vars(record.register.iter().map(|name| (name.clone(), own.clone())).collect()));
                scope.first_false(conditions.one_or_many()).map(|first_false| Some(first_false.is_none()))
            };
            let holds = self.resolve(evaluate).await?;
            let Some(item) = self.queue.latest_mut() else { continue };
            match (holds, keyword) {
                (Ok(None), _) => {}
                (Ok(Some(holds)), Keyword::ChangedWhen) => item.outcome.changed = holds,
                (Ok(Some(false)), _) => item.outcome.failure = None,
                (Ok(Some(true)), _) => {
                    _ = item.outcome.failure.get_or_insert_with(|| conditions.error("`failed_when` is true"))
                }
                (Err(error), _) if matches!(error.kind, Kind::Blocked(Blocker::Unknown(_))) => {}
                (Err(error), _) => _ = item.outcome.failure.get_or_insert(error.at(&call.place)),
            }
        }
        Ok(())
    }
}

struct Settings {
    no_log: bool,
    ignore_errors: bool,
    register: Option<Arc<str>>,
}

impl Item {
    pub fn stopped_by(error: Error, turn: Turn, call: &Call) -> Item {
        let mut item = Item { turn, ..Item::default() };
        match error.kind {
            Kind::Blocked(Blocker::Unknown(_)) => {
                item.passed_over = Some(PassedOver::Unknown("it uses a result that check mode cannot know".into()));
            }
            _ => item.fail(error.at(&call.place)),
        }
        item
    }
}
