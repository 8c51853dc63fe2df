//! The state of systemd's units. Two commands read them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;

use crate::error::Result;
use crate::host::{Difference, Fact, Probe};
use crate::remote::Script;
use crate::{bail, sh};

const KINDS: [&str; 11] =
    ["service", "socket", "target", "timer", "mount", "automount", "swap", "path", "slice", "scope", "device"];

choices! {
    pub enum Scope { System = "system", User = "user", Global = "global" }
}

impl Scope {
    pub fn systemctl(self) -> Script {
        match self {
            Scope::System => sh!("systemctl"),
            Scope::User => sh!(r#"XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}" systemctl --user"#),
            Scope::Global => sh!("systemctl --global"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    pub scope: Scope,
    /// With its kind, like `cron.service`.
    pub name: String,
}

#[derive(Clone, Default, PartialEq)]
pub struct Status {
    /// What `systemctl is-enabled` says, which unlike the manager's own view is never out of date.
    pub file_state: String,
    pub is_running: bool,
    /// From `systemctl show`. There are none for a template, or where the manager cannot be asked.
    pub properties: Arc<BTreeMap<String, String>>,
    /// Why the manager cannot be asked.
    pub complaint: Option<String>,
}

impl Status {
    pub fn property(&self, name: &str) -> &str {
        self.properties.get(name).map_or("", String::as_str)
    }

    pub fn exists(&self) -> bool {
        self.file_state != "not-found" || self.is_running || !matches!(self.property("LoadState"), "" | "not-found")
    }

    pub fn is_masked(&self) -> bool {
        self.file_state.starts_with("masked")
    }

    /// None for a unit that has no say in whether it is started at boot.
    pub fn is_enabled(&self) -> Option<bool> {
        match self.file_state.as_str() {
            "static" | "generated" | "transient" | "indirect" | "alias" | "not-found" => None,
            state => Some(state == "enabled"),
        }
    }

    fn new(file_state: &str, shown: &str, complaint: Option<String>) -> Status {
        let properties = shown.lines().filter_map(|line| line.split_once('='));
        let properties = Arc::new(properties.map(|(name, value)| (name.to_owned(), value.to_owned())).collect());
        let mut status = Status { file_state: file_state.into(), is_running: false, properties, complaint };
        status.is_running =
            matches!(status.property("ActiveState"), "active" | "activating" | "reloading" | "refreshing");
        if file_state == "alias" && !status.property("UnitFileState").is_empty() {
            status.file_state = status.property("UnitFileState").into();
        }
        status
    }
}

impl Unit {
    pub fn new(scope: Scope, name: &str) -> Result<Unit> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ":-_.\\@".contains(c);
        if name.is_empty() || name.len() > 240 || name.starts_with('@') || !name.chars().all(is_allowed) {
            bail!("`name` is {name:?}, which cannot be the name of one service");
        }
        let has_kind = name.rsplit_once('.').is_some_and(|(stem, kind)| !stem.is_empty() && KINDS.contains(&kind));
        Ok(Unit { scope, name: if has_kind { name.into() } else { format!("{name}.service") } })
    }

    pub fn is_template(&self) -> bool {
        self.name.contains("@.")
    }
}

impl Fact for Unit {
    type State = Status;

    fn probes(units: &[Unit]) -> Vec<Probe<Unit>> {
        units.chunk_by(|a, b| a.scope == b.scope).map(probe).collect()
    }

    fn differences(&self, predicted: &Status, found: &Status) -> Vec<Difference> {
        let masking = |status: &Status| if status.is_masked() { "masked" } else { "unmasked" };
        let enabling = predicted.is_enabled().zip(found.is_enabled()).and_then(|(predicted, found)| {
            let word = |is_enabled| if is_enabled { "enabled" } else { "disabled" };
            Difference::between(&self.name, word(predicted), word(found))
        });
        Difference::between(&self.name, masking(predicted), masking(found)).into_iter().chain(enabling).collect()
    }
}

fn probe(units: &[Unit]) -> Probe<Unit> {
    let systemctl = units[0].scope.systemctl();
    // is-enabled may stop at a unit that is missing, and answers first for init scripts. Then each is asked by itself.
    let file_states = sh!(
        r#"(
          set -- {}; _wanted=$# _states=
          for _unit; do [ ! -e "/run/systemd/generator.late/$_unit" ] || _wanted=none; done
          [ $_wanted = none ] || _states=$({} is-enabled -- "$@" 2>/dev/null)
          _count() { _found=$#; }; _count $_states
          if [ $_found = $_wanted ]; then echo "$_states"; exit; fi
          for _unit; do _state=$({} is-enabled -- "$_unit" 2>/dev/null); echo "${_state:-not-found}"; done
        )"#,
        Script::words(units.iter().map(|unit| &unit.name)),
        systemctl,
        systemctl
    );
    let instances = Script::words(units.iter().filter(|unit| !unit.is_template()).map(|unit| &unit.name));
    let show = if instances.is_empty() { sh!(":") } else { sh!("{} show -- {}", systemctl, instances) };
    let present = sh!("command -v systemctl >/dev/null || { echo 'systemd is not installed on the host' >&2; false; }");
    // systemctl is slow to start, so the two run side by side. No property's line is a lone `=`.
    let both = sh!(
        r#"{} | { {}; _status=$?; echo =; while read -r _state; do echo "$_state"; done; exit $_status; }"#,
        file_states,
        show
    );
    Probe::shell(units, [present, sh!("({})", both)], |units, [present, shown]| {
        present.success()?;
        let printed = format!("\n{}", shown.stdout.as_bstr());
        let (text, file_states) = printed.rsplit_once("\n=\n").ok_or_else(|| shown.complaint())?;
        let text = text.trim_start();
        let complaint = (shown.status != 0 || text.is_empty()).then(|| shown.complaint().message);
        let mut paragraphs = text.split("\n\n").filter(|_| complaint.is_none());
        let status = |(unit, file_state): (&Unit, &str)| {
            let shown = if unit.is_template() { None } else { paragraphs.next() };
            Ok(Status::new(file_state, shown.unwrap_or_default(), complaint.clone()))
        };
        Ok(units.iter().zip(file_states.lines()).map(status).collect())
    })
}
