//! A model tied to the link that feeds it: where plans meet I/O.

use std::sync::Arc;

use super::fleet::{Fleet, Member};
use crate::host::{Batch, Effects, Fate, Host, Mode, Model, Planned, Predictions, Reading};
use crate::remote::{Failure, Link, Listener, Operation, Output, Reply, Route, Script};

/// Larger replies are parsed on rayon's threads, so that other hosts' I/O goes on.
const MAX_INLINE_PARSE: usize = 256 << 10;

pub struct Station {
    pub route: Route,
    pub model: Model,
    /// Records of owed handlers, which go out ahead of the next writes.
    pub notes: Vec<Script>,
    pub note_failed: bool,
    pub listener: Listener,
    link: Arc<Link>,
    member: Arc<Member>,
    /// What the queued writes will do.
    queued: Predictions,
    /// The link's count of writes, as far as the cache accounts for them.
    writes_seen: u64,
}

impl Station {
    pub fn new(fleet: &Fleet, route: &Route) -> Station {
        let (link, member) = (fleet.pool.link(route), fleet.member(&route.host));
        let writes_seen = link.writes();
        Station {
            route: route.clone(),
            model: Model::default(),
            notes: Vec::new(),
            note_failed: false,
            listener: fleet.listener(&route.host, false),
            link,
            member,
            queued: Predictions::default(),
            writes_seen,
        }
    }

    /// Drops the cache if someone else has written to the host.
    pub fn catch_up(&mut self) {
        if std::mem::replace(&mut self.writes_seen, self.link.writes()) != self.writes_seen {
            self.model.forget_all();
        }
    }

    pub fn predictions(&self, mode: Mode) -> Predictions {
        if mode.check { self.member.imagined.lock().clone() } else { self.queued.clone() }
    }

    pub fn plan<T>(&mut self, mode: Mode, plan: impl FnOnce(&mut Host<'_>) -> Planned<T>) -> Planned<(T, Effects)> {
        match mode.check {
            true => self.model.plan(&mut self.member.imagined.lock(), mode, plan),
            false => self.model.plan(&mut self.queued, mode, plan),
        }
    }

    /// Check mode has passed over a task that might change anything.
    pub fn become_uncertain(&self) {
        self.member.imagined.lock().uncertain = true;
    }

    /// Reads all that is wanted, in one request.
    pub async fn read(&mut self) -> Result<(), Failure> {
        let reading = self.model.take_wanted();
        let replies = self.exchange(reading.operations().collect()).await?;
        self.model.learn(parse(reading, replies).await);
        Ok(())
    }

    /// Sends the plans and reads what they should have changed, in one request. Check mode only works out the net result.
    pub async fn write(&mut self, plans: &[&Effects], mode: Mode) -> Result<Vec<Fate>, Failure> {
        let batch = Batch::new(plans);
        self.queued = Predictions::default();
        let writes = batch.writes().len();
        if mode.check || writes == 0 {
            return Ok(batch.judge(&[], &Vec::new()));
        }
        let reading = batch.confirmation();
        let mut replies = self.exchange(batch.writes().chain(reading.operations()).collect()).await?;
        let findings = parse(reading, replies.split_off(writes.min(replies.len()))).await;
        let fates = batch.judge(&replies, &findings);
        match plans.iter().any(|plan| plan.reach_unknown) {
            true => self.model.forget_all(),
            false => self.model.forget_changeable(),
        }
        self.model.learn(findings);
        Ok(fates)
    }

    pub async fn run(&mut self, script: Script) -> Result<Output, Failure> {
        self.model.forget_all();
        let reply = self.exchange(vec![Operation::Run(script)]).await?.pop();
        reply.unwrap_or(Reply::Skipped).output().map_err(Failure::Refused)
    }

    pub async fn exchange(&mut self, mut operations: Vec<Operation>) -> Result<Vec<Reply>, Failure> {
        let writes = operations.iter().any(Operation::writes);
        let notes = if writes { std::mem::take(&mut self.notes) } else { Vec::new() };
        let note_count = notes.len();
        operations.splice(0..0, notes.into_iter().map(Operation::Write));
        self.writes_seen += u64::from(writes);
        let mut replies = self.link.exchange(&self.route.escalation, &operations, &self.listener).await?;
        self.note_failed |=
            replies.drain(..note_count).any(|reply| reply.output().is_ok_and(|output| !output.stdout.is_empty()));
        Ok(replies)
    }
}

async fn parse(reading: Reading, replies: Vec<Reply>) -> crate::host::Findings {
    if replies.iter().map(Reply::size).sum::<usize>() <= MAX_INLINE_PARSE {
        return reading.parse(replies);
    }
    let (done, parsed) = tokio::sync::oneshot::channel();
    rayon::spawn(move || _ = done.send(reading.parse(replies)));
    parsed.await.unwrap_or_default()
}
