//! All that ufw has been told, and the commands that tell it more.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;
use itertools::Itertools;

use super::rule::Tuple;
use crate::host::{Change, Difference, Fact, Probe};
use crate::remote::{Guarded, Operation, Script};
use crate::resource::firewall::commit::LOCKOUT_ADVICE;
use crate::sh;

const FILES: [&str; 4] = ["/etc/default/ufw", "/etc/ufw/ufw.conf", "/etc/ufw/user.rules", "/etc/ufw/user6.rules"];
const SETTINGS: [&str; 6] =
    ["ENABLED", "LOGLEVEL", "IPV6", "DEFAULT_INPUT_POLICY", "DEFAULT_OUTPUT_POLICY", "DEFAULT_FORWARD_POLICY"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TheFirewall;

#[derive(Clone, Default)]
pub struct Status {
    pub is_active: bool,
    /// The values are in small letters.
    pub settings: BTreeMap<&'static str, String>,
    pub rules: Vec<Tuple>,
    /// Counts what is a change though nothing shows it, such as a reload.
    pub actions: usize,
    /// What has been planned since it was read.
    pub commands: Vec<Script>,
    /// The seconds within which a new login must succeed, once a command may have shut it out.
    pub guard: Option<u64>,
}

impl PartialEq for Status {
    fn eq(&self, other: &Status) -> bool {
        (self.is_active, &self.settings, &self.rules, self.actions)
            == (other.is_active, &other.settings, &other.rules, other.actions)
    }
}

impl Status {
    pub fn setting(&self, name: &str) -> &str {
        self.settings.get(name).map_or("", String::as_str)
    }

    fn parse(files: &str, is_active: bool) -> Status {
        let setting = |line: &str| {
            let (name, value) = line.split_once('=')?;
            Some((
                *SETTINGS.iter().find(|known| **known == name)?,
                value.trim().trim_matches(['"', '\'']).to_lowercase(),
            ))
        };
        let rules =
            files.lines().filter_map(|line| Tuple::parse(line.strip_prefix("### tuple ### ")?)).dedup().collect();
        Status { is_active, settings: files.lines().filter_map(setting).collect(), rules, ..Status::default() }
    }
}

impl Fact for TheFirewall {
    /// None if ufw is not installed.
    type State = Option<Status>;

    fn probes(_: &[TheFirewall]) -> Vec<Probe<TheFirewall>> {
        let paths = Script::words(FILES);
        let scripts =
            [sh!("! command -v ufw >/dev/null || cat {}", paths), sh!("iptables -w -S ufw-user-input >/dev/null")];
        vec![Probe::shell(&[TheFirewall], scripts, |_, [files, chain]| {
            let files = files.success()?.to_str_lossy();
            Ok(vec![Ok((!files.is_empty()).then(|| Status::parse(&files, chain.status == 0)))])
        })]
    }

    fn differences(&self, predicted: &Option<Status>, found: &Option<Status>) -> Vec<Difference> {
        let (Some(predicted), Some(found)) = (predicted, found) else { return Vec::new() };
        let mut differences = vec![Difference::between("whether ufw is active", predicted.is_active, found.is_active)];
        differences
            .extend(SETTINGS.map(|name| {
                Difference::between(format!("ufw's {name}"), predicted.setting(name), found.setting(name))
            }));
        for rule in predicted.rules.iter().chain(&found.rules) {
            let word = |status: &Status| if status.rules.contains(rule) { "present" } else { "absent" };
            differences.push(Difference::between(format!("the rule {rule}"), word(predicted), word(found)));
        }
        differences.into_iter().flatten().collect()
    }

    fn commit(changes: &[Change<TheFirewall>]) -> Vec<Operation> {
        let operation = |change: &Change<TheFirewall>| Some(operation(change.before.as_ref()?, change.after.as_ref()?));
        changes.iter().filter_map(operation).collect()
    }
}

fn operation(before: &Status, after: &Status) -> Operation {
    // The whole folder, since a reset also replaces before.rules and after.rules.
    let packed = sh!("$(cd / && tar -cf - etc/default/ufw etc/ufw | base64)");
    let restart = if before.is_active { sh!("ufw --force enable; ufw reload") } else { sh!("ufw disable") };
    let prepare = sh!(
        r#"_saved={}; _undo() { ufw disable; printf %s "$_saved" | base64 -d | tar -C / -xpf -; {}; }"#,
        packed,
        restart
    );
    let commands = after.commands[before.commands.len()..].iter().map(|command| sh!("{} >/dev/null &&", command));
    let commands = Script::words(commands);
    let Some(seconds) = after.guard.filter(|_| after.is_active) else {
        return Operation::Write(sh!("{} : || exit", commands));
    };
    Operation::Guarded(Arc::new(Guarded {
        prepare,
        apply: sh!("{} : || { _undo >/dev/null; exit 1; }", commands),
        undo: sh!("_undo"),
        verify: sh!("ufw status | grep -qx {}", if before.is_active { "Status: active" } else { "Status: inactive" }),
        seconds,
        advice: LOCKOUT_ADVICE,
    }))
}
