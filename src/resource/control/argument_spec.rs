use crate::error::{Error, Kind, Result};
use crate::host::{Outcome, Planner};
use crate::resource::parameters::Parameter;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::value::{Fields, field, is_list, is_mapping, one_or_many};
use crate::yaml::boolean;
use crate::{bail, fields};

parameters! {
    /// Checks variables against a role's `argument_specs`: that they are there, and have the right types and choices.
    pub struct ValidateArgumentSpec {
        /// Each variable's `type`, `required`, `choices`, `elements` and `options`.
        argument_spec: Fields,
        /// Values to check in place of the variables of the same names.
        provided_arguments: Option<Fields>,
    }
}

impl Module for ValidateArgumentSpec {
    const NAMES: &[&str] = &["ansible.builtin.validate_argument_spec"];
    const REACHES_HOST: bool = false;

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        for (name, spec) in &self.argument_spec {
            let value = match self.provided_arguments.as_ref().and_then(|provided| provided.get(name)) {
                Some(value) => Some(value.clone()),
                None => controller
                    .scope
                    .variable(name)
                    .or_else(|error| if error.kind == Kind::Undefined { Ok(None) } else { Err(error) })?,
            };
            check(value, spec).map_err(|error| error.within(format_args!("the argument {name}")))?;
        }
        Ok(Outcome { result: fields! {"msg" => "The arg spec validation passed"}, ..Outcome::default() }.into())
    }
}

fn check(value: Option<Value>, spec: &Value) -> Result<()> {
    let Some(value) = value.filter(|value| !value.is_none()) else {
        let is_required =
            field(spec, "required").and_then(|flag| boolean(&flag)) == Some(true) && field(spec, "default").is_none();
        return if is_required { Err(Error::new("is required")) } else { Ok(()) };
    };
    let kind = |key: &str| field(spec, key).map(|kind| kind.to_string()).unwrap_or_default();
    check_type(&value, &kind("type"))?;
    for item in if kind("type") == "list" { one_or_many(&value) } else { vec![value] } {
        check_type(&item, &kind("elements"))?;
        let is_it = |choice: &Value| {
            choice.to_string() == item.to_string() || boolean(choice).is_some_and(|flag| boolean(&item) == Some(flag))
        };
        if let Some(choices) = field(spec, "choices").filter(|choices| !one_or_many(choices).iter().any(is_it)) {
            bail!("'{item}' is not one of {choices}");
        }
        for (name, inner) in
            field(spec, "options").filter(|_| is_mapping(&item)).iter().flat_map(Fields::read).flatten()
        {
            check(field(&item, &name), &inner).map_err(|error| error.within(name))?;
        }
    }
    Ok(())
}

/// Whatever can be converted to a type passes for it.
fn check_type(value: &Value, kind: &str) -> Result<()> {
    match kind {
        "bool" => bool::read(value).map(drop),
        "int" => i64::read(value).map(drop),
        "float" => f64::read(value).map(drop),
        "dict" if !value.as_str().is_some_and(|text| text.contains(['=', '{'])) => Fields::read(value).map(drop),
        "list" if is_mapping(value) && !is_list(value) => bail!("must be a list, not a mapping"),
        _ => Ok(()),
    }
}
