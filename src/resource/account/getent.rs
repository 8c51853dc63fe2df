use bstr::ByteSlice;
use indexmap::IndexMap;

use crate::error::{Blocker, Error, Result};
use crate::host::{Host, Outcome, Plan, Planned, Planner, Stop, Tier, planner};
use crate::remote::Script;
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::query::Query;
use crate::resource::system::values::Name;
use crate::resource::{Controller, Module};
use crate::template::{Value, Var, Vars};
use crate::{fields, sh};

/// getent's status for a key that is not there.
const NO_SUCH_KEY: i32 = 2;

parameters! {
    /// Reads a database of the name service into the fact `getent_` and its name.
    pub struct Getent {
        /// The database, such as `passwd` or `hosts`.
        database: Name,
        /// The one entry to read. Without it, all are read.
        key: Option<String>,
        /// The source to ask, such as `files`.
        service: Option<Name>,
        /// What separates the fields: a colon for accounts, and otherwise blanks.
        split: Option<String>,
        /// Fail if `key` is not there. If not, its value is null.
        fail_key: bool = true,
    }
}

impl Module for Getent {
    const NAMES: &[&str] = &["ansible.builtin.getent"];

    fn prepare(mut self, _: &Controller<'_>) -> Result<Planner> {
        self.key.take_if(|key| key.is_empty());
        self.split = self.split.take().filter(|split| !split.is_empty()).or(self.accounts().map(|_| ":".into()));
        Ok(planner(move |host| {
            let (name, mut outcome) =
                (format!("getent_{}", self.database), Outcome { tier: Tier::Facts, ..Outcome::default() });
            let var = match self.read(host) {
                Ok(entries) => {
                    outcome.result = fields! {"ansible_facts" => Value::from_pairs([(name.as_str(), entries.clone())])};
                    Var::Value(entries)
                }
                Err(Stop::Unknown(reason)) => {
                    Var::Blocked(Blocker::Unknown(outcome.result_unknown.insert(reason).as_str().into()))
                }
                Err(stop) => return Err(stop),
            };
            outcome.variables = Vars([(name.into(), var)].into());
            Ok(Plan::Done(outcome))
        }))
    }
}

impl Getent {
    fn accounts(&self) -> Option<Database> {
        match self.database.0.as_str() {
            "passwd" | "shadow" => Some(Database::Users),
            "group" | "gshadow" => Some(Database::Groups),
            _ => None,
        }
    }

    fn read(&self, host: &mut Host<'_>) -> Planned<Value> {
        let service = Script::words(self.service.iter().map(|service| sh!("-s {}", service)));
        let query = Query::<true>(sh!("getent {} -- {} {}", service, self.database, Script::words(&self.key)));
        host.want(&query);
        if !host.is_check() {
            host.settled("the database")?;
        }
        let unknown = || Stop::Unknown(format!("an earlier task may change the {} database", self.database));
        if let Some(database) = self.accounts() {
            let planned = host.predicted_from(&Account(database, String::new()), |account| account.0 == database);
            if planned.iter().any(|(account, _)| self.key.as_ref().is_none_or(|key| *key == account.1)) {
                return Err(unknown());
            }
        }
        let output = query.output(host)?;
        match &self.key {
            Some(key) if output.status == NO_SUCH_KEY => match self.fail_key {
                _ if host.is_uncertain() => Err(unknown()),
                true => Err(Error::new(format!("the {} database has no '{key}'", self.database)).into()),
                false => Ok(Value::from_pairs([(key.as_str(), Value::from(()))])),
            },
            _ => Ok(self.parse(&output.success()?.to_str_lossy())),
        }
    }

    /// A key with several entries has a list of them.
    fn parse(&self, text: &str) -> Value {
        let mut entries: IndexMap<&str, Vec<Value>> = IndexMap::new();
        for line in text.lines() {
            let fields: Vec<_> = match &self.split {
                Some(separator) => line.split(separator.as_str()).collect(),
                None => line.split_whitespace().collect(),
            };
            if let Some((key, rest)) = fields.split_first() {
                entries.entry(key).or_default().push(rest.iter().copied().collect());
            }
        }
        let one_or_all = |mut all: Vec<Value>| if all.len() == 1 { all.remove(0) } else { all.into() };
        Value::from_pairs(entries.into_iter().map(|(key, all)| (key, one_or_all(all))))
    }
}
