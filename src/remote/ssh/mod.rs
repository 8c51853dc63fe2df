//! Logging in, by the settings that the user's own `ssh` would use: with russh, or through that `ssh` where russh falls short.

mod authentication;
mod config;
mod keys;
pub mod known_hosts;
mod resolver;
mod session;
mod socket;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use russh::client;
use russh::keys::{PublicKey, PublicKeyOrCertificate};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;

use crate::bail;
use crate::error::{Error, Result};
use crate::secret::Secret;
use config::{Config, Proxy};
use keys::Keys;
use known_hosts::{KnownHosts, Trust, Verdict};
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
enum Attempt {
    LoggedIn(Session),
    UnknownKey(PublicKey),
    /// The server wants an algorithm or a method that only the system's `ssh` has.
    NeedsSystemSsh,
    /// The server hung up before it showed its key, as a busy one does.
    Dropped(Error),
}

impl SshClient {
    pub async fn log_in(&self, target: &SshTarget) -> Result<Session> {
        self.log_in_behind(target, 0).await
    }

    fn log_in_behind<'a>(&'a self, target: &'a SshTarget, jumps: usize) -> BoxFuture<'a, Result<Session>> {
        Box::pin(async move {
            let config = self.resolver.resolve(target).await?;
            let log_in = async {
                if target.uses_system_ssh || config.needs_system_ssh {
                    return Session::through_system_ssh(target, &config);
                }
                let mut attempt = self.persist(target, &config, jumps).await?;
                // The question is put with no connection open, since a person may take longer than sshd waits.
                if let Attempt::UnknownKey(key) = &attempt {
                    self.known_hosts.confirm(&config, key).await?;
                    attempt = self.persist(target, &config, jumps).await?;
                }
                match attempt {
                    Attempt::LoggedIn(session) => Ok(session),
                    Attempt::NeedsSystemSsh => Session::through_system_ssh(target, &config),
                    Attempt::Dropped(error) => Err(error),
                    Attempt::UnknownKey(_) => bail!("the host's key changes from one connection to the next"),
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
                Attempt::Dropped(_) => {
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

        let trust = self.known_hosts.trust(config)?;
        let Some(settings) = config.client_settings(&trust) else { return Ok(Attempt::NeedsSystemSsh) };
        let (wire, proxy_said) = within(config.connect_timeout, socket::open(config, bastion.as_deref())).await?;
        let verdict = Arc::new(Mutex::new(None));
        let handshake =
            client::connect_stream(Arc::new(settings), wire, HostKeyCheck { trust, verdict: verdict.clone() });
        let handshake = within(config.connect_timeout * 3, async { Ok(handshake.await) }).await?;
        let verdict = verdict.lock().take();
        let (mut handle, is_impostor) = match (handshake, verdict) {
            (_, Some(Verdict::Unknown(key))) => return Ok(Attempt::UnknownKey(key)),
            (_, Some(Verdict::Refused(error))) => return Err(error),
            (Err(russh::Error::NoCommonAlgo { .. }), _) => return Ok(Attempt::NeedsSystemSsh),
            (Err(error), _) => {
                return Ok(Attempt::Dropped(proxy_said.complaint().await.unwrap_or_else(|| error.into())));
            }
            (Ok(handle), Some(Verdict::New(key))) => (self.known_hosts.record(config, &key).map(|()| handle)?, false),
            (Ok(handle), verdict) => (handle, matches!(verdict, Some(Verdict::ChangedButTolerated))),
        };
        // Like ssh, give no password to a host that may be an impostor.
        let password = target.password.as_ref().filter(|_| !is_impostor);
        match authentication::log_in(&mut handle, config, &self.keys, password, target.key_file.is_some()).await? {
            true => Ok(Attempt::LoggedIn(Session::native(handle, config))),
            false => Ok(Attempt::NeedsSystemSsh),
        }
    }

    /// The one connection to a bastion that all hosts behind it share.
    async fn bastion(&self, hop: &SshTarget, jumps: usize) -> Result<Arc<Session>> {
        let slot = self.bastions.lock().entry(hop.clone()).or_default().clone();
        if jumps >= MAX_JUMPS {
            bail!("the jump hosts form a circle, or are more than {MAX_JUMPS}");
        }
        if matches!(self.resolver.resolve(hop).await?.proxy, Some(Proxy::Jump(next)) if next.address == hop.address) {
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

pub struct HostKeyCheck {
    trust: Trust,
    verdict: Arc<Mutex<Option<Verdict>>>,
}

impl client::Handler for HostKeyCheck {
    type Error = russh::Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        let verdict = self.trust.judge(presented);
        let goes_on = !matches!(verdict, Verdict::Unknown(_) | Verdict::Refused(_));
        *self.verdict.lock() = Some(verdict);
        Ok(goes_on)
    }
}
