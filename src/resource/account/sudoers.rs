use std::path::PathBuf;

use itertools::Itertools;

use crate::error::Result;
use crate::host::{Plan, Planner, planner};
use crate::resource::file::{Attributes, Body, Digest, Follow, WriteOptions, locate, remove, write};
use crate::resource::parameters::{Parameter, Presence};
use crate::resource::system::login::WhoAmI;
use crate::resource::system::values::Line;
use crate::resource::{Controller, Module};
use crate::{bail, fields};

choices! {
    pub enum Validation { Absent = "absent", Detect = "detect", Required = "required" }
}

parameters! {
    /// Manages a file with one rule for sudo.
    pub struct Sudoers {
        /// The file's name.
        name: Line,
        /// Whether it is to be there.
        state: Presence = "present",
        /// The user whom the rule is for.
        user: Option<Line>,
        /// The group that the rule is for.
        group: Option<Line>,
        /// The commands that it allows, or `ALL`.
        commands: Vec<Line>,
        /// The hosts that it holds on.
        host: Line = "ALL",
        /// Whom the commands may run as.
        runas: Option<Line>,
        /// Ask for no password.
        nopassword: bool = true,
        /// Keep the commands from running others.
        noexec: bool = false,
        /// Let the user set the environment.
        setenv: bool = false,
        /// The folder of the file.
        sudoers_path: PathBuf = "/etc/sudoers.d",
        /// Whether visudo must accept the rule. `detect` asks it if it is there.
        validation: Validation = "detect",
    }
}

impl Module for Sudoers {
    const NAMES: &[&str] = &["community.general.sudoers"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.name.0.contains('/') || matches!(self.name.0.as_str(), "" | "." | "..") {
            bail!("`name` must be the name of a file");
        }
        let rule = (self.state == Presence::Present).then(|| self.rule()).transpose()?;
        let body = rule.map(|rule| Body::of(rule.as_bytes().into()));
        let command = match self.validation {
            Validation::Absent => None,
            Validation::Detect => Some(r#"sh -c '! command -v visudo >/dev/null || visudo -cf "$0"' %s"#),
            Validation::Required => Some("visudo -cf %s"),
        };
        let validate = command.map(|command| Parameter::read(&command.into())).transpose()?;
        let path = self.sudoers_path.join(&self.name.0);
        Ok(planner(move |host| {
            host.want(&Digest(path.clone()));
            host.want(&WhoAmI);
            let file = locate(host, &path, Follow::No)?;
            // sudo passes over a file that is not root's.
            let owner = (host.get(&WhoAmI)?.uid == 0).then(|| "0".into());
            let attributes = Attributes { owner, ..Attributes::with_mode(0o440) };
            let options = WriteOptions { attributes, validate: validate.clone() };
            match &body {
                Some(body) => _ = write(host, &file, body, None, &options)?,
                None => remove(host, &file)?,
            }
            if body.is_some() && (self.name.0.contains('.') || self.name.0.ends_with('~')) {
                host.warn(format!("sudo passes over {}, since its name has a dot or ends in `~`", path.display()));
            }
            Plan::returning(fields! {})
        }))
    }
}

impl Sudoers {
    fn rule(&self) -> Result<String> {
        let owner = match (&self.user, &self.group) {
            (Some(user), None) => user.to_string(),
            (None, Some(group)) => format!("%{group}"),
            _ => bail!("exactly one of `user` and `group` is required"),
        };
        if self.commands.is_empty() {
            bail!("`commands` is required");
        }
        let runas = self.runas.as_ref().map(|user| format!("({user})")).unwrap_or_default();
        let tags = [("NOEXEC:", self.noexec), ("NOPASSWD:", self.nopassword), ("SETENV:", self.setenv)];
        let tags: String = tags.into_iter().filter_map(|(tag, is_set)| is_set.then_some(tag)).collect();
        Ok(format!("{owner} {}={runas}{tags} {}\n", self.host, self.commands.iter().join(", ")))
    }
}
