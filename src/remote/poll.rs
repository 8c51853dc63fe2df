//! A script that is run again and again: until a lock is free, a port is open, or a host is back.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{Failure, Link, Operation, Output, Pool, Reply, Route, Script, Target};
use crate::error::{Error, Result};

/// How long a logout may take, since the host may be gone.
const LOGOUT_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Channel {
    /// The login that is open. Losing it makes the host unreachable.
    Kept,
    /// A new login for each attempt, which gets this long. Later tasks log in again too.
    NewLogin(Duration),
    /// The same, for a script that takes the host down, and so must never run on the controller.
    Farewell(Duration),
}

/// From an attempt's result and the time since the first one began, the pause before the next, if there is to be one.
type Again = Box<dyn FnMut(&Result<Output>, Duration) -> Option<Duration> + Send + Sync>;

pub struct Poll {
    pub script: Script,
    pub channel: Channel,
    /// The pause before the first attempt.
    pub delay: Duration,
    pub again: Again,
}

impl Poll {
    /// The result of the last attempt.
    pub async fn carry_out(mut self, pool: &Pool, route: &Route) -> Result<Result<Output>, Failure> {
        if matches!((self.channel, &route.target), (Channel::Farewell(_), Target::Local(_))) {
            return Err(Failure::Refused(Error::new("with a local connection this would take down the controller")));
        }
        let link = pool.link(route);
        if !matches!(self.channel, Channel::Kept) {
            link.start_over().await;
        }
        sleep(self.delay).await;
        let start = Instant::now();
        loop {
            let result = match self.channel {
                Channel::Kept => Ok(run(&link, route, &self.script).await?),
                Channel::NewLogin(limit) | Channel::Farewell(limit) => {
                    over_new_login(&link, route, &self.script, limit).await
                }
            };
            match (self.again)(&result, start.elapsed()) {
                Some(pause) => sleep(pause).await,
                None => return Ok(result),
            }
        }
    }
}

async fn run(link: &Link, route: &Route, script: &Script) -> Result<Output, Failure> {
    let reply = link.exchange(&route.escalation, &[Operation::Run(script.clone())], &Default::default()).await?.pop();
    reply.unwrap_or(Reply::Skipped).output().map_err(Failure::Refused)
}

async fn over_new_login(link: &Link, route: &Route, script: &Script, limit: Duration) -> Result<Output> {
    let fresh = link.another();
    let attempt = timeout(limit, run(&fresh, route, script)).await;
    _ = timeout(LOGOUT_LIMIT, fresh.close()).await;
    let attempt = attempt.map_err(|_| format!("no answer within {} seconds", limit.as_secs()))?;
    attempt.map_err(|(Failure::Unreachable(error) | Failure::Refused(error))| error)
}
