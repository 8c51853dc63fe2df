//! Checks a host's key against known_hosts. russh's own check accepts revoked keys and misses wildcards.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use ring::hmac;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::{Algorithm, HashAlg, PublicKey};

use super::config::Config;
use crate::bail;
use crate::error::{Error, Result};

/// The files that have been read in this run.
#[derive(Default)]
pub struct KnownHosts(Mutex<HashMap<PathBuf, Arc<[Entry]>>>);

/// What the files say about one host.
pub struct Trust {
    name: String,
    known: Vec<PublicKey>,
    revoked: Vec<PublicKey>,
    /// Where a key that is new may be recorded and accepted.
    record_in: Option<PathBuf>,
}

impl KnownHosts {
    pub fn trust(&self, config: &Config) -> Result<Trust> {
        let record_in = config.known_hosts_files.first().filter(|_| config.accepts_new_keys).cloned();
        let mut trust = Trust { name: config.host_key_name.clone(), known: Vec::new(), revoked: Vec::new(), record_in };
        for path in &config.known_hosts_files {
            for entry in self.entries(path)?.iter().filter(|entry| names(entry.host_patterns(), &config.host_key_name))
            {
                match entry.marker() {
                    None => trust.known.push(entry.public_key().clone()),
                    Some(Marker::Revoked) => trust.revoked.push(entry.public_key().clone()),
                    Some(Marker::CertAuthority) => {}
                }
            }
        }
        Ok(trust)
    }

    fn entries(&self, path: &Path) -> Result<Arc<[Entry]>> {
        let mut files = self.0.lock();
        if let Some(entries) = files.get(path) {
            return Ok(entries.clone());
        }
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|error| Error::unreadable(path, error))?,
        };
        let text = String::from_utf8_lossy(&bytes);
        // Like ssh, pass over a line that cannot be read.
        let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        let entries = lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.parse().ok());
        Ok(files.entry(path.into()).or_insert(entries.collect()).clone())
    }
}

fn names(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            let fits = |pattern: &str| match pattern.contains(['*', '?']) {
                true => {
                    glob::Pattern::new(&pattern.to_lowercase().replace('[', "[[]")).is_ok_and(|glob| glob.matches(name))
                }
                false => pattern.eq_ignore_ascii_case(name),
            };
            patterns.iter().any(|pattern| fits(pattern))
                && !patterns.iter().any(|pattern| pattern.strip_prefix('!').is_some_and(fits))
        }
    }
}

impl Trust {
    /// The kinds of key that are on record come first, or a host known by one kind would present another.
    pub fn preferred_algorithms(&self) -> Vec<Algorithm> {
        let family = |algorithm: &Algorithm| {
            if algorithm.clone().is_rsa() { Algorithm::Rsa { hash: None } } else { algorithm.clone() }
        };
        let mut algorithms = russh::Preferred::DEFAULT.key.to_vec();
        algorithms.retain(|algorithm| *algorithm != Algorithm::Rsa { hash: None });
        algorithms.sort_by_key(|algorithm| !self.known.iter().any(|key| family(&key.algorithm()) == family(algorithm)));
        algorithms
    }

    pub fn verify(&self, key: &PublicKey) -> Result<()> {
        let listed = |keys: &[PublicKey]| keys.iter().any(|listed| listed.key_data() == key.key_data());
        let described = format!("the host's key {}", key.fingerprint(HashAlg::Sha256));
        match &self.record_in {
            _ if listed(&self.revoked) => bail!("{described} is revoked in known_hosts"),
            _ if listed(&self.known) => Ok(()),
            _ if !self.known.is_empty() => Err(Error::new(format!(
                "{described} has changed from the one in known_hosts"
            ))
            .hint(format!("if the host was set up anew, remove the old key with `ssh-keygen -R '{}'`", self.name))),
            None => Err(Error::new(format!("{described} is not in known_hosts"))
                .hint("log in once with ssh, or set `StrictHostKeyChecking accept-new`")),
            Some(path) => {
                let line = format!("\n{} {}\n", self.name, key.to_openssh().map_err(|error| error.to_string())?);
                let file = std::fs::OpenOptions::new().create(true).append(true).open(path);
                let recorded = file.and_then(|mut file| file.write_all(line.as_bytes()));
                recorded
                    .map_err(|error| Error::new(format!("cannot record {described} in {}: {error}", path.display())))
            }
        }
    }
}
