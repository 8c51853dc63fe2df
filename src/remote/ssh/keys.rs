//! Private key files, each read and unlocked once for all hosts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, PrivateKey, load_openssh_certificate, load_public_key, load_secret_key};
use tokio::sync::OnceCell;

use super::config::Config;
use crate::prompt;

const PASSPHRASE_ATTEMPTS: usize = 3;

#[derive(Clone)]
pub enum KeyFile {
    Open(Arc<PrivateKey>),
    Locked,
    /// It lives on a hardware token, which only the system's `ssh` can use.
    OnToken,
    Unusable(String),
}

#[derive(Default)]
pub struct Keys {
    read: Mutex<HashMap<PathBuf, KeyFile>>,
    unlocked: Mutex<HashMap<PathBuf, Arc<OnceCell<KeyFile>>>>,
}

fn load(path: &Path, passphrase: Option<&str>) -> KeyFile {
    match load_secret_key(path, passphrase) {
        Ok(key) if key.algorithm().as_str().starts_with("sk-") => KeyFile::OnToken,
        Ok(key) => KeyFile::Open(Arc::new(key)),
        Err(russh::keys::Error::KeyIsEncrypted) => KeyFile::Locked,
        Err(_) if std::fs::read_to_string(path).is_ok_and(|text| text.contains("ENCRYPTED")) => KeyFile::Locked,
        Err(error) => KeyFile::Unusable(error.to_string()),
    }
}

/// It can be had without the passphrase.
pub fn public_half(path: &Path) -> Option<KeyData> {
    let in_file = || Some(PrivateKey::from_openssh(std::fs::read(path).ok()?).ok()?.public_key().clone());
    let key =
        load_public_key(path.with_added_extension("pub")).or_else(|_| load_public_key(path)).ok().or_else(in_file);
    key.map(|key| key.key_data().clone())
}

/// Those that the configuration names, and those beside its keys.
pub fn certificates_of(key: &KeyData, config: &Config) -> Vec<Certificate> {
    let beside = config.identity_files.iter().map(|path| format!("{}-cert.pub", path.display()).into());
    let paths = config.certificate_files.iter().cloned().chain(beside);
    paths.filter_map(|path| load_openssh_certificate(path).ok()).filter(|found| found.public_key() == key).collect()
}

impl Keys {
    pub fn read(&self, path: &Path) -> KeyFile {
        self.read.lock().entry(path.into()).or_insert_with(|| load(path, None)).clone()
    }

    pub async fn unlock(&self, path: &Path) -> KeyFile {
        let (cell, path) = (self.unlocked.lock().entry(path.into()).or_default().clone(), path.to_owned());
        let ask = move || {
            let answers = (0..PASSPHRASE_ATTEMPTS).map_while(|_| {
                prompt::ask(&format!("Passphrase for {}", path.display()), true).filter(|answer| !answer.is_empty())
            });
            answers
                .map(|passphrase| load(&path, Some(&passphrase)))
                .find(|key| matches!(key, KeyFile::Open(_) | KeyFile::OnToken))
        };
        cell.get_or_init(async || tokio::task::spawn_blocking(ask).await.ok().flatten().unwrap_or(KeyFile::Locked))
            .await
            .clone()
    }
}
