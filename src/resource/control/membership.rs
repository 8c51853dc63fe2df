//! `add_host` and `group_by`, which change the inventory for the rest of the run.

use std::sync::LazyLock;

use crate::error::Result;
use crate::fields;
use crate::host::{Outcome, Planner};
use crate::inventory::Joining;
use crate::resource::parameters::{Parameter, Record, Schema};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::value::Fields;

parameters! {
    /// Adds a host to the inventory. Every other argument is a variable of that host.
    pub struct NewHost {
        /// The host's name, with or without a port.
        name | host | hostname: String,
        /// The groups to put it in.
        groups | group | groupname: Vec<String>,
    }
}

pub struct AddHost(NewHost, Fields);

impl Record for AddHost {
    fn schema() -> &'static Schema {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema {
            summary: NewHost::schema().summary,
            specs: NewHost::schema().specs.clone(),
            open: true,
        });
        &SCHEMA
    }

    fn from_checked(mapping: &Value) -> Result<AddHost> {
        let mut variables = Fields::read(mapping)?;
        variables.retain(|name, _| NewHost::schema().spec(name).is_none());
        Ok(AddHost(NewHost::from_checked(mapping)?, variables))
    }
}

impl Module for AddHost {
    const NAMES: &[&str] = &["ansible.builtin.add_host"];
    const REACHES_HOST: bool = false;
    const RUNS_ONCE: bool = true;

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let AddHost(NewHost { name, groups }, variables) = self;
        let added = fields! {"host_name" => &name, "groups" => groups.clone(), "host_vars" => Value::from_pairs(variables.clone())};
        let joining = Joining { host: Some(name), groups, parents: Vec::new(), vars: variables.into() };
        Ok(Outcome {
            result: fields! {"add_host" => Value::from_pairs(added)},
            joining: Some(Box::new(joining)),
            ..Outcome::default()
        }
        .into())
    }
}

parameters! {
    /// Puts the host in a group.
    pub struct GroupBy {
        /// The group's name. Blanks become dashes.
        key: String,
        /// The groups that it is under.
        parents: Vec<String> = "all",
    }
}

impl Module for GroupBy {
    const NAMES: &[&str] = &["ansible.builtin.group_by"];
    const REACHES_HOST: bool = false;

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let (group, parents) =
            (self.key.replace(' ', "-"), self.parents.iter().map(|name| name.replace(' ', "-")).collect::<Vec<_>>());
        let result = fields! {"add_group" => &group, "parent_groups" => parents.clone()};
        let joining = Joining { host: None, groups: vec![group], parents, vars: Default::default() };
        Ok(Outcome { result, joining: Some(Box::new(joining)), ..Outcome::default() }.into())
    }
}
