//! `package`: hands its arguments to the module of the host's own package manager.

use std::sync::LazyLock;

use bstr::ByteSlice;

use super::apt::Apt;
use super::dnf::Dnf;
use crate::error::Result;
use crate::host::{Fact, Planner, Probe, planner};
use crate::resource::parameters::{Record, Schema};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::value::pairs;
use crate::{bail, sh};

/// The name of the host's package manager.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Manager;

impl Fact for Manager {
    type State = String;
    const LASTING: bool = true;

    fn probes(_: &[Manager]) -> Vec<Probe<Manager>> {
        let script = sh!(
            "if [ -e /etc/debian_version ]; then echo apt; else
              for _tool in dnf yum zypper apk pacman unknown; do ! command -v $_tool >/dev/null || break; done; echo $_tool
            fi"
        );
        vec![Probe::single(&Manager, script, |_, output| Ok(output.success()?.trim().to_str_lossy().into()))]
    }
}

parameters! {
    /// Manages packages with the host's own package manager. Any other parameter goes to `apt` or `dnf`.
    pub struct Choice {
        /// The packages.
        name | pkg: Option<Value>,
        /// `present`, `absent` or `latest`.
        state: Option<String>,
        /// `apt`, `dnf` or `yum`, in place of the host's own.
        r#use: String = "auto",
    }
}

pub struct Package {
    choice: Choice,
    arguments: Value,
}

impl Record for Package {
    fn schema() -> &'static Schema {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
            let own = Choice::schema();
            Schema { summary: own.summary, specs: own.specs.clone(), open: true }
        });
        &SCHEMA
    }

    fn from_checked(mapping: &Value) -> Result<Package> {
        let arguments = Value::from_pairs(pairs(mapping).filter(|(name, _)| name.as_str() != Some("use")));
        Ok(Package { choice: Choice::from_checked(mapping)?, arguments })
    }
}

impl Module for Package {
    const NAMES: &[&str] = &["ansible.builtin.package"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let apt = Apt::from_mapping(&self.arguments).and_then(|apt| apt.prepare(controller));
        let dnf = Dnf::from_mapping(&self.arguments).and_then(|dnf| dnf.prepare(controller));
        let named = self.choice.r#use.rsplit('.').next().unwrap_or_default().to_owned();
        Ok(planner(move |host| {
            if named == "auto" {
                // Most hosts have apt, and a guess saves them a round trip.
                host.want(&super::dpkg::Dpkg);
                host.want(&super::apt_lists::Freshness);
            }
            let manager = if named == "auto" { host.get(&Manager)? } else { named.clone() };
            match manager.as_str() {
                "apt" => apt.clone()?(host),
                "dnf" | "dnf5" | "yum" => dnf.clone()?(host),
                other => bail!("the package manager is {other}, and only apt, dnf and yum are supported"),
            }
        }))
    }
}
