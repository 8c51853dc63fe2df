//! `apt_key`. The keyrings are edited as files, so the host needs neither apt-key nor gpg.

use std::path::PathBuf;

use super::openpgp::{self, Key};
use super::query::{Document, download};
use crate::error::Result;
use crate::host::{Diff, DiffLine, Host, Plan, Planned, Planner, planner};
use crate::remote::Script;
use crate::resource::file::remove;
use crate::resource::parameters::Presence;
use crate::resource::system::command::exports;
use crate::resource::transfer::login::mask_passwords;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields};

const TRUSTED: &str = "/etc/apt/trusted.gpg";

parameters! {
    /// Adds or removes a key that apt trusts. Returns `id`, `fp`, `key_id`, `short_id`, `before` and `after`.
    pub struct AptKey {
        /// The fingerprint, or its last 8 or 16 digits. With it, nothing is fetched for a key that is there.
        id: Option<String>,
        /// The key itself.
        data: Option<String>,
        /// A file on the host that has the key.
        file: Option<PathBuf>,
        /// Where the host can fetch the key.
        url: Option<String>,
        /// A key server that has the key of `id`.
        keyserver: Option<String>,
        /// The keyring. By default a key gets a file of its own in `/etc/apt/trusted.gpg.d`.
        keyring: Option<PathBuf>,
        /// Whether the key is trusted.
        state: Presence = "present",
        /// Check the server's certificate.
        validate_certs: bool = true,
    }
}

impl Module for AptKey {
    const NAMES: &[&str] = &["ansible.builtin.apt_key"];

    fn prepare(mut self, controller: &Controller<'_>) -> Result<Planner> {
        self.id =
            self.id.filter(|id| !id.is_empty()).map(|id| id.to_uppercase().trim_start_matches("0X").replace(' ', ""));
        if self.id.as_ref().is_some_and(|id| id.len() < 8 || !id.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            bail!("`id` must be at least 8 hexadecimal digits");
        }
        let sources = [self.data.is_some(), self.file.is_some(), self.url.is_some(), self.keyserver.is_some()];
        if sources.into_iter().filter(|given| *given).count() > 1 {
            bail!("only one of data, file, url and keyserver can be given");
        }
        self.url.iter().for_each(|url| mask_passwords(url));
        let exports = exports(controller.environment)?;
        Ok(planner(move |host| self.plan(host, &exports)))
    }
}

impl AptKey {
    pub fn from_server(server: &str, id: &str, validate_certs: bool) -> AptKey {
        let (id, keyserver) = (Some(id.to_uppercase()), Some(server.into()));
        AptKey {
            id,
            keyserver,
            validate_certs,
            data: None,
            file: None,
            url: None,
            keyring: None,
            state: Presence::Present,
        }
    }

    pub fn plan(&self, host: &mut Host<'_>, exports: &Script) -> Planned<Plan> {
        let documents = match &self.keyring {
            Some(path) => vec![Document::at(host, path)?],
            None => Document::with_parts(host, TRUSTED, &["gpg", "asc"])?,
        };
        // apt passes over a keyring that it cannot read.
        let rings: Vec<_> =
            documents.iter().map(|ring| (ring, openpgp::parse(&ring.bytes).unwrap_or_default())).collect();
        let before: Vec<_> = rings.iter().flat_map(|(_, keys)| keys).cloned().collect();
        let is_trusted = |id: &str| before.iter().any(|key| key.has(id));
        let offered = match &self.id {
            Some(id) if self.state == Presence::Absent || is_trusted(id) => Vec::new(),
            _ => self.fetch(host, exports)?,
        };
        let ids: Vec<_> = self.id.iter().chain(offered.iter().map(|key| &key.fingerprints[0])).cloned().collect();
        let mut after = before.clone();
        if self.state == Presence::Present {
            let new: Vec<_> =
                offered.into_iter().filter(|key| !key.fingerprints.iter().all(|id| is_trusted(id))).collect();
            self.add(host, &new)?;
            after.extend(new);
        } else {
            let stays = |key: &Key| !ids.iter().any(|id| key.has(id));
            for (ring, keys) in rings.iter().filter(|(_, keys)| !keys.iter().all(stays)) {
                save(host, ring, keys, &keys.iter().filter(|key| stays(key)).cloned().collect::<Vec<_>>())?;
            }
            after.retain(stays);
        }
        let id = ids.first().map_or("", String::as_str);
        let listed =
            |keys: &[Key]| Value::from_iter(keys.iter().flat_map(|key| &key.fingerprints).map(|id| last(id, 16)));
        Plan::returning(fields! {
            "id" => id, "key_id" => id, "fp" => last(id, 16), "short_id" => last(id, 8),
            "before" => listed(&before), "after" => listed(&after),
        })
    }

    fn fetch(&self, host: &mut Host<'_>, exports: &Script) -> Planned<Vec<Key>> {
        let url = self.url.clone().or(self
            .keyserver
            .as_ref()
            .zip(self.id.as_ref())
            .map(|(server, id)| lookup_url(server, id)));
        let bytes = match (&self.data, &self.file, url) {
            (Some(data), ..) => data.clone().into_bytes(),
            (_, Some(path), _) => {
                let document = Document::at(host, path)?;
                document.file.regular()?;
                document.bytes.to_vec()
            }
            (.., Some(url)) => download(host, exports, &url, self.validate_certs)?,
            _ => bail!("the key must be given by data, file, url, or keyserver and id"),
        };
        let mut keys = openpgp::parse(&bytes)?;
        // A key server may answer with any keys at all.
        keys.retain(|key| self.keyserver.is_none() || self.id.iter().all(|id| key.has(id)));
        match &self.id {
            Some(id) if !keys.iter().any(|key| key.has(id)) => bail!("`id` is {id}, but the source has no such key"),
            None if keys.is_empty() => bail!("the source has no key"),
            _ => Ok(keys),
        }
    }

    fn add(&self, host: &mut Host<'_>, new: &[Key]) -> Planned<()> {
        for key in new {
            let own = PathBuf::from(format!("{TRUSTED}.d/{}.gpg", last(&key.fingerprints[0], 16)));
            let ring = Document::at(host, self.keyring.as_ref().unwrap_or(&own))?;
            let old = openpgp::parse(&ring.bytes).map_err(|error| error.within(ring.file.path.display()))?;
            let others = old.iter().filter(|other| other.fingerprints[0] != key.fingerprints[0]);
            save(host, &ring, &old, &others.chain([key]).cloned().collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn save(host: &mut Host<'_>, ring: &Document, old: &[Key], new: &[Key]) -> Planned<()> {
    let only_in = |these: &[Key], those: &[Key]| -> Vec<String> {
        these.iter().filter(|key| !those.contains(key)).map(|key| format!("key {}", key.fingerprints[0])).collect()
    };
    let mut diff = Diff::new(ring.file.path.display());
    diff.lines.extend(only_in(old, new).into_iter().map(DiffLine::Removed));
    diff.lines.extend(only_in(new, old).into_iter().map(DiffLine::Added));
    host.show(diff);
    if new.is_empty() && ring.file.path.starts_with(format!("{TRUSTED}.d")) {
        return remove(host, &ring.file);
    }
    let armored = ring.file.path.extension().is_some_and(|extension| extension == "asc");
    ring.save(host, &openpgp::keyring(new, armored), None)
}

fn last(id: &str, digits: usize) -> &str {
    &id[id.len().saturating_sub(digits)..]
}

/// The address of a key in the HTTP keyserver protocol.
fn lookup_url(server: &str, id: &str) -> String {
    let (scheme, place) = server.trim_end_matches('/').split_once("://").unwrap_or(("hkp", server));
    let base = match scheme {
        "hkps" => format!("https://{place}"),
        "hkp" if place.contains(':') => format!("http://{place}"),
        "hkp" => format!("http://{place}:11371"),
        _ => format!("{scheme}://{place}"),
    };
    format!("{base}/pks/lookup?op=get&options=mr&search=0x{id}")
}
