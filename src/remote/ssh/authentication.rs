//! Proving who we are: key files and their certificates, the agent, passwords and keyboard-interactive.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg};
use russh::{AgentAuthError, MethodKind, MethodSet};

use super::agent::Agent;
use super::config::Config;
use super::handshake::{Connection, Watcher};
use super::keys::{KeyFile, Keys, certificates_of, public_half};
use super::{SshTarget, within};
use crate::error::{Error, Result};
use crate::prompt;
use crate::secret::Secret;

/// A server may be slow to check a password, and an agent may ask its user.
const ANSWER_DEADLINE: Duration = Duration::from_secs(60);
const MAX_QUESTIONS: usize = 10;
/// sshd's `AuthenticationMethods` can demand several methods, in any order.
const MAX_STEPS: usize = 4;

type Offer = (KeyData, Option<Certificate>);

struct Login<'a> {
    handle: &'a mut Handle<Watcher>,
    config: &'a Config,
    keys: &'a Keys,
    /// Until it is sent. A second wrong one would bring an account nearer to being locked.
    password: Option<&'a Secret>,
    may_be_impostor: bool,
    is_done: bool,
    /// How many methods have succeeded while the server wants yet another.
    steps: usize,
    /// The step at which the server's questions were last answered.
    conversed_at: Option<usize>,
    /// What the server still accepts, once it has said.
    methods: Option<MethodSet>,
    /// A server allows six attempts, so a key that is both in a file and in the agent takes only one.
    offered: Vec<Offer>,
    has_token: bool,
    tried: Vec<String>,
    /// Why something could not be tried.
    obstacles: Vec<String>,
}

/// False if only the system's `ssh` has a way that is left to try.
pub async fn log_in(connection: &mut Connection, target: &SshTarget, config: &Config, keys: &Keys) -> Result<bool> {
    let mut login = Login {
        handle: &mut connection.handle,
        config,
        keys,
        password: target.password.as_ref(),
        may_be_impostor: connection.may_be_impostor,
        is_done: false,
        steps: 0,
        conversed_at: None,
        methods: None,
        offered: Vec::new(),
        has_token: false,
        tried: Vec::new(),
        obstacles: Vec::new(),
    };
    let outcome = login.try_all(target.key_file.is_some()).await;
    if login.is_done {
        return Ok(true);
    }
    // russh reports the end of the connection as one more refusal.
    if login.handle.is_closed() {
        let advice = login.advice(target);
        return Err(match connection.farewell() {
            Some(said) if said.contains("Too many authentication failures") => {
                Error::new(format!("the server hung up: {said}"))
                    .hint(format!("{advice}; name the right key with `ansible_ssh_private_key_file`"))
            }
            Some(said) => Error::new(format!("the server hung up during the login: {said}")).hint(advice),
            None => Error::new("the connection was lost during the login").hint("sshd's log on the host may say why"),
        });
    }
    outcome?;
    let has_kerberos = login.methods.is_some() && login.may_try(MethodKind::GssapiWithMic);
    if target.password.is_none() && (login.has_token || has_kerberos) {
        return Ok(false);
    }
    Err(Error::new("permission denied").hint(login.advice(target)))
}

async fn answer<T>(request: impl Future<Output = Result<T, russh::Error>>) -> Result<T> {
    within(ANSWER_DEADLINE, async { Ok(request.await?) }).await
}

impl Login<'_> {
    /// A server allows few attempts, so what the user named goes first.
    async fn try_all(&mut self, key_is_named: bool) -> Result<()> {
        for _ in 0..MAX_STEPS {
            let steps = self.steps;
            if !key_is_named {
                self.with_password().await?;
            }
            self.with_keys().await?;
            self.with_password().await?;
            if self.steps == steps {
                break;
            }
        }
        Ok(())
    }

    fn advice(&self, target: &SshTarget) -> String {
        let is_missing = |path: &&String| {
            !self.config.identity_files.iter().any(|file| file.ends_with(path.trim_start_matches("~/")))
        };
        let missing = target.key_file.as_ref().filter(is_missing).map(|path| format!("the key {path} does not exist"));
        let tried = match self.tried.is_empty() {
            true if self.obstacles.is_empty() && missing.is_none() && self.password.is_none() => {
                Some("no key was found; set `ansible_ssh_private_key_file`, add one to the agent, or pass -k".into())
            }
            true => None,
            false => Some(format!("tried {}", self.tried.iter().unique().join(", "))),
        };
        let withheld = (self.may_be_impostor && self.password.is_some())
            .then(|| "no password was sent, since the host's key has changed".into());
        let accepted = self.methods.as_ref().filter(|methods| !methods.is_empty()).map(|methods| {
            let verb = if self.steps > 0 { "also wants" } else { "accepts" };
            format!("the server {verb} {}", methods.iter().map(<&str>::from).join(" or "))
        });
        missing
            .into_iter()
            .chain(tried)
            .chain(self.obstacles.iter().unique().cloned())
            .chain(withheld)
            .chain(accepted)
            .join("; ")
    }

    fn may_try(&self, method: MethodKind) -> bool {
        let setting = match method {
            MethodKind::PublicKey => "pubkeyauthentication",
            // Like ssh, tell nothing to a host whose key has changed.
            _ if self.may_be_impostor => return false,
            MethodKind::Password => "passwordauthentication",
            MethodKind::KeyboardInteractive => "kbdinteractiveauthentication",
            _ => "gssapiauthentication",
        };
        !self.is_done
            && self.methods.as_ref().is_none_or(|methods| methods.contains(&method))
            && self.config.is_on(setting)
            && self.config.allows("preferredauthentications", (&method).into())
    }

    fn note(&mut self, result: AuthResult) {
        match result {
            AuthResult::Failure { remaining_methods, partial_success, .. } => {
                self.methods = Some(remaining_methods);
                self.steps += usize::from(partial_success);
            }
            _ => self.is_done = true,
        }
    }

    fn may_offer(&self, offer: &Offer) -> bool {
        self.may_try(MethodKind::PublicKey) && !self.offered.contains(offer)
    }

    /// A key that came before its turn may be offered again.
    fn note_offer(&mut self, offer: Offer, name: String, result: AuthResult) {
        self.note(result);
        self.tried.push(name);
        if self.may_try(MethodKind::PublicKey) {
            self.offered.push(offer);
        }
    }

    /// Servers refuse RSA signatures with the default hash, SHA-1.
    async fn hash_for(&self, key: &KeyData) -> Result<Option<HashAlg>> {
        Ok(if key.is_rsa() {
            self.handle.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256))
        } else {
            None
        })
    }

    async fn with_keys(&mut self) -> Result<()> {
        let mut locked = Vec::new();
        for path in self.config.identity_files.iter().filter(|path| path.exists()) {
            match self.keys.read(path) {
                KeyFile::Locked => locked.push(path),
                file => self.with_file(path, file).await?,
            }
        }
        self.with_agent().await?;
        for path in locked {
            if self.may_try(MethodKind::PublicKey) && public_half(path).is_none_or(|key| self.may_offer(&(key, None))) {
                self.with_file(path, self.keys.unlock(path).await).await?;
            }
        }
        Ok(())
    }

    async fn with_file(&mut self, path: &Path, file: KeyFile) -> Result<()> {
        match file {
            KeyFile::Open(key) => self.with_key(path, &key).await?,
            KeyFile::Unusable(cause) => self.obstacles.push(format!("cannot use {}: {cause}", path.display())),
            KeyFile::Locked => self.obstacles.push(format!("{} is encrypted: add it to the agent", path.display())),
            KeyFile::OnToken => self.has_token = true,
        }
        Ok(())
    }

    async fn with_key(&mut self, path: &Path, key: &Arc<PrivateKey>) -> Result<()> {
        let (user, data) = (&self.config.user, key.public_key().key_data());
        for certificate in certificates_of(data, self.config).into_iter().map(Some).chain([None]) {
            let offer = (data.clone(), certificate.clone());
            if !self.may_offer(&offer) {
                continue;
            }
            let signer = PrivateKeyWithHashAlg::new(key.clone(), self.hash_for(data).await?);
            let result = match certificate {
                Some(certificate) => answer(self.handle.authenticate_openssh_cert(user, signer, certificate)).await?,
                None => answer(self.handle.authenticate_publickey_direct(user, signer)).await?,
            };
            self.note_offer(offer, path.display().to_string(), result);
        }
        Ok(())
    }

    /// Like ssh, go on when the agent is broken or declines to sign.
    async fn with_agent(&mut self) -> Result<()> {
        if !self.may_try(MethodKind::PublicKey) {
            return Ok(());
        }
        let opened = within(ANSWER_DEADLINE, Agent::open(self.config, self.handle.agent_session_binding())).await;
        let opened = opened.inspect_err(|error| self.obstacles.push(format!("the SSH agent failed: {error}")));
        let Ok(Some(mut agent)) = opened else { return Ok(()) };
        for identity in agent.identities(self.config) {
            let (key, name) = (identity.public_key().into_owned(), format!("'{}' from the agent", identity.comment()));
            let certificate = match identity {
                AgentIdentity::Certificate { certificate, .. } => Some(certificate),
                AgentIdentity::PublicKey { .. } => None,
            };
            let offer = (key.key_data().clone(), certificate.clone());
            if !self.may_offer(&offer) {
                continue;
            }
            let (hash, user) = (self.hash_for(&offer.0).await?, &self.config.user);
            let signing = async {
                Ok(match certificate {
                    Some(proof) => self.handle.authenticate_certificate_with(user, proof, hash, &mut agent).await,
                    None => self.handle.authenticate_publickey_with(user, key, hash, &mut agent).await,
                })
            };
            match within(ANSWER_DEADLINE, signing).await? {
                Ok(result) => self.note_offer(offer, name, result),
                Err(AgentAuthError::Key(error)) => self.obstacles.push(format!("{name} did not sign: {error}")),
                Err(lost) => return Err(lost.to_string().into()),
            }
        }
        Ok(())
    }

    async fn with_password(&mut self) -> Result<()> {
        let user = &self.config.user;
        if self.password.is_some() && self.methods.is_none() && !self.is_done {
            let result = answer(self.handle.authenticate_none(user)).await?;
            self.note(result);
        }
        if self.may_try(MethodKind::Password)
            && let Some(password) = self.password.take()
        {
            let result = answer(self.handle.authenticate_password(user, password.expose())).await?;
            self.note(result);
            self.tried.push("the password".into());
        }
        if (self.password.is_some() || self.steps > 0)
            && self.may_try(MethodKind::KeyboardInteractive)
            && self.conversed_at.replace(self.steps) != Some(self.steps)
        {
            self.converse().await?;
        }
        Ok(())
    }

    /// The password answers the first hidden question. Others, such as for a one-time code, go to the terminal.
    async fn converse(&mut self) -> Result<()> {
        let (user, address) = (&self.config.user, &self.config.address);
        let mut response = answer(self.handle.authenticate_keyboard_interactive_start(user, None)).await?;
        for _ in 0..MAX_QUESTIONS {
            let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = response else { break };
            let mut answers = Vec::new();
            for asked in prompts {
                let question = asked.prompt.trim_end_matches([':', ' ']);
                answers.push(match self.password.take_if(|_| !asked.echo) {
                    Some(password) => password.expose().to_owned(),
                    None => prompt::ask_aside(format!("({user}@{address}) {question}"), !asked.echo)
                        .await
                        .ok_or_else(|| format!("the server asks '{question}', and there is no terminal"))?,
                });
            }
            response = answer(self.handle.authenticate_keyboard_interactive_respond(answers)).await?;
        }
        self.tried.push("keyboard-interactive".into());
        match response {
            KeyboardInteractiveAuthResponse::Success => self.is_done = true,
            KeyboardInteractiveAuthResponse::Failure { remaining_methods, partial_success } => {
                self.methods = Some(remaining_methods);
                self.steps += usize::from(partial_success);
            }
            _ => return Err(format!("the server asks more than {MAX_QUESTIONS} questions").into()),
        }
        Ok(())
    }
}
