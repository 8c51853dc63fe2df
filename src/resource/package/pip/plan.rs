//! From pip's list of packages to a run of pip, if one is needed.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;

use super::requirement::{canonical, is_met, split};
use super::{Pip, State, Task, logins};
use crate::error::{Error, Result};
use crate::host::{Diff, Fact, Host, Outcome, Plan, Planned, Probe, Stop};
use crate::remote::Script;
use crate::resource::file::{Follow, absolute, locate};
use crate::resource::package::query::after_writes;
use crate::resource::package::transaction::{Versions, judge, run, show, switches};
use crate::resource::system::command::split_words;
use crate::resource::system::values::tool_path;
use crate::{fields, sh};

/// With these, pip does more than the names ask for, or does it somewhere else.
const SPECIAL_OPTIONS: [&str; 15] = [
    "--target",
    "-t",
    "--prefix",
    "--root",
    "--upgrade",
    "-U",
    "--force-reinstall",
    "--ignore-installed",
    "-I",
    "--requirement",
    "-r",
    "--constraint",
    "-c",
    "--editable",
    "-e",
];

/// The packages of one pip, by the script that defines `_pip`. None if there is no such pip.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Environment(Script);

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("pip's packages")
    }
}

impl Fact for Environment {
    type State = Option<Arc<Versions>>;

    fn probes(environments: &[Environment]) -> Vec<Probe<Environment>> {
        let probe = |environment: &Environment| {
            let script = sh!("({}\nPYTHONDONTWRITEBYTECODE=1 \"$_pip\" list --format=freeze)", environment.0);
            Probe::single(environment, script, |_, output| {
                if output.status == 127 {
                    return Ok(None);
                }
                let text = output.success()?.to_str_lossy();
                let rows = text.lines().filter_map(|line| line.split_once("=="));
                Ok(Some(Arc::new(rows.map(|(name, version)| (canonical(name), version.to_owned())).collect())))
            })
        };
        environments.iter().map(probe).collect()
    }
}

impl Pip {
    /// Whether pip has work to do, where the list of packages tells.
    fn has_work(&self, installed: &Versions) -> Option<bool> {
        let is_special = |word: &str| SPECIAL_OPTIONS.contains(&word.split('=').next().unwrap_or(word));
        if self.requirements.is_some() || self.editable || self.extra_args.split_whitespace().any(is_special) {
            return None;
        }
        let met: Vec<_> = self.name.iter().map(|name| is_met(name, installed)).collect();
        match self.state {
            State::Absent if self.name.iter().any(|name| name.contains("://")) => None,
            State::Absent => Some(self.name.iter().any(|name| installed.contains_key(&split(name).0))),
            State::Reinstall => Some(true),
            _ if met.contains(&Some(false)) => Some(true),
            State::Present if !met.contains(&None) => Some(false),
            _ => None,
        }
    }
}

impl Task {
    pub(super) fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        let pip = &self.pip;
        if pip.name.is_empty() && pip.requirements.is_none() {
            host.warn("pip was given neither a name nor a file of requirements");
            return Ok(Plan::Done(self.outcome.clone()));
        }
        let folder = pip.chdir.as_ref().map(|folder| absolute(host, folder)).transpose()?;
        let within = |path: &PathBuf| {
            folder.as_ref().filter(|_| !path.starts_with("~")).map_or(path.clone(), |folder| folder.join(path))
        };
        let home = pip.virtualenv.as_ref().map(|path| absolute(host, &within(path))).transpose()?;
        let environment = self.environment(home.as_ref());
        host.want(&environment);
        let is_new = match &home {
            Some(home) => locate(host, &home.join("bin/activate"), Follow::Yes)?.inode.is_none(),
            None => false,
        };
        after_writes(host)?;
        let found = host.get(&environment)?;
        let creation = home.filter(|_| is_new && found.is_none());
        let missing = || Stop::Missing(Error::new("pip is not installed on the host"));
        let before = found.or_else(|| creation.as_ref().map(|_| Arc::default())).ok_or_else(missing)?;
        let has_work = if creation.is_some() { Some(true) } else { pip.has_work(&before) };
        let mut outcome = self.outcome.clone();
        outcome
            .result
            .extend(fields! {"cmd" => format!("pip {}", self.arguments.join(" ")), "stdout" => "", "stderr" => ""});
        match (has_work, host.is_check()) {
            (Some(false), _) => Ok(Plan::Done(outcome)),
            (None, true) => Err(Stop::Unknown("only pip can tell what it would install".into())),
            (Some(true), true) => self.predict(host, environment, before, outcome),
            (_, false) => {
                let reinstalls = pip.state == State::Reinstall;
                run(self.script(&environment, folder, creation.as_ref())?, 0, move |host, output| {
                    let after = host.get(&environment)?.unwrap_or_default();
                    let mut judged = judge(host, output, (&before, &after), None);
                    // The list shows neither new files under an old version nor those under `--target`.
                    judged.changed |= creation.is_some() || output.stdout.contains_str("Successfully installed");
                    judged.changed |= reinstalls && output.status == 0;
                    judged.result = outcome.result.clone().into_iter().chain(judged.result).collect();
                    Ok(Plan::Done(judged))
                })
            }
        }
    }

    fn environment(&self, home: Option<&PathBuf>) -> Environment {
        let program = match (home, &self.pip.executable) {
            (Some(home), _) => sh!("{}", home.join("bin/pip")),
            (_, Some(program)) => tool_path(program),
            _ => sh!("$(command -v pip3 || echo pip)"),
        };
        Environment(sh!("{}\nexport PIP_DISABLE_PIP_VERSION_CHECK=1; _pip={}", self.exports, program))
    }

    fn script(&self, environment: &Environment, folder: Option<PathBuf>, creation: Option<&PathBuf>) -> Result<Script> {
        let (pip, mut script) = (&self.pip, environment.0.clone());
        script.then(folder.iter().map(|folder| sh!("cd {} || exit", folder)).collect());
        script.then(pip.umask.iter().map(|umask| sh!("umask {}", umask)).collect());
        if pip.break_system_packages {
            script.then(sh!("export PIP_BREAK_SYSTEM_PACKAGES=1"));
        }
        if let Some(home) = creation {
            let mut words =
                split_words(&pip.virtualenv_command).ok_or("`virtualenv_command` has a quote that is never closed")?;
            words.extend(pip.virtualenv_python.iter().map(|python| format!("--python={python}")));
            let shared = switches([(pip.virtualenv_site_packages, "--system-site-packages")]);
            script.then(sh!("{} {} {} || exit", Script::words(words), shared, home));
        }
        script.then(logins::running(&self.arguments));
        Ok(script)
    }

    fn predict(
        &self,
        host: &mut Host<'_>,
        environment: Environment,
        before: Arc<Versions>,
        outcome: Outcome,
    ) -> Planned<Plan> {
        let mut after = (*before).clone();
        for requirement in &self.pip.name {
            let (name, bounds) = split(requirement);
            if self.pip.state == State::Absent {
                after.remove(&name);
            } else if is_met(requirement, &before) == Some(false) {
                after.insert(name, bounds.trim_start_matches("==").into());
            }
        }
        if !show(host, &before, &after) {
            host.show(Diff::new("packages").note("pip would install"));
        }
        host.reach_unknown();
        host.predict(environment, Some(before), Some(Arc::new(after)));
        Ok(Plan::Done(Outcome { changed: true, ..outcome }))
    }
}
