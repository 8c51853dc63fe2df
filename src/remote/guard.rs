//! A write that may cut off logins: the host undoes it by itself unless a new login confirms it in time.
//!
//! Timer and login race for one `mkdir`, so exactly one of them decides. The timer outlives the session and push.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::process::random_marker;
use super::{Become, Failure, Link, Listener, Operation, Output, Reply, Script};
use crate::error::Error;
use crate::sh;

/// The pause between two attempts to log in.
const PAUSE: Duration = Duration::from_secs(2);

/// How long after its timer a host may take to let us in again.
const GRACE: Duration = Duration::from_secs(60);

pub struct Guarded {
    /// Runs first. `apply` and `undo` see its variables and functions.
    pub prepare: Script,
    /// If it fails, it must have left the host as it was.
    pub apply: Script,
    pub undo: Script,
    /// Succeeds if the host is as it was before.
    pub verify: Script,
    pub seconds: u64,
    /// The error's last words, after a rollback.
    pub advice: &'static str,
}

impl Guarded {
    pub(super) fn unguarded(&self) -> Script {
        sh!("{}\n{}", self.prepare, self.apply)
    }

    /// The time starts once `apply` has ended, or after ten minutes if it was killed.
    fn armed(&self, folder: &str) -> Script {
        sh!(
            r#"{}
            _guard={}; mkdir -m 700 "$_guard"
            (
              set +e; trap '' HUP INT PIPE
              _left=600; while [ ! -e "$_guard/ended" ] && [ $((_left -= 1)) -gt 0 ]; do sleep 1; done
              _left={}; while [ ! -d "$_guard/verdict" ] && [ $((_left -= 1)) -ge 0 ]; do sleep 1; done
              if mkdir "$_guard/verdict"; then ({}
              ); : >"$_guard/undone"; sleep 120; else sleep 10; fi
              rm -rf "$_guard"
            ) </dev/null >/dev/null 2>&1 &
            trap '[ $? = 0 ] || mkdir "$_guard/verdict" "$_guard/failed"; : >"$_guard/ended"' EXIT
            {}"#,
            self.prepare,
            folder,
            self.seconds,
            self.undo,
            self.apply
        )
    }

    /// Keeps the change if the timer has not fired, and otherwise reports on the rollback.
    fn settle(&self, folder: &str) -> Script {
        let failure = format!("no new login succeeded within {} seconds of this change", self.seconds);
        sh!(
            r#"_guard={}
            if mkdir "$_guard/verdict" 2>/dev/null; then exit 0; fi
            if [ -d "$_guard/failed" ]; then echo 'the host refused the change, and the session was lost' >&2; exit 1; fi
            _left=120; while [ -d "$_guard" ] && [ ! -e "$_guard/undone" ] && [ $((_left -= 1)) -gt 0 ]; do sleep 1; done
            if {}; then echo {}; else echo {}; fi >&2; exit 1"#,
            folder,
            self.verify,
            format!("{failure}, so the host rolled it back to prevent a lockout; {}", self.advice),
            format!("{failure}; the host rolled it back, but is not exactly as it was before, so look at it"),
        )
    }

    pub(super) async fn carry_out(&self, link: &Link, escalation: &Option<Become>) -> Result<Reply, Failure> {
        let folder = format!("/tmp/.push-guard.{}", random_marker());
        let armed = [Operation::Write(self.armed(&folder))];
        // The change may silence the session that makes it, so its end is also watched for from outside.
        let watch = async {
            sleep(PAUSE * 2).await;
            let ended = sh!("[ -e {}/ended ]", folder);
            self.wait_until(link, escalation, ended).await
        };
        let quiet = Listener::default();
        let answered = tokio::select! {
            replies = link.in_shell(escalation, &armed, &quiet) => match replies.map(|mut replies| replies.pop()) {
                Ok(Some(reply)) if reply.write_failure().is_some() => return Ok(reply),
                Err(Failure::Refused(error)) => return Err(Failure::Refused(error)),
                replies => replies.is_ok(),
            },
            watched = watch => watched.map(|()| false)?,
        };
        if !answered {
            // A login that is made before the change has ended proves nothing.
            let over = sh!("[ ! -d {} ] || [ -e {}/ended ]", folder, folder);
            self.wait_until(link, escalation, over).await?;
        }
        let verdict = self.over_new_login(link, escalation, &self.settle(&folder)).await?;
        if !answered || verdict.status != 0 {
            _ = timeout(PAUSE, link.close()).await;
        }
        Ok(Reply::Shell(verdict))
    }

    async fn wait_until(&self, link: &Link, user: &Option<Become>, test: Script) -> Result<(), Failure> {
        while self.over_new_login(link, user, &test).await?.status != 0 {
            sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Keeps trying until well after the timer has fired.
    async fn over_new_login(&self, link: &Link, user: &Option<Become>, script: &Script) -> Result<Output, Failure> {
        let allowed = Duration::from_secs(self.seconds);
        let give_up = Instant::now() + allowed + GRACE;
        let operations = [Operation::Write(script.clone())];
        loop {
            let fresh = link.another();
            let attempt = timeout(allowed + GRACE, fresh.in_shell(user, &operations, &Listener::default())).await;
            _ = timeout(PAUSE, fresh.close()).await;
            let cause = match attempt.map(|replies| replies.map(|mut replies| replies.pop())) {
                Ok(Ok(Some(Reply::Shell(output)))) => return Ok(output),
                Ok(Err(Failure::Unreachable(error) | Failure::Refused(error))) => error,
                _ => Error::new("no answer"),
            };
            if Instant::now() > give_up {
                return Err(Failure::Unreachable(
                    cause.within("no login since a change that the host was to roll back"),
                ));
            }
            sleep(PAUSE).await;
        }
    }
}
