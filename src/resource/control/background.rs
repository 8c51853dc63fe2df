//! Tasks with `async`, and `async_status`, which asks after them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::host::{Outcome, Plan, Planner, Stop, planner};
use crate::remote::{Output, Script};
use crate::resource::{Controller, Module};
use crate::template::value::Fields;
use crate::{fields, sh};

/// What `timeout` exits with when it has ended a command.
const TIMED_OUT: i32 = 124;

enum Job {
    /// It runs on the host, and this makes a result of its output.
    Detached(Box<dyn FnOnce(Output) -> Planner + Send + Sync>),
    Finished(Planner),
}

static JOBS: Mutex<BTreeMap<String, Job>> = Mutex::new(BTreeMap::new());

fn folder(id: &str) -> Script {
    sh!(r#""$HOME"/.ansible_async/{}"#, id)
}

fn status(id: &str, finished: bool) -> Fields {
    fields! {"ansible_job_id" => id, "started" => true, "finished" => finished, "results_file" => format!("~/.ansible_async/{id}")}
}

fn within(seconds: u64, script: Script) -> Script {
    sh!("{} | timeout {} /bin/sh", sh!("{\n{}\n} </dev/null\n", script).as_input(), seconds)
}

/// Has the host end a task's command after `seconds`, when the run has stopped waiting for it.
pub fn bound(task: Planner, seconds: u64) -> Planner {
    planner(move |host| match task(host)? {
        Plan::Run(script, finish) => Ok(Plan::Run(within(seconds, script), finish)),
        other => Ok(other),
    })
}

/// Leaves a task's command running on the host for at most `seconds`. A task that runs no command is simply done.
pub fn detach(task: Planner, seconds: u64) -> Planner {
    let id = format!("j{}", data_encoding::HEXLOWER.encode(&crate::secret::random_bytes::<8>()));
    planner(move |host| match task(host)? {
        Plan::Run(script, finish) => {
            JOBS.lock().insert(id.clone(), Job::Detached(finish));
            let start = sh!(
                r#"_job={}; (umask 077; mkdir -p "$_job") || exit
                (trap '' HUP; {} >"$_job/out" 2>"$_job/err"; echo $? >"$_job/status") </dev/null >/dev/null 2>&1 &"#,
                folder(&id),
                within(seconds, script)
            );
            let result = status(&id, false);
            Ok(Plan::Run(
                start,
                Box::new(|output| {
                    Outcome { result, changed: true, failure: output.success().err(), ..Outcome::default() }.into()
                }),
            ))
        }
        Plan::Done(mut outcome) => {
            JOBS.lock().insert(
                id.clone(),
                Job::Finished(Outcome { result: outcome.result.clone(), ..Outcome::default() }.into()),
            );
            outcome.result.extend(status(&id, true));
            Ok(Plan::Done(outcome))
        }
        other => Ok(other),
    })
}

choices! {
    pub enum Mode { Status = "status", Cleanup = "cleanup" }
}

parameters! {
    /// Returns the result of a task that this run started with `async` and `poll: 0`, once it has `finished`.
    pub struct AsyncStatus {
        /// The task's `ansible_job_id`.
        jid: String,
        /// `cleanup` removes the job's files from the host.
        mode: Mode = "status",
    }
}

impl Module for AsyncStatus {
    const NAMES: &[&str] = &["ansible.builtin.async_status"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let id: Arc<str> = self.jid.into();
        Ok(planner(move |_| {
            let (id, script) = match (JOBS.lock().get(&*id), self.mode) {
                (None, _) => return Err(Stop::Missing(Error::new(format!("`jid`: this run has started no job {id}")))),
                (_, Mode::Cleanup) => (id.clone(), sh!("rm -rf {}", folder(&id))),
                (Some(Job::Finished(result)), _) => return Ok(Plan::Then(with_status(result.clone(), id.clone()))),
                _ => (id.clone(), sh!(r#"cd {} && [ -s status ] && cat status out && cat err >&2"#, folder(&id))),
            };
            Ok(Plan::Run(
                script,
                Box::new(
                    move |output| {
                        if self.mode == Mode::Cleanup { Outcome::default().into() } else { collect(id, output) }
                    },
                ),
            ))
        }))
    }
}

/// `printed` is the job's exit status on a line of its own and then its output, or nothing while it runs.
fn collect(id: Arc<str>, printed: Output) -> Planner {
    let finished = printed
        .stdout
        .split_once_str("\n")
        .and_then(|(status, stdout)| Some((status.to_str().ok()?.parse().ok()?, stdout.to_vec())));
    let Some((status_code, stdout)) = finished else {
        return Outcome { result: status(&id, false), ..Outcome::default() }.into();
    };
    let mut jobs = JOBS.lock();
    let result = match jobs.remove(&*id) {
        Some(Job::Detached(finish)) if status_code != TIMED_OUT => {
            finish(Output { status: status_code, stdout, stderr: printed.stderr })
        }
        Some(Job::Finished(result)) => result,
        _ => Outcome {
            failure: Some(Error::new("the job did not end in the time that `async` allows")),
            ..Outcome::default()
        }
        .into(),
    };
    jobs.insert(id.to_string(), Job::Finished(result.clone()));
    with_status(result, id)
}

fn with_status(result: Planner, id: Arc<str>) -> Planner {
    planner(move |host| match result(host)? {
        Plan::Done(mut outcome) => {
            outcome.result.extend(status(&id, true));
            Ok(Plan::Done(outcome))
        }
        other => Ok(other),
    })
}
