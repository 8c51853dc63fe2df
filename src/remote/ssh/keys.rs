//! Private key files, each read and unlocked once for all hosts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use russh::keys::{PrivateKey, load_secret_key};
use tokio::sync::OnceCell;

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
