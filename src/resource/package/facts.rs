//! `package_facts`.

use std::collections::BTreeMap;

use super::any::Manager;
use super::dpkg::Dpkg;
use super::rpm::Rpm;
use crate::error::Result;
use crate::fields;
use crate::host::{Host, Outcome, Plan, Planned, Planner, Stop, Tier, planner};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::value::Fields;

choices! {
    pub enum Source { Auto = "auto", Apt = "apt", Rpm = "rpm", Dnf = "dnf", Dnf5 = "dnf5", Yum = "yum", Zypper = "zypper" }
}

choices! {
    pub enum Strategy { First = "first", All = "all" }
}

parameters! {
    /// Sets the fact `packages`: for each name, a list of the installed packages with `version`, `arch` and `source`.
    pub struct PackageFacts {
        /// The package managers to ask.
        manager: Vec<Source> = "auto",
        /// Whether to stop at the first that has packages.
        strategy: Strategy = "first",
    }
}

impl Module for PackageFacts {
    const NAMES: &[&str] = &["ansible.builtin.package_facts"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(planner(move |host| {
            let mut packages: BTreeMap<String, Vec<Value>> = BTreeMap::new();
            for package in self.gather(host)? {
                packages.entry(package["name"].to_string()).or_default().push(Value::from_pairs(package));
            }
            let packages = packages.into_iter().map(|(name, found)| (name, Value::from(found)));
            let facts = fields! {"packages" => Value::from_pairs(packages)};
            let result = fields! {"ansible_facts" => Value::from_pairs(facts.clone())};
            Ok(Plan::Done(Outcome { result, variables: facts.into(), tier: Tier::Facts, ..Outcome::default() }))
        }))
    }
}

impl PackageFacts {
    fn gather(&self, host: &mut Host<'_>) -> Planned<Vec<Fields>> {
        host.want(&Dpkg);
        let mut sources = self.manager.clone();
        if sources.contains(&Source::Auto) {
            let is_debian = host.get(&Manager)? == "apt";
            sources = if is_debian { vec![Source::Apt, Source::Rpm] } else { vec![Source::Rpm, Source::Apt] };
        }
        let (mut all, mut failure) = (Vec::new(), None);
        for source in sources {
            match if source == Source::Apt { debian_packages(host) } else { rpm_packages(host) } {
                Ok(packages) => all.extend(packages),
                Err(Stop::Failed(error)) => failure = failure.or(Some(error)),
                Err(stop) => return Err(stop),
            }
            if self.strategy == Strategy::First && !all.is_empty() {
                break;
            }
        }
        failure.filter(|_| all.is_empty()).map_or(Ok(all), |error| Err(error.into()))
    }
}

fn debian_packages(host: &mut Host<'_>) -> Planned<Vec<Fields>> {
    let database = host.get(&Dpkg)?;
    let installed = database.packages.iter().filter(|(_, record)| record.has_files());
    let described = installed.map(|(name, record)| {
        fields! {
            "name" => name, "version" => &record.version, "arch" => &record.architecture,
            "category" => &record.section, "source" => "apt",
        }
    });
    Ok(described.collect())
}

fn rpm_packages(host: &mut Host<'_>) -> Planned<Vec<Fields>> {
    let packages = host.get(&Rpm("/".into()))?;
    let described = packages.iter().map(|package| {
        fields! {
            "name" => &package.name, "version" => &package.version, "release" => &package.release,
            "epoch" => package.epoch, "arch" => &package.architecture, "source" => "rpm",
        }
    });
    Ok(described.collect())
}
