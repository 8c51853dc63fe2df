//! Proving who we are, with key files and the agent.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use russh::client::Handle;
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, load_public_key, load_secret_key};

use super::HostKeyCheck;
use super::config::Config;
use crate::error::{Error, Result};

/// Key files, each read once for all hosts.
#[derive(Default)]
pub struct Keys(Mutex<HashMap<PathBuf, Result<Arc<PrivateKey>, String>>>);

impl Keys {
    fn load(&self, path: &Path) -> Result<Arc<PrivateKey>, String> {
        let read = || load_secret_key(path, None).map(Arc::new).map_err(|error| error.to_string());
        self.0.lock().entry(path.into()).or_insert_with(read).clone()
    }

    pub async fn authenticate(&self, handle: &mut Handle<HostKeyCheck>, config: &Config) -> Result<()> {
        let mut tried = Vec::new();
        for path in config.identity_files.iter().filter(|path| path.exists()) {
            match self.load(path) {
                Ok(key) => {
                    let hash = rsa_hash(handle, key.public_key()).await?;
                    if handle
                        .authenticate_publickey_direct(&config.user, PrivateKeyWithHashAlg::new(key, hash))
                        .await?
                        .success()
                    {
                        return Ok(());
                    }
                    tried.push(path.display().to_string());
                }
                Err(error) => tried.push(format!("{} ({error})", path.display())),
            }
        }
        if with_agent(handle, config, &mut tried).await? {
            return Ok(());
        }
        Err(Error::new("permission denied").hint(match tried.is_empty() {
            true => "no key was found; set `ansible_ssh_private_key_file`, or add one to the agent".into(),
            false => format!("tried {}", tried.join(", ")),
        }))
    }
}

async fn with_agent(handle: &mut Handle<HostKeyCheck>, config: &Config, tried: &mut Vec<String>) -> Result<bool> {
    let Some(socket) = &config.agent else { return Ok(false) };
    let Ok(mut agent) = AgentClient::connect_uds(socket).await else { return Ok(false) };
    let failed = |error: &dyn std::fmt::Display| Error::new(format!("the SSH agent failed: {error}"));
    let is_configured = |key: &PublicKey| {
        let mut public_keys =
            config.identity_files.iter().flat_map(|path| [path.with_added_extension("pub"), path.clone()]);
        public_keys.any(|path| load_public_key(path).is_ok_and(|listed| listed.key_data() == key.key_data()))
    };
    for identity in agent.request_identities().await.map_err(|error| failed(&error))? {
        let AgentIdentity::PublicKey { key, comment } = identity else { continue };
        if config.identities_only && !is_configured(&key) {
            continue;
        }
        let hash = rsa_hash(handle, &key).await?;
        let verdict = handle.authenticate_publickey_with(&config.user, key, hash, &mut agent).await;
        if verdict.map_err(|error| failed(&error))?.success() {
            return Ok(true);
        }
        tried.push(format!("`{comment}` from the agent"));
    }
    Ok(false)
}

/// Servers refuse RSA signatures with the default hash, SHA-1.
async fn rsa_hash(handle: &Handle<HostKeyCheck>, key: &PublicKey) -> Result<Option<HashAlg>> {
    Ok(if key.algorithm().is_rsa() {
        handle.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256))
    } else {
        None
    })
}
