//! Drives a planner: feeds it reads and answers until it has a plan, then queues the plan or carries it out.

use futures_util::future::BoxFuture;

use super::event::Event;
use super::fleet::{Flow, Halt};
use super::job::Job;
use super::record::{Item, PassedOver};
use super::route::route;
use super::station::Station;
use super::walker::Walker;
use crate::error::{Error, Result};
use crate::host::{Effects, Fate, Inquiry, Plan, Planned, Planner, Site, Stop};
use crate::remote::{Failure, Route, Target};
use crate::template::Vars;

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
                match self.carry_out(&job, &mut item).await {
                    Ok(effects) => queued = effects.map(|effects| (effects, job.mode)),
                    Err(Interruption::Halt(halt)) => return Err(halt),
                    Err(Interruption::Lost(failure)) => item.lose(failure),
                    Err(Interruption::Stop(Stop::Failed(error) | Stop::Missing(error))) => item.fail(error),
                    Err(Interruption::Stop(Stop::Unknown(reason))) => {
                        self.station(&job.route).become_uncertain();
                        item.passed_over = Some(PassedOver::Unknown(reason));
                    }
                    Err(Interruption::Stop(_)) => {
                        item.fail(Error::new("internal error: the planner never came to a plan"))
                    }
                }
                self.station(&job.route).model.forget_answers();
            }
            self.set_variables(&Vars::from(std::mem::take(&mut item.outcome.variables)));
            self.queue.add(item, queued);
            Ok(())
        })
    }

    pub fn set_variables(&mut self, variables: &Vars) {
        self.learned.extend(variables);
        self.queue.records.last_mut().iter_mut().for_each(|record| record.variables.0.extend(variables.0.clone()));
    }

    /// What is read as one user says nothing about another, so each route starts with an empty cache.
    pub fn station(&mut self, route: &Route) -> &mut Station {
        self.station.take_if(|station| station.route != *route);
        self.station.get_or_insert_with(|| Station::new(&self.stage.fleet, route))
    }

    /// Returns the writes that can wait in the queue.
    async fn carry_out(&mut self, job: &Job, item: &mut Item) -> Result<Option<Effects>, Interruption> {
        if self.station.as_ref().is_some_and(|station| station.route != job.route) || !self.queue.takes(job.mode) {
            self.flush().await?;
        }
        let mut planner = job.planner.clone();
        for _ in 0..MAX_ROUNDS {
            let (plan, mut effects) = self.plan(job, &planner).await?;
            effects
                .warnings
                .drain(..)
                .for_each(|warning| self.stage.fleet.tell(Event::Warning(Error::new(warning).within(&self.host.name))));
            let diffs = std::mem::take(&mut effects.diffs);
            let reach_unknown = effects.reach_unknown || matches!(plan, Plan::Run(..));
            let mut waiting = None;
            if matches!(plan, Plan::Done(_)) && (job.mode.check || !reach_unknown) {
                waiting = Some(effects).filter(Effects::has_writes);
            } else if job.mode.check {
                return Err(Interruption::Stop(Stop::Unknown("check mode does not run commands".into())));
            } else if !self.write_now(job, item, &effects, reach_unknown).await? {
                continue;
            }
            item.diffs.extend(diffs);
            planner = match plan {
                Plan::Then(next) => next,
                Plan::Run(script, next) => next(self.station(&job.route).run(script).await?),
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
        let station = self.station(&job.route);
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
        self.pace.wait_for(&route.host, &position).await;
        Ok(self.stage.fleet.visit(&route, inquiry, job.mode).await)
    }

    /// Another host is reached by its own variables and the task's keywords. On the controller no one becomes anyone.
    fn route_to(&self, site: &Site) -> Result<Route> {
        let (stage, inventory) = (&self.stage, self.stage.fleet.inventory());
        let name = match site {
            Site::Host(name) if inventory.host_id(name).is_some() => name,
            Site::Host(name) => {
                return Err(
                    Error::new(format!("the inventory has no host '{name}'")).nearest(name, inventory.hosts.keys())
                );
            }
            Site::Controller => {
                return Ok(Route {
                    host: stage.standing("localhost")?.name,
                    target: Target::Local(stage.play.folder.clone()),
                    escalation: None,
                });
            }
        };
        let keywords = self.queue.records.last().map_or(&stage.play.keywords, |record| &record.task.keywords);
        let other = stage.standing(name)?;
        let variables = stage.scope(&other, &stage.fleet.member(&other.name).learned.lock(), keywords, false);
        route(&other.name, &variables, &self.scope(keywords), keywords, &stage.play.folder)
    }
}
