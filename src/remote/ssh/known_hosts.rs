//! Checks a host's key against known_hosts. russh's own check accepts revoked keys and misses wildcards.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use data_encoding::BASE64;
use parking_lot::Mutex;
use ring::hmac;
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use super::config::{Config, NewKeys};
use crate::error::{Error, Result};
use crate::prompt;

/// How long the question about new keys waits for more hosts to name.
const GATHERING: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct KnownHosts {
    /// The files that have been read in this run, with the keys that it has accepted.
    files: Mutex<HashMap<PathBuf, Vec<Entry>>>,
    unconfirmed: Mutex<Vec<String>>,
    confirmed: tokio::sync::OnceCell<bool>,
}

/// What the files say about one host.
pub struct Trust {
    name: String,
    principal: String,
    policy: NewKeys,
    known: Vec<KeyData>,
    /// Listed without the port. As in ssh, they can vouch for a host that is otherwise new, and never speak against it.
    portless: Vec<KeyData>,
    revoked: Vec<KeyData>,
    authorities: Vec<KeyData>,
}

pub enum Verdict {
    Known,
    /// It is to be recorded.
    New(PublicKey),
    /// Someone has to be asked.
    Unknown(PublicKey),
    ChangedButTolerated,
    Refused(Error),
}

/// Like ssh, pass over a line that cannot be read.
pub fn parse(bytes: &[u8]) -> Vec<Entry> {
    let text = String::from_utf8_lossy(bytes);
    let lines =
        text.trim_start_matches('\u{feff}').lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.parse().ok()).collect()
}

fn not_known(key: &PublicKey) -> Error {
    Error::new(format!("the host's key {} is not in known_hosts", key.fingerprint(HashAlg::Sha256)))
        .hint("run push on a terminal to confirm new keys, or set `StrictHostKeyChecking accept-new`")
}

impl KnownHosts {
    pub fn trust(&self, config: &Config) -> Result<Trust> {
        let (name, principal) = (config.host_key_name.clone(), config.principal.clone());
        let mut trust = Trust {
            name,
            principal,
            policy: config.new_keys,
            known: Vec::new(),
            portless: Vec::new(),
            revoked: Vec::new(),
            authorities: Vec::new(),
        };
        let mut files = self.files.lock();
        for path in &config.known_hosts_files {
            if !files.contains_key(path) {
                files.insert(path.clone(), read(path)?);
            }
            for entry in &files[path] {
                let is_exact = names(entry.host_patterns(), &trust.name);
                let list = match entry.marker() {
                    _ if !is_exact
                        && (trust.name == trust.principal || !names(entry.host_patterns(), &trust.principal)) =>
                    {
                        continue;
                    }
                    None if is_exact => &mut trust.known,
                    None => &mut trust.portless,
                    Some(Marker::Revoked) => &mut trust.revoked,
                    Some(Marker::CertAuthority) => &mut trust.authorities,
                };
                list.push(entry.public_key().key_data().clone());
            }
        }
        Ok(trust)
    }

    /// Asks once for the whole fleet, and records the key if the answer is yes.
    pub async fn confirm(&self, config: &Config, key: &PublicKey) -> Result<()> {
        self.unconfirmed.lock().push(format!("  {} {}\n", config.host_key_name, key.fingerprint(HashAlg::Sha256)));
        let ask = async || {
            tokio::time::sleep(GATHERING).await;
            let question = format!(
                "These hosts' keys are not in known_hosts:\n{}Trust them, and any other new key in this run? (yes/no)",
                self.unconfirmed.lock().concat()
            );
            prompt::ask_aside(question, false).await.is_some_and(|answer| answer.trim() == "yes")
        };
        if prompt::is_possible() && *self.confirmed.get_or_init(ask).await {
            self.record(config, key)
        } else {
            Err(not_known(key))
        }
    }

    pub fn record(&self, config: &Config, key: &PublicKey) -> Result<()> {
        let Some(path) = &config.own_known_hosts else { return Ok(()) };
        let name =
            if config.is_on("hashknownhosts") { hashed(&config.host_key_name) } else { config.host_key_name.clone() };
        let line = format!("{name} {}\n", key.to_openssh().map_err(|error| error.to_string())?);
        let mut files = self.files.lock();
        // With /dev/null the user wants nothing remembered, as for machines that are made anew.
        files
            .entry(path.clone())
            .or_default()
            .extend(parse(line.as_bytes()).into_iter().filter(|_| path != Path::new("/dev/null")));
        match append(path, &line) {
            Err(error) if config.new_keys != NewKeys::AcceptAny => {
                Err(Error::new(format!("cannot record the host's key in {}: {error}", path.display())))
            }
            _ => Ok(()),
        }
    }
}

fn read(path: &Path) -> Result<Vec<Entry>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        other => Ok(parse(&other.map_err(|error| Error::unreadable(path, error))?)),
    }
}

fn append(path: &Path, line: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), |folder| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
    let is_unended = std::fs::read(path).is_ok_and(|text| text.last().is_some_and(|&last| last != b'\n'));
    std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?
        .write_all([if is_unended { "\n" } else { "" }, line].concat().as_bytes())
}

fn name_key(salt: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt)
}

fn hashed(name: &str) -> String {
    let salt = crate::secret::random_bytes::<20>();
    format!("|1|{}|{}", BASE64.encode(&salt), BASE64.encode(hmac::sign(&name_key(&salt), name.as_bytes()).as_ref()))
}

pub fn names(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => hmac::verify(&name_key(salt), name.as_bytes(), hash).is_ok(),
        HostPatterns::Patterns(patterns) => fits_patterns(patterns, name),
    }
}

/// ssh's patterns: `*` and `?`, and a `!` that excludes whatever else matches.
pub fn fits_patterns(patterns: &[String], name: &str) -> bool {
    let fits = |pattern: &str| match pattern.contains(['*', '?']) {
        true => glob::Pattern::new(&pattern.to_lowercase().replace('[', "[[]").replace("**", "*"))
            .is_ok_and(|glob| glob.matches(name)),
        false => pattern.eq_ignore_ascii_case(name),
    };
    patterns.iter().any(|pattern| fits(pattern))
        && !patterns.iter().any(|pattern| pattern.strip_prefix('!').is_some_and(fits))
}

impl Trust {
    pub fn knows_kind(&self, algorithm: &Algorithm) -> bool {
        let listed = if self.known.is_empty() { &self.portless } else { &self.known };
        listed.iter().any(|key| key.algorithm() == *algorithm || (key.is_rsa() && algorithm.clone().is_rsa()))
    }

    pub fn has_authorities(&self) -> bool {
        !self.authorities.is_empty()
    }

    fn vouches_for(&self, certificate: &Certificate) -> bool {
        let authorities: Vec<_> = self.authorities.iter().map(|key| key.fingerprint(HashAlg::Sha256)).collect();
        let principals = certificate.valid_principals();
        certificate.cert_type() == CertType::Host
            && certificate.validate(&authorities).is_ok()
            && certificate.critical_options().is_empty()
            && (principals.is_empty() || fits_patterns(principals, &self.principal))
    }

    /// A certificate that no authority vouches for counts as its bare key.
    pub fn judge(&self, presented: &PublicKeyOrCertificate) -> Verdict {
        let (data, certificate) = match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), Some(certificate)),
        };
        let key = PublicKey::new(data.clone(), "");
        let refuse = |why: &str| Error::new(format!("the host's key {} {why}", key.fingerprint(HashAlg::Sha256)));
        match self.policy {
            _ if self.revoked.contains(data)
                || certificate.is_some_and(|certificate| self.revoked.contains(certificate.signature_key())) =>
            {
                Verdict::Refused(refuse("is revoked in known_hosts"))
            }
            _ if self.known.contains(data) || certificate.is_some_and(|certificate| self.vouches_for(certificate)) => {
                Verdict::Known
            }
            _ if self.known.is_empty() && self.portless.contains(data) => Verdict::Known,
            NewKeys::AcceptAny if !self.known.is_empty() => Verdict::ChangedButTolerated,
            _ if !self.known.is_empty() => {
                Verdict::Refused(refuse("has changed from the one in known_hosts").hint(format!(
                    "if the host was set up anew, remove the old key with `ssh-keygen -R '{}'`",
                    self.name
                )))
            }
            NewKeys::Accept | NewKeys::AcceptAny => Verdict::New(key),
            NewKeys::Ask => Verdict::Unknown(key),
            NewKeys::Refuse => Verdict::Refused(not_known(&key)),
        }
    }
}
