//! `pip`.

mod logins;
mod plan;
mod requirement;

use std::path::PathBuf;
use std::sync::Arc;

use self::requirement::rejoined;
use super::transaction::check_name;
use crate::error::Result;
use crate::host::{Outcome, Planner, planner};
use crate::remote::Script;
use crate::resource::system::command::{exports, split_words};
use crate::resource::system::values::Umask;
use crate::resource::transfer::login::mask_passwords;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields};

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
        umask: Option<Umask>,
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
        self.name.iter().chain([&self.extra_args]).chain(&self.requirements).for_each(|words| mask_passwords(words));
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
}

struct Task {
    pip: Pip,
    arguments: Vec<String>,
    exports: Script,
    /// That of a run which changes nothing.
    outcome: Outcome,
}
