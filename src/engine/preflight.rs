//! Finds what a project asks for and push lacks, before anything is changed.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::playbook::{Action, Call, Keyword, Play};
use crate::resource::{self, Definition};
use crate::yaml::Data;

pub(super) fn module_of(call: &Call) -> Result<&'static Definition> {
    resource::find(&call.module).ok_or_else(|| {
        let names = resource::definitions().flat_map(|module| module.short_names().chain(module.names.iter().copied()));
        Error::new(format!("push has no module `{}`", call.module)).at(&call.place).nearest(&call.module, names)
    })
}

fn check_call(call: &Call) -> Result<()> {
    let schema = (module_of(call)?.schema)();
    for arguments in &call.arguments {
        let Data::Map(entries) = arguments.data() else { continue };
        for (key, _) in entries.values().filter(|(key, _)| !key.is_dynamic()) {
            schema
                .check_name(&key.literal().to_string())
                .map_err(|error| error.within(&call.module).at(key.place()))?;
        }
    }
    Ok(())
}

/// The faults of tasks that are sure to be reached. One behind a condition fails only if it is.
pub fn check_project(plays: &[Arc<Play>]) -> Vec<Error> {
    let mut faults = Vec::new();
    for task in plays.iter().flat_map(|play| play.tasks.iter()) {
        task.visit(&mut |task| match &task.action {
            Action::Call(call) if task.keywords.get(Keyword::When).is_none() => faults.extend(check_call(call).err()),
            _ => {}
        });
    }
    faults
}
