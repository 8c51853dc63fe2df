//! `pip`.

use std::cmp::Ordering;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;

use super::query::after_writes;
use super::transaction::{Versions, check_name, judge, run, show, switches};
use crate::error::{Error, Result};
use crate::host::{Diff, Fact, Host, Outcome, Plan, Planned, Planner, Probe, Stop, planner};
use crate::remote::Script;
use crate::resource::file::{Follow, absolute, locate};
use crate::resource::system::command::{exports, split_words};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields, sh};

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

fn canonical(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

/// A requirement's canonical name, and what follows it.
fn split(requirement: &str) -> (String, &str) {
    let end = requirement.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let (name, rest) = requirement.split_at(end.unwrap_or(requirement.len()));
    (canonical(name), rest.trim())
}

/// Whether a requirement is met, where that can be told without pip.
fn is_met(requirement: &str, installed: &Versions) -> Option<bool> {
    let (name, bounds) = split(requirement);
    let is_file = [".whl", ".gz", ".zip"].iter().any(|extension| requirement.ends_with(extension));
    if name.is_empty() || is_file || bounds.contains(['/', ':', ';', '@', '[']) {
        return None;
    }
    let Some(version) = installed.get(&name) else { return Some(false) };
    let mut bounds = bounds.split(',').map(str::trim).filter(|bound| !bound.is_empty());
    bounds.try_fold(true, |all, bound| Some(all && holds(version, bound)?))
}

fn holds(version: &str, bound: &str) -> Option<bool> {
    let (operator, limit) = bound.split_at(bound.find(|c| !"<>=!~".contains(c))?);
    let numbers = |text: &str| {
        let mut numbers = text.trim().split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>()?;
        while numbers.pop_if(|last| *last == 0).is_some() {}
        Some(numbers)
    };
    let order = if version == limit.trim() { Ordering::Equal } else { numbers(version)?.cmp(&numbers(limit)?) };
    match operator {
        "==" => Some(order.is_eq()),
        "!=" => Some(order.is_ne()),
        ">=" => Some(order.is_ge()),
        "<=" => Some(order.is_le()),
        ">" => Some(order.is_gt()),
        "<" => Some(order.is_lt()),
        _ => None,
    }
}

choices! {
    pub enum State { Present = "present", Absent = "absent", Latest = "latest", Reinstall = "forcereinstall" }
}

parameters! {
    /// Installs and removes Python packages. Returns `cmd`, `name`, `version`, `requirements`, `virtualenv`, and pip's
    /// `stdout` and `stderr`.
    pub struct Pip {
        /// Requirements like `bottle>=0.12,<1`, paths or URLs.
        name: Vec<String>,
        /// The version of the one package in `name`.
        version: Option<String>,
        /// A file of requirements on the host.
        requirements: Option<String>,
        /// `forcereinstall` installs them again on every run.
        state: State = "present",
        /// A virtual environment, which is made if it is missing.
        virtualenv: Option<PathBuf>,
        /// The command that makes it, such as `python3 -m venv`.
        virtualenv_command: String = "virtualenv",
        /// The Python that `virtualenv` is to use.
        virtualenv_python: Option<String>,
        /// Let a new environment see the system's packages.
        virtualenv_site_packages: bool = false,
        /// The pip to run, where there is no `virtualenv`.
        executable: Option<String>,
        /// More arguments for pip.
        extra_args: String = "",
        /// Install in editable mode.
        editable: bool = false,
        /// The folder to run in.
        chdir: Option<PathBuf>,
        /// The umask to run with, in octal.
        umask: Option<String>,
        /// Let pip change a Python that the system's package manager owns.
        break_system_packages: bool = false,
    }
}

impl Module for Pip {
    const NAMES: &[&str] = &["ansible.builtin.pip"];

    fn prepare(mut self, controller: &Controller<'_>) -> Result<Planner> {
        self.name = rejoined(&self.name);
        self.name.iter().try_for_each(|name| check_name(name))?;
        if self.executable.is_some() && self.virtualenv.is_some() {
            bail!("`executable` cannot be given along with virtualenv");
        }
        if self.requirements.is_some() && !self.name.is_empty() {
            bail!("`requirements` cannot be given along with name");
        }
        if self.umask.as_ref().is_some_and(|umask| u32::from_str_radix(umask, 8).is_err()) {
            bail!("`umask` must be octal, and in quotes");
        }
        let result = fields! {
            "name" => Value::from_iter(self.name.clone()), "version" => self.version.clone(),
            "requirements" => self.requirements.clone(),
            "virtualenv" => self.virtualenv.as_ref().map(|folder| folder.display().to_string()),
        };
        match (self.version.as_deref().filter(|version| !version.is_empty()), &mut self.name[..]) {
            (None, _) => {}
            (Some(version), [name]) if version.starts_with(['<', '>', '=', '!', '~']) => name.push_str(version),
            (Some(version), [name]) => name.push_str(&format!("=={version}")),
            _ => bail!("`version` needs exactly one package in name"),
        }
        let (arguments, exports) = (self.arguments()?, exports(controller.environment)?);
        let outcome = Outcome { result, ..Outcome::default() };
        let task = Arc::new(Task { pip: self, arguments, exports, outcome });
        Ok(planner(move |host| task.plan(host)))
    }
}

/// Puts `a>1,<2` together again after it has been split at the comma.
fn rejoined(items: &[String]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for item in items.iter().map(|item| item.trim()).filter(|item| !item.is_empty()) {
        let is_open = |last: &str| last.matches('[').count() > last.matches(']').count();
        match names.last_mut() {
            Some(last) if item.starts_with(['<', '>', '=', '!', '~']) || is_open(last) => {
                last.push_str(&format!(",{item}"))
            }
            _ => names.push(item.into()),
        }
    }
    names
}

impl Pip {
    fn arguments(&self) -> Result<Vec<String>> {
        let verb = match self.state {
            State::Present => "install",
            State::Absent => "uninstall -y",
            State::Latest => "install -U",
            State::Reinstall => "install -U --force-reinstall",
        };
        let mut words: Vec<_> = verb.split(' ').map(str::to_owned).collect();
        words.extend(split_words(&self.extra_args).ok_or("`extra_args` has a quote that is never closed")?);
        for name in &self.name {
            words.extend(self.editable.then(|| "-e".into()).into_iter().chain([name.clone()]));
        }
        words.extend(self.requirements.iter().flat_map(|file| ["-r".into(), file.clone()]));
        Ok(words)
    }

    /// Whether pip has work to do, where the list of packages tells.
    fn has_work(&self, installed: &Versions) -> Option<bool> {
        let elsewhere = ["--target", "-t", "--prefix", "--root", "--upgrade", "-U", "--force-reinstall"];
        let is_special = |word: &str| elsewhere.contains(&word.split('=').next().unwrap_or(word));
        if self.requirements.is_some() || self.editable || self.extra_args.split_whitespace().any(is_special) {
            return None;
        }
        let met: Vec<_> = self.name.iter().map(|name| is_met(name, installed)).collect();
        match self.state {
            State::Absent => Some(self.name.iter().any(|name| installed.contains_key(&split(name).0))),
            State::Reinstall => Some(true),
            _ if met.contains(&Some(false)) => Some(true),
            State::Present if !met.contains(&None) => Some(false),
            _ => None,
        }
    }
}

struct Task {
    pip: Pip,
    arguments: Vec<String>,
    exports: Script,
    /// That of a run which changes nothing.
    outcome: Outcome,
}

impl Task {
    fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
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
                let (script, task) = (self.script(&environment, folder, creation.as_ref())?, self.clone());
                run(script, 0, move |host, output| {
                    let after = host.get(&environment)?.unwrap_or_default();
                    let mut judged = judge(host, output, (&before, &after), None);
                    judged.changed |= creation.is_some() || (task.pip.state == State::Reinstall && output.status == 0);
                    judged.result = outcome.result.clone().into_iter().chain(judged.result).collect();
                    Ok(Plan::Done(judged))
                })
            }
        }
    }

    fn environment(&self, home: Option<&PathBuf>) -> Environment {
        let program = match (home, &self.pip.executable) {
            (Some(home), _) => sh!("{}", home.join("bin/pip")),
            (_, Some(program)) => sh!("{}", program),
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
        script.then(sh!(r#""$_pip" {}"#, Script::words(&self.arguments)));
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
