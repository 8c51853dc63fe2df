use crate::error::{Kind, Result};
use crate::host::{Outcome, Planner};
use crate::resource::parameters::Expression;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields};

parameters! {
    /// Shows a message or the value of an expression.
    pub struct Debug {
        /// What to show.
        msg: Option<Value>,
        /// An expression to show with its value, written without braces.
        var: Option<Expression>,
        /// Show it only with this many `-v` flags.
        verbosity: u16 = 0,
    }
}

impl Module for Debug {
    const NAMES: &[&str] = &["ansible.builtin.debug"];
    const REACHES_HOST: bool = false;

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let (result, shown) = match (self.msg, self.var) {
            (Some(_), Some(_)) => bail!("`var` cannot be given along with `msg`"),
            _ if self.verbosity > controller.verbosity.into() => {
                return Ok(Outcome { result: fields! {"skipped" => true}, ..Outcome::default() }.into());
            }
            (message, None) => {
                let message = message.unwrap_or_else(|| "Hello world!".into());
                (fields! {"msg" => &message}, message)
            }
            (None, Some(Expression(expression))) => {
                let value = match controller.scope.evaluate(&expression) {
                    Err(error) if error.kind == Kind::Undefined => Value::from(format!("<< {} >>", error.message)),
                    other => other?,
                };
                let result = fields! {expression.literal().to_string() => value};
                (result.clone(), Value::from_pairs(result))
            }
        };
        Ok(Outcome { result, shown: Some(shown), ..Outcome::default() }.into())
    }
}
