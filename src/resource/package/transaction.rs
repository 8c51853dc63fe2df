//! Running a package manager: wait for its lock, and judge the change by what is installed before and after.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;

use crate::error::Result;
use crate::fields;
use crate::host::{Diff, DiffLine, Host, Outcome, Plan, Planned, planner};
use crate::remote::{Channel, Output, Poll, Script};
use crate::template::Value;
use crate::template::value::Fields;

pub const LOCK_PAUSE: Duration = Duration::from_secs(1);

/// What apt, dpkg and dnf say when another process has the lock.
const LOCKED: [&str; 4] =
    ["Could not get lock", "lock was locked by", "is locked by another process", "already locked by"];

/// Each package, and its version as a diff shows it.
pub type Versions = BTreeMap<String, String>;

pub fn is_locked(output: &Output) -> bool {
    output.status != 0 && LOCKED.iter().any(|words| output.stderr.contains_str(words))
}

/// Runs a script, again while the lock is held, and goes on with its output.
pub fn run(
    script: Script,
    lock_timeout: u64,
    next: impl Fn(&mut Host<'_>, &Output) -> Planned<Plan> + Send + Sync + 'static,
) -> Planned<Plan> {
    let again = move |result: &Result<Output>, waited: Duration| {
        (result.as_ref().is_ok_and(is_locked) && waited.as_secs() < lock_timeout).then_some(LOCK_PAUSE)
    };
    poll(Poll { script, channel: Channel::Kept, delay: Duration::ZERO, again: Box::new(again) }, next)
}

pub fn poll(
    poll: Poll,
    next: impl Fn(&mut Host<'_>, &Output) -> Planned<Plan> + Send + Sync + 'static,
) -> Planned<Plan> {
    let next = Arc::new(next);
    Ok(Plan::Poll(
        poll,
        Box::new(move |result| planner(move |host| next(host, result.as_ref().map_err(Clone::clone)?))),
    ))
}

/// Shows how the packages differ, and says whether they do.
pub fn show(host: &mut Host<'_>, before: &Versions, after: &Versions) -> bool {
    let mut diff = Diff::new("packages");
    for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        diff.lines.extend(match (before.get(name), after.get(name)) {
            (Some(old), Some(new)) => (old != new).then(|| DiffLine::Note(format!("{name} {old} -> {new}"))),
            (Some(old), None) => Some(DiffLine::Removed(format!("{name} {old}"))),
            (None, new) => new.map(|new| DiffLine::Added(format!("{name} {new}").trim_end().into())),
        });
    }
    host.show(diff);
    before != after
}

/// The return values of a package manager's run.
pub fn printed(output: &Output) -> Fields {
    let mut result = fields! {"rc" => output.status};
    for (name, bytes) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
        let text = bytes.to_str_lossy();
        result.extend(fields! {name => &*text, format!("{name}_lines") => Value::from_iter(text.lines())});
    }
    result
}

/// How a run went. `unmet` names what the task asks for and the host still lacks.
pub fn judge(
    host: &mut Host<'_>,
    output: &Output,
    (before, after): (&Versions, &Versions),
    unmet: Option<String>,
) -> Outcome {
    let unmet = unmet.map(|unmet| format!("does not converge: the package manager succeeded, but {unmet}").into());
    let (changed, failure) = (show(host, before, after), output.success().err().or(unmet));
    Outcome { result: printed(output), changed, failure, ..Outcome::default() }
}

/// The words of the options that are on.
pub fn switches<const N: usize>(options: [(bool, &str); N]) -> Script {
    Script::words(options.into_iter().filter(|(is_on, _)| *is_on).map(|(_, word)| word))
}

/// Refuses a name that a package manager would take for an option.
pub fn check_name(name: &str) -> Result<()> {
    match name.starts_with('-') || name.contains(char::is_control) {
        true => Err(format!("`name` has {name:?}, which cannot be the name of a package").into()),
        false => Ok(()),
    }
}
