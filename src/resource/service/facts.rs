//! `service_facts`.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::error::Result;
use crate::host::{Fact, Outcome, Plan, Planner, Probe, Tier, planner};
use crate::remote::Script;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{fields, sh};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Services;

impl Fact for Services {
    type State = Value;

    fn probes(facts: &[Services]) -> Vec<Probe<Services>> {
        // With `--type` in place of a pattern, systemd would first work out the state of every other kind of unit.
        let list = |what: Script, pattern| sh!("systemctl {} --all --plain --no-legend --full {}", what, pattern);
        let under_systemd = |script: Script| sh!("[ ! -d /run/systemd/system ] || {}", script);
        // A file's state takes 2 ms to work out, so systemctl does about half itself while the manager does the rest.
        let files = sh!(
            r#"{ { {} --root=/; echo "$?"; } | { {} && _own=$(cat) && echo "$_own" && [ "${_own##*[!0-9]}" = 0 ]; }; }"#,
            list(sh!("list-unit-files"), "[!s]*.service"),
            list(sh!("list-unit-files"), "s*.service")
        );
        let scripts = sh!(r#"for _script in /etc/init.d/*; do
              if [ ! -f "$_script" ] || [ ! -x "$_script" ]; then continue
              elif [ ! -d /run/systemd/system ] && "$_script" status >/dev/null 2>&1; then echo "${_script##*/} running"
              else echo "${_script##*/} stopped"; fi
            done"#);
        vec![Probe::shell(
            facts,
            [under_systemd(list(sh!("list-units"), "*.service")), under_systemd(files), scripts],
            |_, [units, files, scripts]| {
                let texts = [units.success()?, files.success()?, scripts.success()?].map(|bytes| bytes.to_str_lossy());
                Ok(vec![Ok(describe(&texts[0], &texts[1], &texts[2]))])
            },
        )]
    }
}

fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect())
}

fn describe(units: &str, files: &str, scripts: &str) -> Value {
    // The state and the status of each unit.
    let mut known: BTreeMap<&str, (&str, &str)> = BTreeMap::new();
    for row in rows(units) {
        let [name, load, active, detail, ..] = row[..] else { continue };
        let trouble = [load, active].into_iter().find(|word| ["not-found", "masked", "failed"].contains(word));
        known.insert(name, (if detail == "running" { "running" } else { "stopped" }, trouble.unwrap_or(active)));
    }
    for row in rows(files) {
        let [name, file_state, ..] = row[..] else { continue };
        let (_, status) = known.entry(name).or_insert((if name.contains("@.") { "unknown" } else { "inactive" }, ""));
        if !["not-found", "masked", "failed"].contains(status) {
            *status = file_state;
        }
    }
    let unit = |(name, (state, status)): (&&str, &(&str, &str))| {
        fields! {"name" => *name, "state" => *state, "status" => *status, "source" => "systemd"}
    };
    let script = |row: Vec<&str>| {
        let [name, state] = row[..] else { return None };
        let is_running = known.get(format!("{name}.service").as_str()).is_some_and(|(state, _)| *state == "running");
        Some(fields! {"name" => name, "state" => if is_running { "running" } else { state }, "source" => "sysv"})
    };
    let all = rows(scripts).filter_map(script).chain(known.iter().map(unit));
    Value::from_pairs(all.map(|service| (service["name"].to_string(), Value::from_pairs(service))))
}

parameters! {
    /// Sets the fact `services`: for each service, its `name`, `state`, `status` and `source`.
    pub struct ServiceFacts {}
}

impl Module for ServiceFacts {
    const NAMES: &[&str] = &["ansible.builtin.service_facts"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(planner(|host| {
            host.want(&Services);
            if !host.is_check() {
                host.settled("the services")?;
            }
            let facts = fields! {"services" => host.get(&Services)?};
            let result = fields! {"ansible_facts" => Value::from_pairs(facts.clone())};
            Ok(Plan::Done(Outcome { result, variables: facts.into(), tier: Tier::Facts, ..Outcome::default() }))
        }))
    }
}
