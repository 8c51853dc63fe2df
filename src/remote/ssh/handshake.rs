//! From a socket to an encrypted connection with a host whose key has been judged.

use std::sync::Arc;

use parking_lot::Mutex;
use russh::client::{self, DisconnectReason, Handle};
use russh::keys::{PublicKey, PublicKeyOrCertificate};

use super::config::Config;
use super::known_hosts::{KnownHosts, Trust, Verdict};
use super::{Session, socket, within};
use crate::error::{Error, Result};

/// It has yet to be logged in on.
pub struct Connection {
    pub handle: Handle<Watcher>,
    /// The host's key has changed, and the settings tolerate that.
    pub may_be_impostor: bool,
    heard: Arc<Mutex<Heard>>,
}

impl Connection {
    /// What the server gave as its reason for hanging up.
    pub fn farewell(&self) -> Option<String> {
        self.heard.lock().farewell.clone()
    }
}

/// Why russh got no further, where that is not the end of the matter.
pub enum Setback {
    UnknownKey(PublicKey),
    /// Only the system's `ssh` has what the server wants, which this names.
    NeedsSystemSsh(&'static str),
    /// The server hung up before it showed its key, as a busy one does.
    Dropped(Error),
}

pub async fn connect(
    config: &Config,
    bastion: Option<&Session>,
    known_hosts: &KnownHosts,
) -> Result<Result<Connection, Setback>> {
    let lacking = Setback::NeedsSystemSsh("its algorithms");
    let trust = known_hosts.trust(config)?;
    let Some(settings) = config.client_settings(&trust) else { return Ok(Err(lacking)) };
    let (wire, proxy_said) = socket::open(config, bastion).await?;
    let heard = Arc::<Mutex<Heard>>::default();
    let handshake = client::connect_stream(Arc::new(settings), wire, Watcher { trust, heard: heard.clone() });
    let handshake = within(config.connect_timeout * 3, async { Ok(handshake.await) }).await;
    let handshake = handshake.map_err(|error| error.hint("the port is open; is it sshd's?"))?;
    let verdict = heard.lock().verdict.take();
    Ok(match (handshake, verdict) {
        (_, Some(Verdict::Unknown(key))) => Err(Setback::UnknownKey(key)),
        (_, Some(Verdict::Refused(error))) => return Err(error),
        (Err(russh::Error::NoCommonAlgo { .. }), _) => Err(lacking),
        (Err(error), _) => Err(Setback::Dropped(proxy_said.complaint().await.unwrap_or_else(|| explain(error)))),
        (Ok(handle), verdict) => {
            if let Some(Verdict::New(key)) = &verdict {
                known_hosts.record(config, key)?;
            }
            Ok(Connection { handle, may_be_impostor: matches!(verdict, Some(Verdict::ChangedButTolerated)), heard })
        }
    })
}

fn explain(error: russh::Error) -> Error {
    match error {
        russh::Error::Disconnect | russh::Error::IO(_) => Error::new("the server hung up before the login began").hint(
            "is this sshd's port? sshd also does so when it is busy, or has blocked this address after failed logins",
        ),
        other => other.into(),
    }
}

#[derive(Default)]
struct Heard {
    verdict: Option<Verdict>,
    farewell: Option<String>,
}

/// Judges the server's key, and notes why the connection ends.
pub struct Watcher {
    trust: Trust,
    heard: Arc<Mutex<Heard>>,
}

impl client::Handler for Watcher {
    type Error = russh::Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        let verdict = self.trust.judge(presented);
        let goes_on = !matches!(verdict, Verdict::Unknown(_) | Verdict::Refused(_));
        self.heard.lock().verdict = Some(verdict);
        Ok(goes_on)
    }

    async fn disconnected(&mut self, reason: DisconnectReason<russh::Error>) -> Result<(), russh::Error> {
        self.heard.lock().farewell = match reason {
            DisconnectReason::ReceivedDisconnect(said) => Some(said.message),
            DisconnectReason::Error(russh::Error::NoAuthMethod) => Some("it accepts no way of logging in".into()),
            DisconnectReason::Error(_) => None,
        };
        Ok(())
    }
}
