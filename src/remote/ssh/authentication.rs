//! Proving who we are: key files and their certificates, the agent, passwords and keyboard-interactive.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg, load_openssh_certificate, load_public_key};
use russh::{MethodKind, MethodSet};

use super::config::Config;
use super::keys::{KeyFile, Keys};
use super::{HostKeyCheck, within};
use crate::error::{Error, Result};
use crate::prompt;
use crate::secret::Secret;

/// A server may be slow to check a password, and an agent may ask its user.
const ANSWER_DEADLINE: Duration = Duration::from_secs(60);
const MAX_QUESTIONS: usize = 10;

struct Login<'a> {
    handle: &'a mut Handle<HostKeyCheck>,
    config: &'a Config,
    is_done: bool,
    /// One method has succeeded, and the server wants another too.
    is_half_done: bool,
    /// What the server still offers, once it has said.
    offered: Option<MethodSet>,
    tried: Vec<String>,
}

/// False if only the system's `ssh` has a way that is left to try.
pub async fn log_in(
    handle: &mut Handle<HostKeyCheck>,
    config: &Config,
    keys: &Keys,
    password: Option<&Secret>,
    key_is_named: bool,
) -> Result<bool> {
    let mut login = Login { handle, config, is_done: false, is_half_done: false, offered: None, tried: Vec::new() };
    let files: Vec<_> =
        config.identity_files.iter().filter(|path| path.exists()).map(|path| (path, keys.read(path))).collect();
    // A server allows few attempts, so what the user named goes first.
    let mut password = password;
    if !key_is_named {
        login.with_password(password.take()).await?;
    }
    for (path, file) in &files {
        login.with_file(path, file).await?;
    }
    login.with_agent().await?;
    for (path, _) in files.iter().filter(|(_, file)| matches!(file, KeyFile::Locked)) {
        if login.may_try(MethodKind::PublicKey) {
            login.with_file(path, &keys.unlock(path).await).await?;
        }
    }
    login.with_password(password).await?;
    let has_token = files.iter().any(|(_, file)| matches!(file, KeyFile::OnToken));
    if login.is_done || has_token || (login.offered.is_some() && login.may_try(MethodKind::GssapiWithMic)) {
        return Ok(login.is_done);
    }
    let locked = files
        .iter()
        .filter(|(_, file)| matches!(file, KeyFile::Locked))
        .map(|(path, _)| format!("{} is encrypted: add it to the agent", path.display()));
    let tried = (!login.tried.is_empty()).then(|| format!("tried {}", login.tried.join(", ")));
    let hints: Vec<_> = tried.into_iter().chain(locked).collect();
    Err(Error::new("permission denied").hint(match hints.is_empty() {
        true => "no key was found; set `ansible_ssh_private_key_file`, add one to the agent, or pass -k".into(),
        false => hints.join("; "),
    }))
}

impl Login<'_> {
    fn may_try(&self, method: MethodKind) -> bool {
        let (name, setting) = match method {
            MethodKind::PublicKey => ("publickey", "pubkeyauthentication"),
            MethodKind::Password => ("password", "passwordauthentication"),
            MethodKind::KeyboardInteractive => ("keyboard-interactive", "kbdinteractiveauthentication"),
            _ => ("gssapi-with-mic", "gssapiauthentication"),
        };
        let is_offered = self.offered.as_ref().is_none_or(|offered| offered.contains(&method));
        !self.is_done
            && is_offered
            && self.config.is_on(setting)
            && self.config.allows("preferredauthentications", name)
    }

    fn note(&mut self, what: String, result: AuthResult) {
        self.tried.push(what);
        match result {
            AuthResult::Failure { remaining_methods, partial_success, .. } => {
                self.offered = Some(remaining_methods);
                self.is_half_done |= partial_success;
            }
            _ => self.is_done = true,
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

    async fn with_file(&mut self, path: &Path, file: &KeyFile) -> Result<()> {
        match file {
            KeyFile::Open(key) => self.with_key(path, key).await?,
            KeyFile::Unusable(cause) => self.tried.push(format!("{} ({cause})", path.display())),
            KeyFile::Locked | KeyFile::OnToken => {}
        }
        Ok(())
    }

    async fn with_key(&mut self, path: &Path, key: &Arc<PrivateKey>) -> Result<()> {
        let (config, data) = (self.config, key.public_key().key_data());
        let beside = format!("{}-cert.pub", path.display()).into();
        let certificates =
            config.certificate_files.iter().chain([&beside]).filter_map(|path| load_openssh_certificate(path).ok());
        let certificates: Vec<_> =
            certificates.filter(|certificate| certificate.public_key() == data).map(Some).collect();
        for certificate in certificates.into_iter().chain([None]) {
            if !self.may_try(MethodKind::PublicKey) {
                break;
            }
            let signer = PrivateKeyWithHashAlg::new(key.clone(), self.hash_for(data).await?);
            let offer = async {
                Ok(match certificate {
                    Some(certificate) => {
                        self.handle.authenticate_openssh_cert(&config.user, signer, certificate).await?
                    }
                    None => self.handle.authenticate_publickey_direct(&config.user, signer).await?,
                })
            };
            let result = within(ANSWER_DEADLINE, offer).await?;
            self.note(path.display().to_string(), result);
        }
        Ok(())
    }

    async fn with_agent(&mut self) -> Result<()> {
        let config = self.config;
        let Some(socket) = config.agent.as_ref().filter(|_| self.may_try(MethodKind::PublicKey)) else { return Ok(()) };
        let Ok(mut agent) = AgentClient::connect_uds(socket).await else { return Ok(()) };
        let failed = |error: &dyn std::fmt::Display| Error::new(format!("the SSH agent failed: {error}"));
        let public_half =
            |path: &Path| load_public_key(path.with_added_extension("pub")).or_else(|_| load_public_key(path)).ok();
        let in_file =
            |path: &Path| PrivateKey::from_openssh(std::fs::read(path).ok()?).ok().map(|key| key.public_key().clone());
        let configured: Vec<_> =
            config.identity_files.iter().filter_map(|path| public_half(path).or_else(|| in_file(path))).collect();
        let key_of = |identity: &AgentIdentity| match identity {
            AgentIdentity::PublicKey { key, .. } => key.key_data().clone(),
            AgentIdentity::Certificate { certificate, .. } => certificate.public_key().clone(),
        };
        let is_configured = |identity: &AgentIdentity| configured.iter().any(|key| *key.key_data() == key_of(identity));
        let mut identities = agent.request_identities().await.map_err(|error| failed(&error))?;
        identities.retain(|identity| !config.identities_only || is_configured(identity));
        identities.sort_by_key(|identity| !is_configured(identity));
        for identity in identities {
            if !self.may_try(MethodKind::PublicKey) {
                break;
            }
            let (hash, user) = (self.hash_for(&key_of(&identity)).await?, &config.user);
            let offer = async {
                let (comment, result) = match identity {
                    AgentIdentity::PublicKey { key, comment } => {
                        (comment, self.handle.authenticate_publickey_with(user, key, hash, &mut agent).await)
                    }
                    AgentIdentity::Certificate { certificate, comment } => {
                        (comment, self.handle.authenticate_certificate_with(user, certificate, hash, &mut agent).await)
                    }
                };
                Ok((comment, result.map_err(|error| failed(&error))?))
            };
            let (comment, result) = within(ANSWER_DEADLINE, offer).await?;
            self.note(format!("'{comment}' from the agent"), result);
        }
        Ok(())
    }

    /// A password is tried once: a second wrong one brings an account nearer to being locked.
    async fn with_password(&mut self, password: Option<&Secret>) -> Result<()> {
        let user = &self.config.user;
        if password.is_some() && self.offered.is_none() && !self.is_done {
            let result = within(ANSWER_DEADLINE, async { Ok(self.handle.authenticate_none(user).await?) }).await?;
            self.note(String::new(), result);
            self.tried.pop();
        }
        if let Some(password) = password.filter(|_| self.may_try(MethodKind::Password)) {
            let result = within(ANSWER_DEADLINE, async {
                Ok(self.handle.authenticate_password(user, password.expose()).await?)
            })
            .await?;
            self.note("the password".into(), result);
            return if self.is_half_done { self.converse(None).await } else { Ok(()) };
        }
        if password.is_some() || self.is_half_done { self.converse(password).await } else { Ok(()) }
    }

    /// The password answers the first hidden question. Others, such as for a one-time code, go to the terminal.
    async fn converse(&mut self, mut password: Option<&Secret>) -> Result<()> {
        if !self.may_try(MethodKind::KeyboardInteractive) {
            return Ok(());
        }
        let (user, address) = (&self.config.user, &self.config.address);
        let mut response = within(ANSWER_DEADLINE, async {
            Ok(self.handle.authenticate_keyboard_interactive_start(user, None).await?)
        })
        .await?;
        for _ in 0..MAX_QUESTIONS {
            let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = response else { break };
            let mut answers = Vec::new();
            for asked in prompts {
                let question = format!("({user}@{address}) {}", asked.prompt.trim_end_matches([':', ' ']));
                answers.push(match password.take_if(|_| !asked.echo) {
                    Some(password) => password.expose().to_owned(),
                    None => tokio::task::spawn_blocking(move || prompt::ask(&question, !asked.echo))
                        .await
                        .ok()
                        .flatten()
                        .ok_or("the server asks a question, and there is no terminal")?,
                });
            }
            response = within(ANSWER_DEADLINE, async {
                Ok(self.handle.authenticate_keyboard_interactive_respond(answers).await?)
            })
            .await?;
            self.is_done = matches!(response, KeyboardInteractiveAuthResponse::Success);
        }
        self.tried.push("keyboard-interactive".into());
        Ok(())
    }
}
