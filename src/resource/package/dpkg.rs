//! dpkg's database, which one query reads for all tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;

use super::transaction::Versions;
use crate::error::Result;
use crate::host::{Fact, Probe};
use crate::sh;

const FORMAT: &str =
    r"${Package}\t${Architecture}\t${Version}\t${db:Status-Want}\t${db:Status-Status}\t${Section}\t${Provides}\n";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dpkg;

#[derive(Clone, Default, PartialEq)]
pub struct Database {
    architecture: String,
    /// By name, with `:architecture` after it for a foreign package.
    pub packages: BTreeMap<String, Record>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Record {
    pub architecture: String,
    pub version: String,
    pub selection: String,
    pub status: String,
    pub section: String,
    pub provides: Vec<String>,
    /// It came as a dependency, so autoremove may take it.
    pub is_automatic: bool,
}

impl Record {
    pub fn is_installed(&self) -> bool {
        matches!(self.status.as_str(), "installed" | "triggers-pending" | "triggers-awaited")
    }

    /// More of it is there than its settings.
    pub fn has_files(&self) -> bool {
        !matches!(self.status.as_str(), "config-files" | "not-installed")
    }

    fn describe(&self) -> String {
        let status = (!self.is_installed()).then_some(self.status.as_str());
        let selection = (self.has_files() && self.selection != "install").then_some(self.selection.as_str());
        let automatic = (self.has_files() && self.is_automatic).then_some("automatic");
        let remarks = [status, selection, automatic].into_iter().flatten();
        remarks.fold(self.version.clone(), |text, remark| format!("{text} ({remark})"))
    }
}

impl Database {
    /// A package's name without an architecture that goes without saying.
    pub fn key<'a>(&self, name: &'a str) -> &'a str {
        match name.split_once(':') {
            Some((bare, its)) if ["all", "any", "native", &self.architecture].contains(&its) => bare,
            _ => name,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Record> {
        self.packages.get(self.key(name))
    }

    pub fn installed(&self, name: &str) -> Option<&Record> {
        self.get(name).filter(|record| record.is_installed())
    }

    pub fn is_provided(&self, name: &str) -> bool {
        self.packages.values().any(|record| record.is_installed() && record.provides.iter().any(|its| its == name))
    }

    pub fn versions(&self) -> Versions {
        self.packages.iter().map(|(name, record)| (name.clone(), record.describe())).collect()
    }

    /// Takes in one line of `apt-get --simulate`, such as `Inst tree [2.0-1] (2.1-1 Debian:12/stable [amd64])`.
    pub fn imagine(&mut self, line: &str) {
        let mut words = line.split(' ');
        let (Some(action), Some(name)) = (words.next(), words.next()) else { return };
        let key = self.key(name).to_owned();
        match action {
            "Inst" => {
                let new = Record { selection: "install".into(), is_automatic: true, ..Record::default() };
                let record = self.packages.entry(key).or_insert(new);
                record.version = words.find_map(|word| word.strip_prefix('(')).unwrap_or_default().into();
                record.architecture =
                    words.find_map(|word| word.strip_prefix('[')?.strip_suffix("])")).unwrap_or_default().into();
                record.status = "installed".into();
            }
            "Conf" => self.packages.get_mut(&key).into_iter().for_each(|record| record.status = "installed".into()),
            "Remv" | "Purg" => _ = self.packages.remove(&key),
            _ => {}
        }
    }

    fn parse(architecture: &str, table: &str, marks: &str) -> Result<Database> {
        let mut database = Database { architecture: architecture.trim().into(), ..Database::default() };
        let automatic: BTreeSet<_> =
            marks.split("\n\n").filter_map(automatic_name).map(|name| database.key(&name).to_owned()).collect();
        for line in table.lines() {
            let columns: Vec<_> = line.split('\t').map(str::to_owned).collect();
            let Ok([name, architecture, version, selection, status, section, provides]) = <[_; 7]>::try_from(columns)
            else {
                return Err(format!("cannot understand dpkg-query's output: {line}").into());
            };
            let key = database.key(&format!("{name}:{architecture}")).to_owned();
            let provides = provides.split(',').filter_map(|one| one.split_whitespace().next()).map(str::to_owned);
            let (provides, is_automatic) = (provides.collect(), automatic.contains(&key));
            let record = Record { architecture, version, selection, status, section, provides, is_automatic };
            database.packages.insert(key, record);
        }
        Ok(database)
    }
}

/// The value of a one-line field in a paragraph of Debian's control format.
pub fn control_field<'a>(paragraph: &'a str, name: &str) -> Option<&'a str> {
    paragraph.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn automatic_name(paragraph: &str) -> Option<String> {
    let field = |name| control_field(paragraph, name);
    (field("Auto-Installed")? == "1").then_some(format!("{}:{}", field("Package")?, field("Architecture")?))
}

impl Fact for Dpkg {
    type State = Arc<Database>;
    const LASTING: bool = true;

    fn probes(facts: &[Dpkg]) -> Vec<Probe<Dpkg>> {
        let scripts = [
            sh!("dpkg --print-architecture"),
            sh!("dpkg-query --show --showformat {}", FORMAT),
            sh!("[ ! -e /var/lib/apt/extended_states ] || cat /var/lib/apt/extended_states"),
        ];
        vec![Probe::shell(facts, scripts, |_, [architecture, table, marks]| {
            let [architecture, table, marks] =
                [architecture.success()?, table.success()?, marks.success()?].map(|bytes| bytes.to_str_lossy());
            Ok(vec![Database::parse(&architecture, &table, &marks).map(Arc::new)])
        })]
    }
}
