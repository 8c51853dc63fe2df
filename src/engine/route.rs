//! From connection variables and keywords to the way that a host is reached.

use std::sync::Arc;

use super::stage::Stage;
use crate::error::{Error, Result};
use crate::playbook::{Keyword, Keywords};
use crate::remote::{Become, Method, Route, SshTarget, Target};
use crate::resource::parameters::Parameter;
use crate::secret::Secret;
use crate::template::Scope;
use crate::template::value::is_omit;

/// A variable wins over a keyword, a keyword over a flag, and an earlier name over a later one.
struct Settings<'a> {
    /// The variables of the host that is reached.
    variables: &'a Scope,
    /// The scope of the task, in which its keywords are rendered.
    task: &'a Scope,
    keywords: &'a Keywords,
    stage: &'a Stage,
}

impl Settings<'_> {
    fn get<T: Parameter>(&self, names: &[&str], keyword: Option<Keyword>) -> Result<Option<T>> {
        for name in names {
            if let Some(value) = self.variables.variable(name)?.filter(|value| !value.is_none() && !is_omit(value)) {
                return T::read(&value).map(Some).map_err(|error| error.within(format_args!("`{name}`")));
            }
        }
        if let Some(value) =
            keyword.map(|keyword| super::job::setting(self.task, self.keywords, keyword)).transpose()?.flatten()
        {
            return Ok(Some(value));
        }
        names.iter().find_map(|name| self.stage.fleet.options.connection.get(*name)).map(T::read).transpose()
    }

    fn words(&self, names: &[&str], keyword: Option<Keyword>) -> Result<Option<Vec<String>>> {
        let split = |text: String| {
            shlex::split(&text).ok_or_else(|| Error::new(format!("`{}` has a quote that is never closed", names[0])))
        };
        self.get(names, keyword)?.map(split).transpose()
    }

    fn password(&self, names: &[&str]) -> Result<Option<Secret>> {
        Ok(self.get::<Secret>(names, None)?.filter(|password| !password.expose().is_empty()))
    }

    fn ssh(&self, host: &str) -> Result<SshTarget> {
        let mut arguments = Vec::new();
        for name in ["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"] {
            arguments.extend(self.words(&[name], None)?.unwrap_or_default());
        }
        let timeout: Option<u32> = self.get(&["ansible_ssh_timeout", "ansible_timeout"], None)?;
        arguments.extend(timeout.map(|seconds| format!("-oConnectTimeout={seconds}")));
        if self.get(&["ansible_ssh_host_key_checking", "ansible_host_key_checking"], None)? == Some(false) {
            arguments.push("-oStrictHostKeyChecking=no".into());
        }
        Ok(SshTarget {
            address: self.get(&["ansible_ssh_host", "ansible_host"], None)?.unwrap_or_else(|| host.to_owned()),
            port: self.get(&["ansible_ssh_port", "ansible_port"], Some(Keyword::Port))?,
            user: self.get(&["ansible_ssh_user", "ansible_user"], Some(Keyword::RemoteUser))?,
            key_file: self.get(&["ansible_ssh_private_key_file", "ansible_private_key_file"], None)?,
            password: self.password(&["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"])?,
            uses_system_ssh: self.get(&["push_system_ssh"], None)? == Some(true),
            arguments,
        })
    }

    fn escalation(&self) -> Result<Option<Become>> {
        if self.get(&["ansible_become"], Some(Keyword::Become))? != Some(true) {
            return Ok(None);
        }
        let user: Option<String> = self.get(&["ansible_become_user"], Some(Keyword::BecomeUser))?;
        let method: Option<String> = self.get(&["ansible_become_method"], Some(Keyword::BecomeMethod))?;
        let user = user.unwrap_or("root".into());
        if user.is_empty() || user.starts_with('-') {
            crate::bail!("'{user}' cannot be a `become_user`");
        }
        Ok(Some(Become {
            user,
            method: Method::named(method.as_deref().unwrap_or("sudo"))?,
            password: self.password(&[
                "ansible_become_password",
                "ansible_become_pass",
                "ansible_sudo_pass",
                "ansible_su_pass",
            ])?,
            program: self.words(&["ansible_become_exe"], Some(Keyword::BecomeExe))?.filter(|words| !words.is_empty()),
            flags: self.words(&["ansible_become_flags"], Some(Keyword::BecomeFlags))?,
        }))
    }
}

/// `variables` are those of `host`, which is not the task's own host if the task asks or delegates to another.
pub fn route(host: &Arc<str>, variables: &Scope, task: &Scope, keywords: &Keywords, stage: &Stage) -> Result<Route> {
    let settings = Settings { variables, task, keywords, stage };
    let connection: Option<String> = settings.get(&["ansible_connection"], Some(Keyword::Connection))?;
    let target = match connection.as_deref().map_or("ssh", |name| name.trim_start_matches("ansible.builtin.")) {
        "ssh" | "smart" | "paramiko" | "paramiko_ssh" => Target::Ssh(settings.ssh(host)?),
        "local" => Target::Local(stage.play.folder.clone()),
        other => return Err(Error::new(format!("push has no connection `{other}`")).hint("it has ssh and local")),
    };
    Ok(Route { host: host.clone(), target, escalation: settings.escalation()? })
}
