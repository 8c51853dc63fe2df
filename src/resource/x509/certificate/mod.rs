//! `certificate`: key, signature, chain and renewal in one task.

mod deposit;
mod parameters;
mod plan;
mod policy;

use std::sync::Arc;

use parameters::Settings;
use plan::{Stage, Task};
use policy::Policy;

use super::store::{self};
use crate::error::Result;
use crate::fields;
use crate::host::{Plan, Planner, planner};
use crate::resource::parameters::{Presence, Record, Schema};
use crate::resource::{Controller, Module};
use crate::template::Value;

/// The task's own arguments. They are read once its signing policy has been merged in.
pub struct Arguments(Value);

impl Record for Arguments {
    fn schema() -> &'static Schema {
        Settings::schema()
    }

    fn from_checked(mapping: &Value) -> Result<Arguments> {
        Ok(Arguments(mapping.clone()))
    }
}

impl Module for Arguments {
    const NAMES: &[&str] = &["push.builtin.certificate"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let settings = Settings::from_checked(&self.0)?;
        if settings.state == Presence::Absent {
            return Ok(planner(move |host| {
                let mut result = store::remove(host, &settings.path, settings.backup)?;
                result.extend(fields! {"path" => settings.path.to_string_lossy()});
                Plan::returning(result)
            }));
        }
        let task = match &settings.signing_policy {
            Some(name) => {
                Policy::task(name, &self.0, controller.scope).map_err(|error| error.within("`signing_policy`"))?
            }
            None => Task::new(settings)?,
        };
        Ok(Arc::new(task).planner(Stage::Start))
    }
}
