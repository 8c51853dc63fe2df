use crate::error::{Error, Result};
use crate::fields;
use crate::host::{Outcome, Planner};
use crate::resource::{Controller, Module};
use crate::template::Value;

parameters! {
    /// Fails with a message.
    pub struct Fail {
        /// What to say.
        msg: Value = "Failed as requested from task",
    }
}

impl Module for Fail {
    const NAMES: &[&str] = &["ansible.builtin.fail"];
    const REACHES_HOST: bool = false;

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(Outcome {
            failure: Some(Error::new(self.msg.to_string())),
            result: fields! {"msg" => self.msg},
            ..Outcome::default()
        }
        .into())
    }
}
