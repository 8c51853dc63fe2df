//! From connection variables and keywords to the way that a host is reached.

use std::sync::Arc;

use super::stage::Stage;
use crate::error::{Error, Result};
use crate::playbook::{Keyword, Keywords};
use crate::remote::{Become, Route, SshTarget, Target};
use crate::resource::parameters::Parameter;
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

    fn ssh(&self, host: &str) -> Result<SshTarget> {
        if self.get::<String>(&["ansible_password", "ansible_ssh_pass", "ansible_ssh_password"], None)?.is_some() {
            return Err(Error::new("logging in with a password is not supported").hint("use a key"));
        }
        let mut arguments = Vec::new();
        for name in ["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"] {
            let text: String = self.get(&[name], None)?.unwrap_or_default();
            arguments.extend(shlex::split(&text).ok_or_else(|| format!("`{name}` has a quote that is never closed"))?);
        }
        Ok(SshTarget {
            address: self.get(&["ansible_ssh_host", "ansible_host"], None)?.unwrap_or_else(|| host.to_owned()),
            port: self.get(&["ansible_ssh_port", "ansible_port"], Some(Keyword::Port))?,
            user: self.get(&["ansible_ssh_user", "ansible_user"], Some(Keyword::RemoteUser))?,
            key_file: self.get(&["ansible_ssh_private_key_file", "ansible_private_key_file"], None)?,
            arguments,
        })
    }

    fn escalation(&self) -> Result<Option<Become>> {
        if self.get(&["ansible_become"], Some(Keyword::Become))? != Some(true) {
            return Ok(None);
        }
        let user: Option<String> = self.get(&["ansible_become_user"], Some(Keyword::BecomeUser))?;
        let method: Option<String> = self.get(&["ansible_become_method"], Some(Keyword::BecomeMethod))?;
        Become::new(user.as_deref().unwrap_or("root"), method.as_deref().unwrap_or("sudo")).map(Some)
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
