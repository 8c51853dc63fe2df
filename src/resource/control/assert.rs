use crate::error::{Error, Result};
use crate::fields;
use crate::host::{Outcome, Planner};
use crate::resource::parameters::{Expression, Many};
use crate::resource::{Controller, Module};

parameters! {
    /// Fails unless every condition holds.
    pub struct Assert {
        /// A condition or a list of them, written as in `when`.
        that: Expression,
        /// What to say if a condition is false.
        fail_msg | msg: Many<String>,
        /// What to say if all hold.
        success_msg: Many<String>,
        /// Say nothing if all hold.
        quiet: bool = false,
    }
}

impl Module for Assert {
    const NAMES: &[&str] = &["ansible.builtin.assert"];
    const REACHES_HOST: bool = false;

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let said = |lines: &Many<String>| Some(lines.0.join("\n")).filter(|text| !text.is_empty());
        let Some(condition) = controller.scope.first_false(self.that.0.one_or_many())? else {
            let message = said(&self.success_msg);
            let result = fields! {"msg" => message.as_deref().unwrap_or("All assertions passed")};
            return Ok(Outcome {
                result,
                shown: message.filter(|_| !self.quiet).map(Into::into),
                ..Outcome::default()
            }
            .into());
        };
        let message = said(&self.fail_msg);
        let result = fields! {
            "assertion" => condition.literal(),
            "evaluated_to" => false,
            "msg" => message.as_deref().unwrap_or("Assertion failed"),
        };
        let failure = Error::new(message.unwrap_or_else(|| format!("the assertion is false: {}", condition.literal())));
        Ok(Outcome { result, failure: Some(failure.at(condition.place())), ..Outcome::default() }.into())
    }
}
