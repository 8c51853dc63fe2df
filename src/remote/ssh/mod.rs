//! Logging in, by the settings that the user's own `ssh` would use: with russh, or through that `ssh` where russh falls short.

mod agent;
mod authentication;
mod config;
mod handshake;
mod jump;
mod keys;
pub mod known_hosts;
mod resolver;
mod session;
mod socket;
mod tokens;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;

use crate::bail;
use crate::error::{Error, Result};
use crate::secret::Secret;
use config::{Config, Proxy};
use handshake::Setback;
use keys::Keys;
use known_hosts::KnownHosts;
use resolver::Resolver;
pub use session::Session;

/// sshd starts to drop logins at random once ten are under way.
const HANDSHAKES_PER_SERVER: usize = 6;
const RETRIES_WHEN_DROPPED: u64 = 3;
const MAX_JUMPS: usize = 8;

/// What the inventory says about reaching a host. The rest comes from the SSH configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SshTarget {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub key_file: Option<String>,
    pub password: Option<Secret>,
    /// Further arguments for `ssh`.
    pub arguments: Vec<String>,
    /// Go through the system's `ssh` in any case.
    pub uses_system_ssh: bool,
}

impl SshTarget {
    /// The arguments with which `ssh` reaches this host.
    fn command_line(&self) -> Vec<String> {
        let options =
            [("-p", self.port.map(|port| port.to_string())), ("-l", self.user.clone()), ("-i", self.key_file.clone())];
        let options = options.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
        options.chain(self.arguments.iter().cloned()).chain(["--".into(), self.address.clone()]).collect()
    }
}

type Bastion = Arc<tokio::sync::Mutex<Option<Result<Arc<Session>>>>>;

/// What all logins of a run share.
#[derive(Default)]
pub struct SshClient {
    resolver: Resolver,
    keys: Keys,
    known_hosts: KnownHosts,
    bastions: Mutex<HashMap<SshTarget, Bastion>>,
    handshakes: Mutex<HashMap<String, Arc<Semaphore>>>,
}

trait Wire: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Wire for T {}

/// How an attempt with russh ends, if not in an error.
type Attempt = Result<Session, Setback>;

impl SshClient {
    pub async fn log_in(&self, target: &SshTarget) -> Result<Session> {
        self.log_in_behind(target, 0).await
    }

    fn log_in_behind<'a>(&'a self, target: &'a SshTarget, jumps: usize) -> BoxFuture<'a, Result<Session>> {
        Box::pin(async move {
            let config = self.resolver.resolve(target).await?;
            let log_in = async {
                if let Some(reason) = target.uses_system_ssh.then_some("push_system_ssh").or(config.for_system_ssh) {
                    return Session::through_system_ssh(target, &config, reason);
                }
                let mut attempt = self.persist(target, &config, jumps).await?;
                // The question is put with no connection open, since a person may take longer than sshd waits.
                if let Err(Setback::UnknownKey(key)) = &attempt {
                    self.known_hosts.confirm(&config, key).await?;
                    attempt = self.persist(target, &config, jumps).await?;
                }
                match attempt {
                    Ok(session) => Ok(session),
                    Err(Setback::NeedsSystemSsh(reason)) => Session::through_system_ssh(target, &config, reason),
                    Err(Setback::Dropped(error)) => Err(error),
                    Err(Setback::UnknownKey(_)) => bail!("the host's key changes from one connection to the next"),
                }
            };
            log_in.await.map_err(|error| {
                error.within(format_args!("cannot log in to {}@{}:{}", config.user, config.address, config.port))
            })
        })
    }

    /// A login that was refused is never tried again, but one that never began is.
    async fn persist(&self, target: &SshTarget, config: &Config, jumps: usize) -> Result<Attempt> {
        for round in 1..=RETRIES_WHEN_DROPPED {
            match self.attempt(target, config, jumps).await? {
                Err(Setback::Dropped(_)) => {
                    let [jitter] = crate::secret::random_bytes();
                    tokio::time::sleep(Duration::from_millis(round * (50 + u64::from(jitter)))).await;
                }
                other => return Ok(other),
            }
        }
        self.attempt(target, config, jumps).await
    }

    async fn attempt(&self, target: &SshTarget, config: &Config, jumps: usize) -> Result<Attempt> {
        let bastion = match &config.proxy {
            Some(Proxy::Jump(hop)) => Some(self.bastion(hop, jumps).await?),
            _ => None,
        };
        let server = if let Some(Proxy::Command { pattern, .. }) = &config.proxy {
            pattern.clone()
        } else {
            format!("{}:{}", config.address, config.port)
        };
        let turns = self
            .handshakes
            .lock()
            .entry(server)
            .or_insert_with(|| Arc::new(Semaphore::new(HANDSHAKES_PER_SERVER)))
            .clone();
        let _turn = turns.acquire().await;

        let mut connection = match handshake::connect(config, bastion.as_deref(), &self.known_hosts).await? {
            Ok(connection) => connection,
            Err(setback) => return Ok(Err(setback)),
        };
        Ok(match authentication::log_in(&mut connection, target, config, &self.keys).await? {
            true => Ok(Session::native(connection.handle, config)),
            false => Err(Setback::NeedsSystemSsh("Kerberos or a token")),
        })
    }

    /// The one connection to a bastion that all hosts behind it share.
    async fn bastion(&self, hop: &SshTarget, jumps: usize) -> Result<Arc<Session>> {
        let slot = self.bastions.lock().entry(hop.clone()).or_default().clone();
        if jumps >= MAX_JUMPS {
            bail!("the jump hosts form a circle, or are more than {MAX_JUMPS}");
        }
        if matches!(self.resolver.resolve(hop).await?.proxy, Some(Proxy::Jump(next)) if (&next.address, next.port) == (&hop.address, hop.port))
        {
            bail!("the jump host {} is set to be reached through itself", hop.address);
        }
        let mut slot = within(Duration::from_secs(300), async { Ok(slot.lock().await) }).await?;
        match slot.as_ref().filter(|known| !known.as_ref().is_ok_and(|session| session.is_closed())) {
            Some(known) => known.clone(),
            None => slot.insert(self.log_in_behind(hop, jumps + 1).await.map(Arc::new)).clone(),
        }
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.map_err(|_| format!("no answer in {} seconds", limit.as_secs()))?
}

impl From<russh::Error> for Error {
    fn from(error: russh::Error) -> Error {
        Error::new(format!("SSH: {error}"))
    }
}
