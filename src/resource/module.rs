//! What a module is, and the registry of them all.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::parameters::{Record, Schema};
use super::{acl, control, facts, file, firewall, ldap, package, service, system, x509};
use crate::error::Result;
use crate::host::Planner;
use crate::template::value::Fields;
use crate::template::{Scope, Value};

/// A module is its typed parameters, and the way from them to a planner.
pub trait Module: Record {
    /// Full names. Each is also known by its last part.
    const NAMES: &'static [&'static str];

    /// False for a module that works on the controller alone.
    const REACHES_HOST: bool = true;

    /// It acts for all hosts at once, as if it had `run_once`.
    const RUNS_ONCE: bool = false;

    /// Checks the parameters and gathers what is needed from the controller, before the host is looked at.
    /// An error that first quotes a parameter's name, like "`mode` must be", is shown at that parameter.
    fn prepare(self, controller: &Controller<'_>) -> Result<Planner>;
}

/// What a module may use on the controller.
pub struct Controller<'a> {
    pub scope: &'a Scope,
    /// Where the task is written.
    pub place: &'a crate::source::Place,
    /// The task's `environment`.
    pub environment: &'a Fields,
    /// The seconds that the task's `async` allows it.
    pub time_limit: Option<u64>,
    /// The task has `register`. If not, costly return values can be left out.
    pub is_registered: bool,
    /// The number of `-v` flags.
    pub verbosity: u8,
}

pub struct Definition {
    pub names: &'static [&'static str],
    pub reaches_host: bool,
    pub runs_once: bool,
    pub schema: fn() -> &'static Schema,
    pub prepare: fn(&Value, &Controller<'_>) -> Result<Planner>,
}

impl Definition {
    pub const fn of<M: Module>() -> Definition {
        Definition {
            names: M::NAMES,
            reaches_host: M::REACHES_HOST,
            runs_once: M::RUNS_ONCE,
            schema: M::schema,
            prepare: |arguments, controller| M::from_mapping(arguments)?.prepare(controller),
        }
    }

    pub fn short_names(&self) -> impl Iterator<Item = &'static str> {
        self.names.iter().map(|name| name.rsplit('.').next().unwrap_or(name))
    }
}

pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    [
        super::account::MODULES,
        acl::MODULES,
        control::MODULES,
        facts::MODULES,
        file::MODULES,
        firewall::MODULES,
        ldap::MODULES,
        package::MODULES,
        service::MODULES,
        system::MODULES,
        super::transfer::MODULES,
        x509::MODULES,
    ]
    .into_iter()
    .flatten()
}

pub fn find(name: &str) -> Option<&'static Definition> {
    static BY_NAME: LazyLock<HashMap<&str, &Definition>> = LazyLock::new(|| {
        let named = |module: &'static Definition| {
            module.short_names().chain(module.names.iter().copied()).map(move |name| (name, module))
        };
        // It is for `push import` alone, so it has no short name and no page in the reference.
        static IMPORT: Definition = Definition::of::<super::import::Import>();
        definitions().flat_map(named).chain([(IMPORT.names[0], &IMPORT)]).collect()
    });
    // Modules that have moved into collections are still found under these.
    let short = ["ansible.builtin.", "ansible.legacy."].iter().find_map(|prefix| name.strip_prefix(prefix));
    BY_NAME.get(short.unwrap_or(name)).copied()
}
