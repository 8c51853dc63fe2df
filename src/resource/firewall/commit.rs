//! The one write for all changed tables: check, apply each, undo them all on failure, under the lockout guard.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::chain::Chain;
use super::edit::{ChainEdit, Edit};
use super::reach;
use super::rule::Origin;
use super::table::{Chains, Table};
use crate::error::Result;
use crate::host::Change;
use crate::remote::{Guarded, Operation, STALE, Script};
use crate::resource::Controller;
use crate::resource::file::Body;
use crate::resource::parameters::Parameter;
use crate::{bail, sh};

const GUARD_VARIABLE: &str = "push_firewall_guard";
const GUARD_SECONDS: u64 = 15;
const MAX_GUARD_SECONDS: u64 = 86_400;
const LOCK_SECONDS: u64 = 30;
pub const LOCKOUT_ADVICE: &str =
    "the old rules are back. Allow SSH, or set push_firewall_guard to false if you mean to close it";

#[derive(Clone, Default)]
pub struct Settings {
    /// The seconds within which a new login must succeed.
    pub guard: Option<u64>,
    /// The seconds to wait for the legacy back end's lock.
    pub wait: Option<u64>,
    pub modprobe: Option<PathBuf>,
}

impl Settings {
    pub fn of(controller: &Controller<'_>) -> Result<Settings> {
        let seconds = match controller.scope.variable(GUARD_VARIABLE)? {
            None => GUARD_SECONDS,
            Some(value) if let Ok(seconds) = u64::read(&value) => seconds,
            Some(value) if let Ok(on) = bool::read(&value) => u64::from(on) * GUARD_SECONDS,
            Some(value) => bail!("{GUARD_VARIABLE} must be true, false or a number of seconds, not '{value}'"),
        };
        let guard = (seconds > 0).then(|| controller.time_limit.filter(|limit| *limit > 0).unwrap_or(seconds));
        Ok(Settings { guard: guard.map(|seconds| seconds.min(MAX_GUARD_SECONDS)), ..Settings::default() })
    }
}

/// One table's part of the write.
struct Step<'a> {
    change: &'a Change<Table>,
    edit: Edit,
}

impl Step<'_> {
    /// A tool of this table's family, like `iptables` or `iptables-restore`.
    fn tool(&self, suffix: &str) -> Script {
        let settings = &self.change.after.settings;
        let modprobe = settings.modprobe.iter().map(|path| sh!("--modprobe {}", path));
        let name = format!("{}{suffix}", self.change.fact.0.tool());
        sh!("{} -w {} {}", name, settings.wait.unwrap_or(LOCK_SECONDS), Script::words(modprobe))
    }

    fn input(&self, edit: &Edit) -> Script {
        Script::printing(format!("*{}\n{}\nCOMMIT\n", self.change.fact.1, edit.lines.join("\n")).as_bytes())
    }

    fn listing(&self, chain: &str) -> Script {
        sh!("{} -t {} -S {} 2>/dev/null", self.tool(""), self.change.fact.1.to_string(), chain)
    }

    /// Succeeds if the chain is in this state. Where the host's spelling is not known, its length must do.
    fn is_exactly(&self, name: &str, chain: Option<&Chain>) -> Script {
        let text: String = chain.iter().flat_map(|chain| chain.lines(name)).map(|line| line + "\n").collect();
        let is_verbatim = chain.iter().flat_map(|chain| chain.rules()).all(|rule| rule.origin == Origin::Saved);
        match Body::of(text.as_bytes().into()).checksum.filter(|_| is_verbatim && !text.contains('\u{fffd}')) {
            Some(checksum) => sh!(r#"[ "$({} | sha1sum)" = {} ]"#, self.listing(name), format!("{checksum}  -")),
            None => sh!("[ $({} | wc -l) = {} ]", self.listing(name), text.lines().count().to_string()),
        }
    }

    /// Succeeds if the edit is still right. Without numbers, it is unless someone has added a rule like ours.
    fn still_fits(&self, edit: &ChainEdit, chains: &Chains) -> Script {
        let targets = edit.added.iter().map(|rule| format!("-j {}", rule.parts().target_name()));
        let targets: BTreeSet<_> = targets.collect();
        match chains.get(&edit.name) {
            chain if edit.is_numbered => self.is_exactly(&edit.name, chain),
            Some(chain) if !targets.is_empty() => {
                let alike = chain.rules().filter(|rule| targets.iter().any(|target| rule.text.contains(target)));
                let patterns = Script::words(targets.iter().map(|target| sh!("-e {}", target)));
                sh!("[ $({} | grep -cF {}) = {} ]", self.listing(&edit.name), patterns, alike.count().to_string())
            }
            _ => sh!("true"),
        }
    }

    fn is_as_read(&self) -> Script {
        all(self.edit.chains.iter().map(|edit| self.is_exactly(&edit.name, self.change.before.chains.get(&edit.name))))
    }

    /// The reverse edit spares what others have changed since. The snapshot is the last resort.
    fn undo(&self, index: u32) -> Script {
        let (before, after) = (&self.change.before.chains, &self.change.after.chains);
        let reverse = Edit::between(after, before);
        let fits = all(reverse.chains.iter().filter(|edit| edit.is_numbered).map(|edit| self.still_fits(edit, after)));
        let restore = self.tool("-restore");
        sh!(
            r#"{ {} && {} | {} --noflush; } || printf '%s\n' "$_snapshot{}" | {} --counters || true"#,
            fits,
            self.input(&reverse),
            restore,
            index,
            restore
        )
    }

    /// On failure, the tables before this one are undone, and the line that iptables blames is shown.
    fn apply(&self, index: u32) -> Script {
        sh!(
            r#"_input() { {}; }
            _said=$(_input | {} --noflush 2>&1) || {
              _undo{}; printf '%s\n' "$_said" | grep -v -e '^# Warning' -e '^Try .ip' >&2 || true
              _line=$(printf '%s\n' "$_said" | sed -n 's/.*line:* \([0-9][0-9]*\).*/\1/p' | head -n 1)
              _input | sed -n "${_line:-1}{/^-/s/^/in: /p;}" >&2
              {} || exit {}; exit 1
            }"#,
            self.input(&self.edit),
            self.tool("-restore"),
            index,
            self.is_as_read(),
            STALE
        )
    }
}

fn all(tests: impl Iterator<Item = Script>) -> Script {
    sh!("{} true", Script::words(tests.map(|test| sh!("{} &&", test))))
}

/// Whether one task's change has the line that iptables refused, or could have caused the lockout.
pub fn is_to_blame(change: &Change<Table>, failure: &str) -> bool {
    let edit = || Edit::between(&change.before.chains, &change.after.chains);
    if failure.ends_with(LOCKOUT_ADVICE) {
        return reach::may_block_logins(change, &edit());
    }
    let Some(line) = failure.lines().find_map(|line| line.strip_prefix("in: ")) else { return false };
    let Some(name) = line.split(' ').nth(1) else { return false };
    let copies = |chains: &Chains| {
        let rules = chains.get(name).into_iter().flat_map(Chain::rules);
        rules.filter(|rule| !rule.text.is_empty() && line.ends_with(rule.text.as_str())).count()
    };
    copies(&change.before.chains) != copies(&change.after.chains)
        && edit().lines.iter().any(|own| without_number(own) == without_number(line))
}

/// The chain and the rule of a line, whose place in the chain depends on the other tasks of the commit.
fn without_number(line: &str) -> Vec<&str> {
    let mut words: Vec<_> = line.split(' ').skip(1).collect();
    if line.starts_with("-I ") && words.len() > 1 {
        words.remove(1);
    }
    words
}

pub fn operation(changes: &[Change<Table>]) -> Option<Operation> {
    let steps =
        changes.iter().map(|change| Step { change, edit: Edit::between(&change.before.chains, &change.after.chains) });
    let steps: Vec<_> = steps.filter(|step| !step.edit.lines.is_empty()).collect();
    let risky = steps.iter().filter(|step| reach::may_block_logins(step.change, &step.edit));
    let guard = risky.filter_map(|step| step.change.after.settings.guard).max();
    let undoable = if guard.is_some() { steps.len() } else { steps.len().checked_sub(1)? };

    // `_undoN` undoes the first N tables.
    let mut prepare = sh!("_undo0() { true; }");
    for (index, step) in (0u32..).zip(&steps[..undoable]) {
        let Table(family, name) = step.change.fact;
        prepare.then(sh!("_snapshot{}=$({}-save -c -t {} 2>/dev/null)", index, family.tool(), name.to_string()));
        prepare.then(sh!("_undo{}() { {}; _undo{}; }", index + 1, step.undo(index), index));
    }
    for step in &steps {
        let fits = all(step.edit.chains.iter().map(|edit| step.still_fits(edit, &step.change.before.chains)));
        let complaint = format!("someone else keeps changing {}", step.change.fact);
        prepare.then(sh!("{} || { echo {} >&2; exit {}; }", fits, complaint, STALE));
    }
    let apply: Script = (0..).zip(&steps).map(|(index, step)| step.apply(index)).collect();
    let Some(seconds) = guard else { return Some(Operation::Write(sh!("{}\n{}", prepare, apply))) };
    Some(Operation::Guarded(Arc::new(Guarded {
        prepare,
        apply,
        undo: sh!("_undo{}", undoable.to_string()),
        verify: all(steps.iter().map(Step::is_as_read)),
        seconds,
        advice: LOCKOUT_ADVICE,
    })))
}
