//! Holds tasks whose writes have not been sent, sends them together, and only then makes their verdicts final.

use futures_util::future::BoxFuture;

use super::event::{Event, TaskReport, Verdict};
use super::fleet::{Flow, Halt};
use super::job::pinpoint;
use super::perform::MAX_ATTEMPTS;
use super::record::{Item, Record};
use super::walker::Walker;
use crate::error::Blocker;
use crate::fields;
use crate::host::{Effects, Fate, Mode, Tier};
use crate::playbook::Action;
use crate::remote::Failure;
use crate::template::{Value, Var, Vars};
use crate::yaml::Node;

#[derive(Default)]
pub struct Queue {
    /// In order. Only the last can be incomplete.
    pub records: Vec<Record>,
    /// The unsent writes, each with the indexes of its record and item.
    writes: Vec<((usize, usize), Effects)>,
    mode: Mode,
}

impl Queue {
    /// Real writes and imagined ones do not mix.
    pub fn takes(&self, mode: Mode) -> bool {
        self.writes.is_empty() || self.mode.check == mode.check
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    pub fn add(&mut self, item: Item, writes: Option<(Effects, Mode)>) {
        let index = self.records.len().saturating_sub(1);
        let Some(record) = self.records.last_mut() else { return };
        if let Some((effects, mode)) = writes {
            self.writes.push(((index, record.items.len()), effects));
            self.mode = mode;
        }
        record.items.push(item);
    }

    pub fn notify(&mut self, topics: Vec<(String, Node)>) {
        let Some(record) = self.records.last_mut() else { return };
        for topic in topics {
            if record.notify.iter().all(|known| known.0 != topic.0) {
                record.notify.push(topic);
            }
        }
    }

    pub fn latest(&self) -> Option<(&Record, &Item)> {
        self.records.last().and_then(|record| Some((record, record.items.last()?)))
    }

    pub fn latest_mut(&mut self) -> Option<&mut Item> {
        self.records.last_mut()?.items.last_mut()
    }
}

impl Walker {
    /// Ends the latest record. It is reported at once unless writes are waiting, in which case its result is not to be had yet.
    pub async fn close_record(&mut self, flush: bool) -> Flow<()> {
        let Some(record) = self.queue.records.last_mut() else { return Ok(()) };
        record.is_complete = true;
        if flush || self.queue.writes.is_empty() || matches!(record.verdict(), Verdict::Failed | Verdict::Unreachable) {
            return self.flush().await;
        }
        record.register.iter().for_each(|name| self.view.learned.set(name.clone(), Var::Blocked(Blocker::Unwritten)));
        Ok(())
    }

    /// Sends all queued writes and reports all complete tasks. If one has failed, those after it never happened.
    pub fn flush(&mut self) -> BoxFuture<'_, Flow<()>> {
        Box::pin(async move {
            while !self.queue.writes.is_empty() {
                self.send().await?;
            }
            let flow = self.conclude();
            self.clear_settled_debts().await;
            flow
        })
    }

    /// Reports what has been done so far, and forgets the rest.
    pub fn drop_unsent(&mut self) {
        if let Some(&((record, item), _)) = self.queue.writes.first() {
            self.queue.records.truncate(record + 1);
            self.queue.records[record].items.truncate(item);
        }
        self.queue.writes.clear();
        self.queue.records.retain(|record| !record.items.is_empty());
        self.queue.records.iter_mut().for_each(|record| record.is_complete = true);
        _ = self.conclude();
    }

    async fn send(&mut self) -> Flow<()> {
        self.stop_if_interrupted()?;
        let (places, plans): (Vec<_>, Vec<_>) = std::mem::take(&mut self.queue.writes).into_iter().unzip();
        let Some(station) = &mut self.station else { return Ok(()) };
        let records = &mut self.queue.records;
        let fates = match station.write(&plans.iter().collect::<Vec<_>>(), self.queue.mode).await {
            Ok(fates) => fates,
            // The reply is lost, so the host is read again, and only what is still missing is sent.
            Err(Failure::Unreachable(_)) if records[places[0].0].items[places[0].1].attempts == 0 => {
                station.model.forget_all();
                for &(record, item) in &places {
                    let item = &mut records[record].items[item];
                    (item.attempts, item.was_sent) = (1, true);
                }
                return self.plan_again(places[0]).await;
            }
            Err(failure) => {
                let (record, item) = places[0];
                records.truncate(record + 1);
                records[record].items.truncate(item + 1);
                records[record].items[item].lose(failure);
                self.keep_debts();
                return Ok(());
            }
        };
        // The first task that failed, and the first item from which on everything must be planned again.
        let (mut failed, mut unsent) = (None, None);
        for (&(record, index), fate) in places.iter().zip(fates) {
            let item = &mut records[record].items[index];
            match fate {
                Fate::Written => item.outcome.changed = true,
                Fate::Needless => item.diffs.clear(),
                Fate::Undone => item.withdraw(),
                Fate::NotSent => unsent = unsent.or(Some((record, index))),
                Fate::Stale(_) if item.attempts < MAX_ATTEMPTS => {
                    item.attempts += 1;
                    unsent = Some((record, index));
                }
                Fate::Stale(error) | Fate::Failed(error) => {
                    item.diffs.clear();
                    item.fail(error);
                    failed = failed.or(Some(record));
                }
            }
        }
        match (unsent, failed) {
            (Some(from), None) => return self.plan_again(from).await,
            // A loop goes on with its other items after one has failed.
            (Some((record, index)), Some(failed)) if record == failed => {
                records.truncate(record + 1);
                return self.plan_again((record, index)).await;
            }
            (Some((record, index)), Some(_)) => {
                records.truncate(record + 1);
                records[record].items.truncate(index);
            }
            (None, _) => {}
        }
        Ok(())
    }

    async fn plan_again(&mut self, (first_record, mut first_item): (usize, usize)) -> Flow<()> {
        for mut record in self.queue.records.split_off(first_record) {
            let (items, was_complete) = (record.items.split_off(std::mem::take(&mut first_item)), record.is_complete);
            record.is_complete = false;
            self.queue.records.push(record);
            for item in items {
                match item.job {
                    Some(_) => {
                        self.perform(Item {
                            turn: item.turn,
                            job: item.job,
                            attempts: item.attempts,
                            was_sent: item.was_sent,
                            ..Item::default()
                        })
                        .await?
                    }
                    None => self.queue.add(item, None),
                }
            }
            if was_complete {
                self.close_record(false).await?;
            }
        }
        Ok(())
    }

    fn conclude(&mut self) -> Flow<()> {
        if self.queue.records.first().is_none_or(|record| !record.is_complete) {
            return Ok(());
        }
        let mut flow = Ok(());
        for record in std::mem::take(&mut self.queue.records) {
            match flow {
                Ok(()) if !record.is_complete => self.queue.records.push(record),
                Ok(()) => flow = self.report(record),
                // Its writes went out before the confirming read showed the failure, so the recap must count them.
                Err(_) if record.changed() => _ = self.report(record),
                Err(_) => {}
            }
        }
        self.view.learned = self.member.learned.lock().clone();
        self.queue.records.iter().for_each(|record| self.view.learned.extend(record.tier, &record.variables));
        flow
    }

    fn report(&mut self, mut record: Record) -> Flow<()> {
        if record.verdict() == Verdict::Changed
            && let Err(error) = self.notify(&record.notify)
        {
            record.items.last_mut().into_iter().for_each(|item| item.fail(error.clone()));
        }
        self.collect_debts();
        if self.debts.has_inherited() {
            self.notify_inherited(
                record.notify.iter().flat_map(|(topic, _)| self.listeners(topic).0).collect::<Vec<_>>(),
            );
        }
        if let Action::Call(call) = &record.task.action {
            for item in record.items.iter_mut().filter(|item| !item.unreachable) {
                item.outcome.failure = item.outcome.failure.take().map(|error| pinpoint(error, call));
            }
        }
        let verdict = match record.verdict() {
            Verdict::Failed => record.on_failure,
            Verdict::Unreachable if record.ignores_unreachable => Verdict::Ignored,
            verdict => verdict,
        };
        let gained = gains(&record, verdict);
        gained.iter().for_each(|(tier, vars)| self.member.learned.lock().extend(*tier, vars));
        self.publish(&record, verdict, gained);
        let (changed, verbose) = (record.changed(), self.stage.fleet.options.verbosity > 0);
        self.stage.fleet.tell(Event::Task(Box::new(TaskReport {
            host: self.host.clone(),
            name: record.name,
            place: record.task.place.clone(),
            position: record.position,
            verdict,
            changed,
            items: record.items.into_iter().map(|item| item.into_report(record.no_log, verbose)).collect(),
        })));
        match verdict {
            Verdict::Failed | Verdict::Rescued => Err(Halt::Failed),
            Verdict::Unreachable => Err(Halt::Unreachable),
            _ => Ok(()),
        }
    }
}

/// The variables that a final task gives its host.
fn gains(record: &Record, verdict: Verdict) -> Vec<(Tier, Vars)> {
    let mut results = Vars(record.register.iter().map(|name| (name.clone(), record.result())).collect());
    if verdict == Verdict::Rescued {
        let action = if let Action::Call(call) = &record.task.action { call.module.as_str() } else { "" };
        results.0.insert("ansible_failed_result".into(), record.result());
        results
            .set("ansible_failed_task", Value::from_pairs(fields! {"name" => record.task.title(), "action" => action}));
    }
    vec![(record.tier, record.variables.clone()), (Tier::Set, results)]
}
