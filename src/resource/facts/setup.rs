use std::sync::Arc;

use super::network::{NETWORK, interface_fact};
use super::platform::CORE;
use super::{FactGroup, Group, groups};
use crate::error::{Blocker, Result};
use crate::fields;
use crate::host::{Host, Outcome, Plan, Planned, Planner, Tier, planner};
use crate::resource::{Controller, Module};
use crate::template::value::{Fields, one_or_many};
use crate::template::{Value, Var, Vars};

/// An interface's fact must not pass for a connection variable such as `ansible_host`.
const RESERVED_NAMES: [&str; 14] = [
    "host",
    "port",
    "user",
    "pass",
    "connection",
    "become",
    "ssh",
    "su",
    "doas",
    "private",
    "python",
    "shell",
    "timeout",
    "push",
];

parameters! {
    /// Gathers facts. Unless the result is registered, costly ones are read only when they are first used.
    pub struct Setup {
        /// Which facts: `all`, `min`, `hardware`, `network`, `virtual` or the name of a fact, and with `!` which not.
        gather_subset: Vec<String> = "all",
        /// Keep only facts whose names match one of these globs.
        filter: Vec<String>,
        /// The folder of the host's own `.fact` files.
        fact_path: String = "/etc/ansible/facts.d",
        /// How many seconds each mounted file system gets to answer.
        gather_timeout: u32 = 10,
    }
}

impl Module for Setup {
    const NAMES: &[&str] = &["ansible.builtin.setup", "ansible.builtin.gather_facts"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let is_eager = controller.is_registered;
        Ok(planner(move |host| {
            let core = host.get(&FactGroup(CORE.into()))?;
            let mut facts = Vars::from((*core).clone());
            for group in groups().filter(|group| self.includes(group)) {
                let name: Arc<str> = match group.name {
                    "local" => format!("local:{}", self.fact_path).into(),
                    "mounts" => format!("mounts:{}", self.gather_timeout).into(),
                    name => name.into(),
                };
                let interfaces =
                    core.get("interfaces").filter(|_| group.name == NETWORK).into_iter().flat_map(one_or_many);
                let interfaces = interfaces
                    .map(|name| interface_fact(&name.to_string()))
                    .filter(|name| !RESERVED_NAMES.iter().any(|reserved| name.starts_with(reserved)));
                for fact in group.facts.split_whitespace().map(str::to_owned).chain(interfaces) {
                    facts
                        .0
                        .entry(fact.into())
                        .or_insert(Var::Blocked(Blocker::Facts { group: name.clone(), everywhere: false }));
                }
            }
            facts.0.retain(|name, _| self.keeps(name));
            let result = if is_eager {
                fields! {"ansible_facts" => Value::from_pairs(read_all(host, &facts)?)}
            } else {
                Fields::new()
            };
            Ok(Plan::Done(Outcome { result, variables: facts, tier: Tier::Facts, ..Outcome::default() }))
        }))
    }
}

/// The name that a fact has as a variable of its own.
fn prefixed(name: &str) -> String {
    format!("ansible_{}", name.trim_start_matches("ansible_"))
}

fn read_all(host: &mut Host<'_>, facts: &Vars) -> Planned<Fields> {
    let value = |(name, var): (&Arc<str>, &Var)| {
        let value = match var {
            Var::Blocked(Blocker::Facts { group, .. }) => host.get(&FactGroup(group.clone()))?.get(name).cloned(),
            Var::Value(value) => Some(value.clone()),
            _ => None,
        };
        Ok(value.map(|value| (prefixed(name).into(), value)))
    };
    // Asking for every group before giving up on any gets them all in one request.
    facts.0.iter().map(value).collect::<Vec<Planned<_>>>().into_iter().filter_map(Result::transpose).collect()
}

impl Setup {
    fn includes(&self, group: &Group) -> bool {
        let names = |word: &str| {
            word == group.subset || word == group.name || group.facts.split_whitespace().any(|fact| fact == word)
        };
        let (refused, asked): (Vec<_>, Vec<_>) =
            self.gather_subset.iter().map(String::as_str).partition(|word| word.starts_with('!'));
        let by_default =
            group.subset == "min" || asked.contains(&"all") || (asked.is_empty() && !refused.contains(&"!all"));
        asked.iter().any(|word| names(word)) || (by_default && !refused.iter().any(|word| names(&word[1..])))
    }

    fn keeps(&self, name: &str) -> bool {
        let fits = |glob: &String| {
            glob::Pattern::new(glob).is_ok_and(|glob| glob.matches(name) || glob.matches(&prefixed(name)))
        };
        self.filter.is_empty() || self.filter.iter().any(fits)
    }
}
