use std::sync::LazyLock;

use crate::error::Result;
use crate::host::{Outcome, Planner};
use crate::resource::parameters::{Parameter, Record, Schema, Spec};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::literals::is_variable_name;
use crate::template::value::Fields;
use crate::{bail, fields};

pub struct SetFact(Fields);

impl Record for SetFact {
    fn schema() -> &'static Schema {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema {
            summary: "Sets variables on the host for the rest of the run. Each argument is a name and its value.",
            specs: vec![Spec::of::<bool>(
                &["cacheable"],
                "Has no effect: push keeps no facts between runs.",
                Some(false.into()),
            )],
            open: true,
        });
        &SCHEMA
    }

    fn from_checked(mapping: &Value) -> Result<SetFact> {
        Fields::read(mapping).map(SetFact)
    }
}

impl Module for SetFact {
    const NAMES: &[&str] = &["ansible.builtin.set_fact"];
    const REACHES_HOST: bool = false;

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let mut variables = self.0;
        variables.shift_remove("cacheable");
        if let Some(name) = variables.keys().find(|name| !is_variable_name(name)) {
            bail!("`{name}` cannot be a variable's name; use letters, digits and `_`, and start with no digit");
        }
        let result = fields! {"ansible_facts" => Value::from_pairs(variables.clone())};
        Ok(Outcome { result, variables: variables.into(), ..Outcome::default() }.into())
    }
}
