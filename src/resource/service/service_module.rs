//! `service`.

use std::path::Path;

use super::init_script::{HasSystemd, InitScript, Standing};
use super::systemd::Systemd;
use super::unit::{Scope, Unit};
use super::{State, not_found};
use crate::error::Result;
use crate::host::{Diff, Host, Plan, Planned, Planner, planner};
use crate::remote::Script;
use crate::resource::file::Entry;
use crate::resource::system::command::{exports, split_words};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

parameters! {
    /// Starts, stops and enables a service, through systemd or else its init script. Returns what `systemd_service` does.
    pub struct Service {
        /// The service.
        name: String,
        /// `restarted` and `reloaded` always act, and start a service that is not running.
        state: Option<State>,
        /// Whether it starts at boot.
        enabled: Option<bool>,
        /// For an init script: more arguments.
        arguments | args: String = "",
        /// For an init script without `status`: text in the process list that shows it to be running.
        pattern: Option<String>,
        /// For an init script: the seconds between stopping and starting when it is restarted.
        sleep: Option<u32>,
        /// Only for OpenRC, which is not supported.
        runlevel: String = "default",
        /// `systemd`, `sysvinit` or `service`, in place of what runs the host.
        r#use: String = "auto",
        /// With systemd, have it read its units again first.
        daemon_reload: bool = false,
    }
}

impl Module for Service {
    const NAMES: &[&str] = &["ansible.builtin.service"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        if self.state.is_none() && self.enabled.is_none() {
            bail!("`state` or enabled is required");
        }
        if self.runlevel != "default" {
            bail!("`runlevel` is for OpenRC, which is not supported");
        }
        let insists = match self.r#use.rsplit('.').next().unwrap_or_default() {
            "systemd" | "systemd_service" => true,
            "auto" | "service" | "sysvinit" | "" => false,
            other => bail!("`use` is {other}, and only systemd and init scripts are supported"),
        };
        let (unit, exports) = (Unit::new(Scope::System, &self.name)?, exports(controller.environment)?);
        let systemd =
            Systemd { daemon_reload: self.daemon_reload, ..Systemd::for_service(&self.name, self.state, self.enabled) };
        let systemd = systemd.prepare(controller)?;
        let script = InitScript { name: self.name.trim_end_matches(".service").into(), pattern: self.pattern.clone() };
        Ok(planner(move |host| {
            // Asking for both saves a round trip, and under systemd the script's read does nothing.
            host.want(&unit);
            host.want(&script);
            if !insists && !host.get(&HasSystemd)? {
                return self.plan_script(host, &script, &exports);
            }
            if !self.arguments.is_empty() || self.pattern.is_some() || self.sleep.is_some() {
                host.warn("arguments, pattern and sleep are for init scripts, and mean nothing to systemd");
            }
            systemd(host)
        }))
    }
}

impl Service {
    fn plan_script(&self, host: &mut Host<'_>, script: &InitScript, exports: &Script) -> Planned<Plan> {
        if !host.is_check() {
            host.settled("the service")?;
        }
        let (name, found) = (&script.name, host.get(script)?);
        let is_coming = host.predicted(&Entry(Path::new("/etc/init.d").join(name))).flatten().is_some();
        let before = found.or(is_coming.then(Standing::default)).ok_or_else(|| not_found(name))?;
        let (mut after, mut verbs, mut commands) = (before, Vec::new(), exports.clone());
        commands.then(sh!(r#"PATH="$PATH:/usr/sbin:/sbin""#));
        let mut result = fields! {"name" => &self.name};
        if let Some(enabled) = self.enabled {
            result.extend(fields! {"enabled" => enabled});
            if enabled != before.is_enabled {
                let verb = if enabled { "enable" } else { "disable" };
                commands.then(sh!("update-rc.d {} defaults && update-rc.d {} {} || exit", name, name, verb));
                verbs.push(verb);
                after.is_enabled = enabled;
            }
        }
        if let Some(state) = self.state {
            result.extend(fields! {"state" => state.reached()});
            if let Some(verb) = state.verb(before.is_running) {
                commands.then(self.command(name, verb)?);
                verbs.push(verb);
                after.is_running = state != State::Stopped;
            }
        }
        if !verbs.is_empty() {
            host.run(commands);
            host.show(Diff::new(name).note(verbs.join(", ")));
            host.predict(script.clone(), found, Some(after));
        }
        Plan::returning(result)
    }

    fn command(&self, name: &str, verb: &str) -> Result<Script> {
        let arguments =
            Script::words(split_words(&self.arguments).ok_or("`arguments` has a quote that is never closed")?);
        let call = |verb: &str| sh!("service {} {} {}", name, verb, arguments);
        Ok(match self.sleep {
            Some(seconds) if verb == "restart" => sh!("{}; sleep {}; {}", call("stop"), seconds, call("start")),
            _ => call(verb),
        })
    }
}
