//! Starting a link's shells: logging in, becoming the user, and keeping them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::escalation::{Refusal, SH};
use super::process::Process;
use super::shell::{Listener, Shell};
use super::ssh::Session;
use super::{Become, Failure, Link, Operation, Reply, SshTarget, Target};
use crate::error::Error;
use crate::timing::Stopwatch;

/// What stands for the connection timeout where there is no connection.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Busy and idle shells each stay at this, since sshd allows ten channels on one connection.
pub(super) const MAX_SSH_SHELLS: usize = 4;

impl Link {
    /// One request. If the connection is lost and nothing can have been written, it is sent again over a new login.
    pub(super) async fn in_shell(
        &self,
        escalation: &Option<Become>,
        operations: &[Operation],
        listener: &Listener,
    ) -> Result<Vec<Reply>, Failure> {
        let mut may_retry = !operations.iter().any(Operation::writes);
        loop {
            let reused = self.idle.lock().extract_if(.., |(user, _)| user == escalation).next();
            let mut shell = match reused {
                Some((_, shell)) => shell,
                None => self.new_shell(escalation).await?,
            };
            self.requests.fetch_add(1, Ordering::Relaxed);
            let _stopwatch = Stopwatch::phase(match operations {
                _ if !shell.has_started() => "starting a shell, with its first request",
                [Operation::Run(_)] => "running commands",
                _ if operations.iter().any(Operation::writes) => "writing, and reading again",
                _ => "reading",
            });
            match shell.exchange(operations, listener).await {
                Ok(replies) => {
                    let mut idle = self.idle.lock();
                    idle.insert(0, (escalation.clone(), shell));
                    idle.truncate(if self.needs_terminal.load(Ordering::Relaxed) { 1 } else { MAX_SSH_SHELLS });
                    return Ok(replies);
                }
                Err(Refusal::NeedsTerminal) if !self.needs_terminal.swap(true, Ordering::Relaxed) => {}
                Err(Refusal::Final(Failure::Unreachable(_)))
                    if shell.has_started() && std::mem::take(&mut may_retry) =>
                {
                    self.close().await
                }
                Err(Refusal::Final(lost @ Failure::Unreachable(_))) => {
                    self.close().await;
                    return Err(lost);
                }
                Err(refusal) => return Err(refusal.into_failure()),
            }
        }
    }

    /// The controller is shared by all its user's runs, so it is locked only for those who become someone.
    async fn new_shell(&self, escalation: &Option<Become>) -> Result<Shell, Failure> {
        let process = self.start_sh(escalation).await?;
        let session = self.log_in().await?;
        let claim = self.claim.clone().filter(|_| session.is_some() || escalation.is_some());
        Ok(Shell::new(process, claim, session.map_or(LOCAL_TIMEOUT, |session| session.timeout)))
    }

    /// None for the controller.
    async fn log_in(&self) -> Result<Option<Arc<Session>>, Failure> {
        let Target::Ssh(target) = &self.target else { return Ok(None) };
        let mut slot = self.session.lock().await;
        let session = match slot.as_ref().filter(|known| !known.as_ref().is_ok_and(|session| session.is_closed())) {
            Some(known) => known.clone(),
            None => {
                let _stopwatch = Stopwatch::phase("logging in");
                slot.insert(self.ssh.log_in(target).await.map(Arc::new)).clone()
            }
        };
        session.map(Some).map_err(Failure::Unreachable)
    }

    /// A hardened sshd has a low `MaxSessions`. A login that is full gets a successor, and lasts as long as its shells.
    async fn start_over_ssh(
        &self,
        session: &Session,
        target: &SshTarget,
        command: &str,
        on_terminal: bool,
    ) -> Result<Process, Error> {
        if let Some(process) = session.start(command, on_terminal).await? {
            return Ok(process);
        }
        let successor = self.ssh.log_in(target).await?;
        let process = successor.start(command, on_terminal).await?;
        *self.session.lock().await = Some(Ok(Arc::new(successor)));
        process.ok_or_else(|| Error::new("sshd accepts the login, but runs no command").hint("is its MaxSessions 0?"))
    }

    /// A bare `sh` of the right user.
    pub(super) async fn start_sh(&self, escalation: &Option<Become>) -> Result<Process, Failure> {
        let session = self.log_in().await?;
        let start = async |words: &[String], on_terminal: bool| match (&session, &self.target) {
            (Some(session), Target::Ssh(target)) => {
                self.start_over_ssh(session, target, &words.join(" "), on_terminal).await.map_err(Failure::Unreachable)
            }
            (_, Target::Local(folder)) if !on_terminal => Process::local(words, folder)
                .map_err(|error| Failure::Refused(Error::new(format!("cannot run {}: {error}", words[0])))),
            _ => Err(Refusal::NeedsTerminal.into_failure()),
        };
        let plain = [SH.to_owned()];
        let Some(user) = escalation else { return start(&plain, false).await };
        // Dialogues go one at a time, so that a wrong password is tried only once.
        let mut refusals = self.refusals.lock().await;
        let deadline = session.as_ref().map_or(LOCAL_TIMEOUT, |session| session.timeout) * 3;
        loop {
            let on_terminal = user.needs_terminal() || self.needs_terminal.load(Ordering::Relaxed);
            let entered = match user.direct_command() {
                _ if let Some(known) = refusals.get(user) => return Err(Failure::Refused(known.clone())),
                _ if on_terminal => {
                    user.enter_on_terminal(start(&plain, false).await?, start(&plain, true).await?, deadline).await
                }
                Some(words) => return start(&words, false).await,
                None => user.enter(start(&plain, false).await?, deadline).await,
            };
            match entered {
                Ok(process) => return Ok(process),
                Err(Refusal::NeedsTerminal) if !on_terminal => self.needs_terminal.store(true, Ordering::Relaxed),
                Err(Refusal::Final(Failure::Refused(error))) => _ = refusals.insert(user.clone(), error),
                Err(refusal) => return Err(refusal.into_failure()),
            }
        }
    }

    pub(super) fn heartbeat(&self) {
        self.idle.lock().iter_mut().for_each(|(_, shell)| shell.heartbeat());
    }
}
