use std::path::PathBuf;

use data_encoding::BASE64;
use ring::hmac;

use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::file::TextFile;
use crate::resource::parameters::Presence;
use crate::resource::system::values::Name;
use crate::resource::{Controller, Module};
use crate::{bail, fields};

parameters! {
    /// Adds or removes a host's keys in a known_hosts file.
    pub struct KnownHosts {
        /// The host, or `[host]:port`.
        name | host: Name,
        /// Its lines, as ssh-keyscan prints them. Each replaces the host's key of the same kind.
        key: Option<String>,
        /// Whether they are to be there. Without `key`, `absent` removes all of the host's keys.
        state: Presence = "present",
        /// The file.
        path: PathBuf = "~/.ssh/known_hosts",
        /// Write the host's name as a hash.
        hash_host: bool = false,
    }
}

struct Entry<'a> {
    /// `@cert-authority`, `@revoked` or nothing.
    marker: &'a str,
    hosts: &'a str,
    kind: &'a str,
    key: &'a str,
}

impl Entry<'_> {
    fn parse(line: &str) -> Option<Entry<'_>> {
        let mut words = line.split_whitespace().peekable();
        let marker = words.next_if(|word| word.starts_with('@')).unwrap_or_default();
        let hosts = words.next().filter(|hosts| !hosts.starts_with('#'))?;
        Some(Entry { marker, hosts, kind: words.next()?, key: words.next()? })
    }

    /// A pattern that merely covers the host belongs to other hosts too, and does not count.
    fn names(&self, host: &str) -> bool {
        match self.hosts.strip_prefix("|1|").and_then(|hashed| hashed.split_once('|')) {
            Some((salt, _)) => BASE64.decode(salt.as_bytes()).is_ok_and(|salt| hashed(host, &salt) == self.hosts),
            None => self.hosts.split(',').any(|name| name.eq_ignore_ascii_case(host)),
        }
    }
}

fn hashed(host: &str, salt: &[u8]) -> String {
    let hash = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), host.as_bytes());
    format!("|1|{}|{}", BASE64.encode(salt), BASE64.encode(hash.as_ref()))
}

impl Module for KnownHosts {
    const NAMES: &[&str] = &["ansible.builtin.known_hosts"];

    fn prepare(mut self, _: &Controller<'_>) -> Result<Planner> {
        self.name.0.make_ascii_lowercase();
        for line in self.given() {
            match Entry::parse(line) {
                Some(entry) if entry.names(&self.name.0) => {}
                Some(_) => bail!("`key` is for another host than {}", self.name),
                None => bail!("`key` must have the host, the kind of key and the key"),
            }
        }
        if self.state == Presence::Present && self.given().next().is_none() {
            bail!("`key` is required");
        }
        Ok(planner(move |host| self.plan(host)))
    }
}

impl KnownHosts {
    fn given(&self) -> impl Iterator<Item = &str> {
        let lines = self.key.iter().flat_map(|key| key.lines()).map(str::trim);
        lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    /// Whether the line lists more hosts, and the file lacks the key for one. A hashed line has room for one name only.
    fn lacks_alias(&self, file: &TextFile, wanted: &Entry<'_>) -> bool {
        let same_key = || file.lines.iter().filter_map(|line| Entry::parse(line)).filter(|its| its.key == wanted.key);
        let mut aliases = wanted.hosts.split(',').filter(|_| !self.hash_host && wanted.hosts.contains(','));
        aliases.any(|alias| !same_key().any(|entry| entry.names(alias)))
    }

    fn plan(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let (mut file, name) = (TextFile::open(host, &self.path)?, self.name.0.as_str());
        if self.given().next().is_none() {
            file.put(None, |line| Entry::parse(line).is_some_and(|entry| entry.marker.is_empty() && entry.names(name)));
        }
        let given: Vec<_> = self.given().filter_map(|line| Some((line, Entry::parse(line)?))).collect();
        for (line, wanted) in &given {
            let is_rival =
                |entry: &Entry<'_>| (entry.marker, entry.kind) == (wanted.marker, wanted.kind) && entry.names(name);
            let is_it =
                |line: &str| Entry::parse(line).is_some_and(|entry| is_rival(&entry) && entry.key == wanted.key);
            if self.state == Presence::Absent {
                file.put(None, is_it);
            } else if !file.lines.iter().any(|line| is_it(line)) || self.lacks_alias(&file, wanted) {
                let is_given = |entry: &Entry<'_>| given.iter().any(|(_, other)| other.key == entry.key);
                let is_outdated = |entry: Entry<'_>| entry.marker.is_empty() && is_rival(&entry) && !is_given(&entry);
                let hosts = if self.hash_host {
                    hashed(name, &crate::secret::random_bytes::<20>())
                } else {
                    wanted.hosts.into()
                };
                file.put(Some(line.replacen(wanted.hosts, &hosts, 1)), |line| {
                    Entry::parse(line).is_some_and(is_outdated)
                });
            }
        }
        file.save(host)?;
        Plan::returning(
            fields! {"name" => name, "path" => file.at.path.to_string_lossy(), "state" => self.state.to_string()},
        )
    }
}
