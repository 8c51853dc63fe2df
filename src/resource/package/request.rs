//! One item of apt's `name`, and whether dpkg's database meets it.

use super::dpkg::{Database, Record};
use super::transaction::check_name;
use super::version::compare;
use crate::bail;
use crate::error::Result;

#[derive(Clone)]
pub struct Request {
    pub name: String,
    pub bound: Bound,
}

#[derive(Clone, PartialEq)]
pub enum Bound {
    Any,
    /// A version, or a glob of versions.
    Exactly(String),
    AtLeast(String),
    /// The version of this release, which only apt can tell.
    Release(String),
}

pub fn fits(glob: &str, text: &str) -> bool {
    glob == text || glob::Pattern::new(glob).is_ok_and(|glob| glob.matches(text))
}

impl Request {
    pub fn parse(text: &str) -> Result<Request> {
        check_name(text)?;
        let (name, bound) = match (text.split_once(">="), text.split_once('='), text.split_once('/')) {
            (Some((name, version)), ..) => (name, Bound::AtLeast(version.trim().into())),
            (_, Some((name, version)), _) => (name, Bound::Exactly(version.trim().into())),
            (.., Some((name, release))) => (name, Bound::Release(release.into())),
            _ => (text, Bound::Any),
        };
        let name = name.trim();
        // To apt, a last `-` means to remove the package, and a first `?` or `~` starts a search.
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+-._:*?[]".contains(c);
        if name.is_empty() || name.ends_with('-') || name.starts_with('?') || !name.chars().all(is_allowed) {
            bail!("`name` has {text:?}, which is not a package, `package=version` or `package>=version`");
        }
        Ok(Request { name: name.into(), bound })
    }

    pub fn is_glob(&self) -> bool {
        self.name.contains(['*', '?', '['])
    }

    /// Whether dpkg's database alone can tell that it is met.
    pub fn is_plain(&self) -> bool {
        !self.is_glob() && !matches!(self.bound, Bound::Release(_))
    }

    pub fn accepts(&self, record: &Record) -> bool {
        match &self.bound {
            Bound::Any | Bound::Release(_) => true,
            Bound::Exactly(version) => fits(version, &record.version),
            Bound::AtLeast(version) => compare(&record.version, version).is_ge(),
        }
    }

    /// The packages that would have to go for it to be absent.
    pub fn leftovers(&self, database: &Database, purge: bool) -> Vec<String> {
        let found: Vec<_> = match self.is_glob() {
            true => database.packages.iter().filter(|(name, _)| fits(&self.name, name)).collect(),
            false => database.packages.get_key_value(database.key(&self.name)).into_iter().collect(),
        };
        let is_left = |record: &Record| record.has_files() || (purge && record.status == "config-files");
        found
            .into_iter()
            .filter(|(_, record)| is_left(record) && self.accepts(record))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// As apt-get takes it.
    pub fn word(&self) -> String {
        match &self.bound {
            Bound::Any | Bound::AtLeast(_) => self.name.clone(),
            Bound::Exactly(version) => format!("{}={version}", self.name),
            Bound::Release(release) => format!("{}/{release}", self.name),
        }
    }
}
