//! Drives a planner: feeds it reads and answers until it has a plan, then queues the plan or carries it out.

use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;

use super::event::Event;
use super::fleet::{Flow, Halt};
use super::job::Job;
use super::record::{Item, PassedOver};
use super::station::Station;
use super::walker::Walker;
use crate::error::{Blocker, Error, Result};
use crate::host::{Effects, Fate, Inquiry, Plan, Planned, Planner, Site, Stop, Tier};
use crate::playbook::Keyword;
use crate::remote::{Failure, NOT_FOUND, Route, Target};
use crate::template::{Value, Var, Vars};

/// How often a task is planned again because the host changed between our read and our write.
pub const MAX_ATTEMPTS: usize = 5;

/// No planner needs this many rounds; one that does would never end.
const MAX_ROUNDS: usize = 1000;

/// Why an item ends without a plan.
enum Interruption {
    Halt(Halt),
    Lost(Failure),
    Stop(Stop),
}

impl From<Halt> for Interruption {
    fn from(halt: Halt) -> Interruption {
        Interruption::Halt(halt)
    }
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Interruption {
        Interruption::Lost(failure)
    }
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Interruption {
        Interruption::Stop(Stop::Failed(error))
    }
}

impl Item {
    pub fn lose(&mut self, failure: Failure) {
        self.unreachable = matches!(failure, Failure::Unreachable(_));
        let (Failure::Unreachable(error) | Failure::Refused(error)) = failure;
        self.fail(error);
    }
}

impl Walker {
    /// Adds the item to the latest record.
    pub fn perform(&mut self, mut item: Item) -> BoxFuture<'_, Flow<()>> {
        Box::pin(async move {
            let mut queued = None;
            if let Some(job) = item.job.clone() {
                match self.carry_out_in_time(&job, &mut item).await.and_then(|done| self.excuse(&job, &mut item, done))
                {
                    Ok(effects) => queued = effects.map(|effects| (effects, job.mode)),
                    Err(Interruption::Halt(halt)) => return Err(halt),
                    Err(Interruption::Lost(failure)) => {
                        item.lose(failure);
                        self.keep_debts();
                    }
                    Err(Interruption::Stop(Stop::Failed(error) | Stop::Missing(error))) => item.fail(error),
                    Err(Interruption::Stop(Stop::Unknown(reason))) => {
                        self.station(&job.route).become_uncertain();
                        item.passed_over = Some(PassedOver::Unknown(reason));
                    }
                    Err(Interruption::Stop(_)) => {
                        item.fail(Error::new("internal error: the planner never came to a plan"))
                    }
                }
                self.station.iter_mut().for_each(|station| station.model.forget_answers());
                item.outcome.changed |= item.was_sent && queued.is_none() && item.outcome.failure.is_none();
                self.take_gains(&job, &mut item);
            }
            self.queue.add(item, queued);
            Ok(())
        })
    }

    /// In a check, a task with `check_mode: false` may look for a program that an earlier task would have brought.
    fn excuse(&self, job: &Job, item: &mut Item, done: Option<Effects>) -> Result<Option<Effects>, Interruption> {
        let is_not_found = item.outcome.result.get("rc") == Some(&Value::from(NOT_FOUND));
        let is_uncertain = || self.stage.fleet.member(&job.route.host).imagined.lock().uncertain;
        match item.outcome.failure.take_if(|_| self.stage.fleet.options.check && is_not_found && is_uncertain()) {
            Some(error) => {
                item.outcome = Default::default();
                Err(Interruption::Stop(Stop::Unknown(format!("{}, but an earlier task may bring it", error.message))))
            }
            None => Ok(done),
        }
    }

    /// Applies the variables that an item sets, and its change to the inventory.
    fn take_gains(&mut self, job: &Job, item: &mut Item) {
        let (tier, variables) = (item.outcome.tier, std::mem::take(&mut item.outcome.variables));
        let owner = if job.delegates_facts { self.stage.fleet.member(&job.route.host) } else { self.member.clone() };
        for var in variables.0.values().filter(|_| tier == Tier::Facts) {
            if let Var::Blocked(Blocker::Facts { group, .. }) = var {
                let mut gathering = owner.gathering.lock();
                gathering.groups.remove(group);
                gathering.route.get_or_insert_with(|| job.route.clone());
            }
        }
        match job.delegates_facts {
            true => owner.learned.lock().extend(tier, &variables),
            false => self.set_variables(tier, variables),
        }
        if let Some(joining) = item.outcome.joining.take() {
            match self.stage.fleet.change_inventory(|inventory| inventory.join(&self.host, &joining)) {
                // It changes no host, so it is no drift.
                Ok(is_new) => item.outcome.changed = is_new && !job.mode.check,
                Err(error) => item.fail(error),
            }
            self.refresh_standing();
            self.view.in_step = true;
        }
    }

    pub fn set_variables(&mut self, tier: Tier, variables: Vars) {
        let Some(record) = self.queue.records.last_mut().filter(|_| !variables.0.is_empty()) else { return };
        self.view.learned.extend(tier, &variables);
        self.files_are_due |= self.stage.play.keywords.get(Keyword::VarsFiles).is_some_and(|files| files.is_dynamic());
        record.variables.0.extend(variables.0);
        record.tier = tier;
    }

    /// Waiting for the other hosts does not count against a task's time.
    async fn carry_out_in_time(&mut self, job: &Job, item: &mut Item) -> Result<Option<Effects>, Interruption> {
        if (job.is_delegated && job.reaches_host) || job.time_limit.is_some() {
            self.fall_in_step().await?;
        }
        let Some(limit) = job.time_limit else { return self.carry_out(job, item).await };
        let finished = tokio::time::timeout(limit, self.carry_out(job, item)).await;
        finished.unwrap_or_else(|_| {
            self.station = None;
            item.outcome.result.extend(crate::fields! {"timedout" => Value::from_pairs([("period", limit.as_secs())])});
            Err(Error::new(format!("the task did not end within its {} seconds", limit.as_secs())).into())
        })
    }

    /// What is read as one user says nothing about another, so each route starts with an empty cache.
    pub fn station(&mut self, route: &Route) -> &mut Station {
        self.station.take_if(|station| station.route != *route);
        self.station.get_or_insert_with(|| Station::new(&self.stage.fleet, route))
    }

    /// Returns the writes that can wait in the queue.
    async fn carry_out(&mut self, job: &Job, item: &mut Item) -> Result<Option<Effects>, Interruption> {
        let moves = job.reaches_host && self.station.as_ref().is_some_and(|station| station.route != job.route);
        if moves || (job.reaches_host && !self.queue.takes(job.mode)) {
            self.flush().await?;
        }
        // A module that needs no connection leaves the one in use, and its queue, as they are.
        let job = &Job {
            route: self
                .station
                .as_ref()
                .filter(|_| !job.reaches_host)
                .map_or(&job.route, |station| &station.route)
                .clone(),
            ..job.clone()
        };
        let (delegate, mut planner) = (self.stage.fleet.member(&job.route.host), job.planner.clone());
        delegate.is_visited.fetch_or(job.is_delegated, Ordering::Relaxed);
        let mut guest = None;
        for _ in 0..MAX_ROUNDS {
            let (plan, mut effects) = self.plan(job, &planner).await?;
            effects
                .warnings
                .drain(..)
                .for_each(|warning| self.stage.fleet.tell(Event::Warning(Error::new(warning).within(&self.host))));
            for expiry in effects.expiries.drain(..) {
                self.stage.fleet.tell(Event::Certificate { host: job.route.host.clone(), expiry });
            }
            let diffs = std::mem::take(&mut effects.diffs);
            let reach_unknown = effects.reach_unknown || matches!(plan, Plan::Run(..) | Plan::Poll(..) | Plan::Wait(_));
            // Many hosts may edit one file on their delegate, so each plans again once it has the delegate to itself.
            if job.is_delegated && !reach_unknown && !job.mode.check && effects.has_writes() && guest.is_none() {
                guest = Some(delegate.guest.lock().await);
                self.station = None;
                continue;
            }
            let may_wait = job.mode.check || !(reach_unknown || job.is_delegated || job.time_limit.is_some());
            let mut waiting = None;
            if matches!(plan, Plan::Done(_)) && may_wait {
                waiting = Some(effects).filter(Effects::has_writes);
                waiting.iter().for_each(|_| self.record_debts(job));
            } else if job.mode.check && !matches!(plan, Plan::Wait(_)) {
                return Err(Interruption::Stop(Stop::Unknown("check mode does not run commands".into())));
            } else if !self.write_now(job, item, &effects, reach_unknown).await? {
                continue;
            }
            item.diffs.extend(diffs);
            planner = match plan {
                Plan::Then(next) => next,
                Plan::Run(script, next) => next(self.station(&job.route).run(script).await?),
                Plan::Poll(poll, next) => {
                    self.station = None;
                    next(poll.carry_out(&self.stage.fleet.pool, &job.route).await?)
                }
                Plan::Wait(wait) => {
                    let (pausing, all_is_shown) = tokio::sync::oneshot::channel();
                    self.stage.fleet.tell(Event::Pausing(pausing));
                    _ = all_is_shown.await;
                    self.station = None;
                    self.stage
                        .fleet
                        .unless_interrupted(tokio::task::spawn_blocking(wait))
                        .await?
                        .map_err(|error| Error::new(error.to_string()))?
                        .into()
                }
                Plan::Done(outcome) => {
                    item.outcome = crate::host::Outcome { changed: outcome.changed || item.outcome.changed, ..outcome };
                    return Ok(waiting);
                }
            };
        }
        Err(Interruption::Stop(Stop::Need))
    }

    /// Sends what is queued and then these effects. Returns false if they must be planned again.
    async fn write_now(
        &mut self,
        job: &Job,
        item: &mut Item,
        effects: &Effects,
        in_step: bool,
    ) -> Result<bool, Interruption> {
        if in_step {
            self.fall_in_step().await?
        } else {
            self.flush().await?
        }
        self.stop_if_interrupted()?;
        self.record_debts(job);
        let is_public = self.queue.records.last().is_some_and(|record| !record.no_log);
        let listener = self.stage.fleet.listener(&self.host, is_public);
        let station = self.station(&job.route);
        station.listener = listener;
        match station.write(&[effects], job.mode).await?.pop() {
            Some(Fate::Stale(_)) if item.attempts < MAX_ATTEMPTS => {
                item.attempts += 1;
                return Ok(false);
            }
            Some(Fate::Stale(error) | Fate::Failed(error)) => return Err(error.into()),
            _ => item.outcome.changed |= effects.has_writes(),
        }
        Ok(true)
    }

    async fn plan(&mut self, job: &Job, planner: &Planner) -> Result<(Plan, Effects), Interruption> {
        self.station(&job.route).catch_up();
        for _ in 0..MAX_ROUNDS {
            match self.station(&job.route).plan(job.mode, |host| planner(host)) {
                Ok(planned) => return Ok(planned),
                Err(Stop::Need) => {
                    self.look_ahead(job);
                    self.collect_debts();
                    self.station(&job.route).read().await?;
                }
                Err(Stop::Flush) => self.flush().await?,
                Err(Stop::Ask(site, inquiry)) => {
                    let answer = self.ask(job, &site, &inquiry).await?.map_err(Interruption::Stop)?;
                    self.station(&job.route).model.learn_answer(site, inquiry, answer);
                }
                Err(stop) => return Err(Interruption::Stop(stop)),
            }
        }
        Err(Interruption::Stop(Stop::Need))
    }

    async fn ask(&mut self, job: &Job, site: &Site, inquiry: &Inquiry) -> Flow<Planned<crate::host::AnyState>> {
        let route = match self.resolve(|walker| walker.route_to(site)).await? {
            Ok(route) => route,
            Err(error) => return Ok(Err(error.into())),
        };
        let position = self.arrive().await?;
        self.stage.pace.wait_for(&route.host, &position).await;
        Ok(self.stage.fleet.visit(&route, inquiry, job.mode).await)
    }

    /// On the controller no one becomes anyone.
    fn route_to(&self, site: &Site) -> Result<Route> {
        let (stage, inventory) = (&self.stage, self.stage.fleet.inventory());
        match (site, self.queue.records.last()) {
            (Site::Host(name), Some(record)) if inventory.host_id(name).is_some() => {
                self.view.route_to(name, &record.task, &self.view.scope(&record.task))
            }
            (Site::Host(name), _) => {
                Err(Error::new(format!("the inventory has no host '{name}'")).nearest(name, inventory.hosts.keys()))
            }
            (Site::Controller, _) => Ok(Route {
                host: stage.standing("localhost")?.name,
                target: Target::Local(stage.play.folder.clone()),
                escalation: None,
            }),
        }
    }
}
