//! `systemd_service`, also known as `systemd`.

use std::path::Path;

use super::unit::{Scope, Status, Unit};
use super::{State, not_found};
use crate::error::Result;
use crate::host::{Diff, Host, Outcome, Plan, Planned, Planner, Stop, planner};
use crate::remote::Script;
use crate::resource::file::Entry;
use crate::resource::system::command::exports;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{bail, fields, sh};

const UNIT_FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

parameters! {
    /// Starts, stops, enables and masks systemd's units. Returns `name`, `state`, `enabled`, and in `status` the unit's
    /// properties from before the change.
    pub struct Systemd {
        /// The unit. Without a kind, it is a service.
        name | service | unit: Option<String>,
        /// `restarted` and `reloaded` always act, and start a unit that is not running.
        state: Option<State>,
        /// Whether it starts at boot.
        enabled: Option<bool>,
        /// Whether it is kept from being started at all.
        masked: Option<bool>,
        /// Have the manager read its units again first. That is no change.
        daemon_reload | "daemon-reload": bool = false,
        /// Have the manager run itself anew first. That is no change.
        daemon_reexec | "daemon-reexec": bool = false,
        /// Whose units: the system's, the user's, or those of every user.
        scope: Scope = "system",
        /// Replace links that are in the way.
        force: bool = false,
        /// Do not wait for the unit to start or stop.
        no_block: bool = false,
    }
}

impl Module for Systemd {
    const NAMES: &[&str] = &["ansible.builtin.systemd_service", "ansible.builtin.systemd"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let unit = self.name.as_ref().map(|name| Unit::new(self.scope, name)).transpose()?;
        if unit.is_none() && (self.state.is_some() || self.enabled.is_some() || self.masked.is_some()) {
            bail!("`name` is required along with state, enabled or masked");
        }
        let exports = exports(controller.environment)?;
        let verbs = [(self.daemon_reload, "daemon-reload"), (self.daemon_reexec, "daemon-reexec")];
        let verbs = verbs.into_iter().filter(|(is_asked, _)| *is_asked);
        let reload: Script =
            verbs.map(|(_, verb)| sh!("{}\n{} {} || exit", exports, self.scope.systemctl(), verb)).collect();
        if unit.is_none() && reload.is_empty() {
            bail!("`name` or daemon_reload is required");
        }
        let rest = planner(move |host| match &unit {
            Some(unit) => self.plan(host, unit, &exports),
            None => Plan::returning(fields! {"name" => (), "status" => Value::from_pairs(Fields::new())}),
        });
        Ok(planner(move |host| {
            if reload.is_empty() || host.is_check() {
                return rest(host);
            }
            let rest = rest.clone();
            let next = move |output: crate::remote::Output| match output.success() {
                Ok(_) => rest,
                Err(error) => Outcome { failure: Some(error), ..Outcome::default() }.into(),
            };
            Ok(Plan::Run(reload.clone(), Box::new(next)))
        }))
    }
}

impl Systemd {
    fn plan(&self, host: &mut Host<'_>, unit: &Unit, exports: &Script) -> Planned<Plan> {
        let before = status(host, unit)?;
        let properties = before.properties.iter().map(|(name, value)| (name.clone(), value.clone()));
        let mut result = fields! {"name" => self.name.clone(), "status" => Value::from_pairs(properties)};
        result.extend(self.enabled.into_iter().flat_map(|enabled| fields! {"enabled" => enabled}));
        result.extend(self.state.into_iter().flat_map(|state| fields! {"state" => state.reached()}));
        let (verbs, after) = self.steps(unit, &before)?;
        if verbs.is_empty() {
            return Plan::returning(result);
        }
        // systemctl will not enable a unit by another of its names.
        let name =
            Some(before.property("Id")).filter(|id| !id.is_empty() && self.masked.is_none()).unwrap_or(&unit.name);
        let flags = [(self.force, "--force"), (self.no_block, "--no-block")];
        let flags = Script::words(flags.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag));
        let command = |verb: &&str| sh!("{} {} {} -- {} || exit", unit.scope.systemctl(), flags, verb, name);
        host.run([exports.clone()].into_iter().chain(verbs.iter().map(command)).collect());
        host.show(Diff::new(&unit.name).note(verbs.join(", ")));
        let is_started = after.is_running && self.state.is_some() && !self.no_block;
        host.predict(unit.clone(), before, after);
        if host.is_check() || !is_started {
            return Plan::returning(result);
        }
        let unit = unit.clone();
        Ok(Plan::Then(planner(move |host| {
            if host.get(&unit)?.property("ActiveState") == "failed" {
                host.warn(format!("{} was started, and has failed since", unit.name));
            }
            Plan::returning(result.clone())
        })))
    }

    /// systemctl's commands, and the status that they lead to.
    fn steps(&self, unit: &Unit, before: &Status) -> Planned<(Vec<&'static str>, Status)> {
        let (mut verbs, mut after) = (Vec::new(), before.clone());
        if let Some(masked) = self.masked.filter(|masked| *masked != before.is_masked()) {
            verbs.push(if masked { "mask" } else { "unmask" });
            // What a mask hides cannot be seen.
            after.file_state = if masked { "masked" } else { "indirect" }.into();
        }
        if !after.exists() && (self.enabled.is_some() || self.state.is_some()) {
            return Err(not_found(self.name.as_deref().unwrap_or_default()));
        }
        let is_revealed = before.is_masked() && !after.is_masked();
        if let Some(enabled) = self.enabled.filter(|enabled| is_revealed || after.is_enabled() == Some(!enabled)) {
            verbs.push(if enabled { "enable" } else { "disable" });
            after.file_state = if enabled { "enabled" } else { "disabled" }.into();
        }
        if self.masked == Some(true) && self.enabled == Some(false) && before.is_enabled() == Some(true) {
            verbs.insert(0, "disable");
        }
        if let Some(state) = self.state {
            if let Some(complaint) = &before.complaint {
                bail!("the state of {} cannot be read: {complaint}", unit.name);
            }
            verbs.extend(state.verb(before.is_running));
            after.is_running = state != State::Stopped;
        }
        Ok((verbs, after))
    }

    pub fn for_service(name: &str, state: Option<State>, enabled: Option<bool>) -> Systemd {
        let (name, masked, scope) = (Some(name.into()), None, Scope::System);
        Systemd {
            name,
            state,
            enabled,
            masked,
            scope,
            daemon_reload: false,
            daemon_reexec: false,
            force: false,
            no_block: false,
        }
    }
}

/// An earlier task may have written the unit's file.
fn status(host: &mut Host<'_>, unit: &Unit) -> Planned<Status> {
    host.want(unit);
    if !host.is_check() {
        host.settled("the unit")?;
    }
    let status = host.get(unit)?;
    if status.exists() || !host.is_check() {
        return Ok(status);
    }
    let template = unit
        .name
        .split_once('@')
        .zip(unit.name.rsplit_once('.'))
        .map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
    let names: Vec<_> = [unit.name.clone()].into_iter().chain(template).collect();
    let mut paths = UNIT_FOLDERS.iter().flat_map(|folder| names.iter().map(move |name| Path::new(folder).join(name)));
    if paths.any(|path| host.predicted(&Entry(path)).flatten().is_some()) {
        return Ok(Status { file_state: "disabled".into(), ..status });
    }
    let script = Path::new("/etc/init.d").join(unit.name.trim_end_matches(".service"));
    if host.predicted(&Entry(script)).flatten().is_some()
        || (unit.scope != Scope::System && host.settled("the unit").is_err())
    {
        return Err(Stop::Unknown(format!("an earlier task may bring {}", unit.name)));
    }
    Ok(status)
}
