//! rpm's database, which one query reads for all tasks.

use std::sync::Arc;

use bstr::ByteSlice;

use super::transaction::Versions;
use crate::host::{Fact, Probe};
use crate::sh;

/// The packages under a root folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rpm(pub String);

#[derive(Clone, PartialEq)]
pub struct Installed {
    pub name: String,
    pub architecture: String,
    pub epoch: Option<u32>,
    pub version: String,
    pub release: String,
}

impl Installed {
    /// `full` is like `1:2.4-1.el9`.
    fn new(name: &str, architecture: &str, full: &str) -> Option<Installed> {
        let (epoch, rest) = full.split_once(':').unwrap_or(("", full));
        let (version, release) = rest.rsplit_once('-')?;
        let [name, architecture, version, release] = [name, architecture, version, release].map(str::to_owned);
        Some(Installed { name, architecture, epoch: epoch.parse().ok(), version, release })
    }

    pub fn full_name(&self) -> String {
        format!("{}-{}-{}.{}", self.name, self.version, self.release, self.architecture)
    }

    /// The names that dnf knows it by.
    pub fn spellings(&self) -> [String; 7] {
        let Installed { name, architecture, version, release, .. } = self;
        let epoch = self.epoch.unwrap_or(0);
        [
            name.clone(),
            format!("{name}.{architecture}"),
            format!("{name}-{version}"),
            format!("{name}-{version}-{release}"),
            format!("{name}-{epoch}:{version}-{release}"),
            format!("{name}-{epoch}:{version}-{release}.{architecture}"),
            self.full_name(),
        ]
    }
}

impl Fact for Rpm {
    type State = Arc<Vec<Installed>>;
    const LASTING: bool = true;

    fn probes(roots: &[Rpm]) -> Vec<Probe<Rpm>> {
        let format = r"%{NAME} %{ARCH} %{EPOCH}:%{VERSION}-%{RELEASE}\n";
        let probe = |root: &Rpm| {
            Probe::single(root, sh!("rpm --root {} -qa --queryformat {}", root.0, format), |_, output| {
                Ok(Arc::new(output.success()?.to_str_lossy().lines().filter_map(parse_row).collect()))
            })
        };
        roots.iter().map(probe).collect()
    }
}

/// A line that starts with a name, an architecture and a version.
pub fn parse_row(line: &str) -> Option<Installed> {
    let mut words = line.split_whitespace();
    Installed::new(words.next()?, words.next()?, words.next()?)
}

pub fn versions(packages: &[Installed]) -> Versions {
    packages.iter().map(|package| (package.full_name(), String::new())).collect()
}
