use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::fields::RuleFields;
use super::{IpVersion, Policy};
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::firewall::chain::{Chain, unreachable_warning};
use crate::resource::firewall::commit::Settings;
use crate::resource::firewall::rule::{Origin, words};
use crate::resource::firewall::table::{Contents, Table, TableName};
use crate::resource::firewall::wanted::{Destination, Typed, check_chain_name, identify};
use crate::resource::firewall::{Family, Rule, boot, edit};
use crate::resource::parameters::{Many, Record};
use crate::resource::system::command::split_words;
use crate::resource::{Controller, Module};
use crate::source::Place;
use crate::template::Value;
use crate::template::pattern::Pattern;
use crate::template::value::is_mapping;
use crate::{bail, fields};

/// With the set's name, this is the comment that marks a rule as the set's. Hosts keep it, so it must never change.
pub const TAG_PREFIX: &str = "push:";

choices! {
    pub enum Position { Last = "last", First = "first" }
}

parameters! {
    /// Keeps an ordered set of rules in one chain, live and at boot. A rule that is dropped from the list is removed.
    pub struct Firewall {
        /// The chain. It is made if it is missing.
        chain: String,
        /// The table.
        table: TableName = "filter",
        /// The address family. With `both`, a rule that names an address or an ICMP family goes to that family alone.
        ip_version: IpVersion = "both",
        /// The policy of a built-in chain.
        policy: Option<Policy>,
        /// The name that the task's rules are tagged with: letters, digits, `_`, `.` and `-`. Required unless `exclusive`.
        set: Option<String>,
        /// Where a set that is new to the chain goes.
        position: Position = "last",
        /// The chain is exactly this list, untagged, apart from what `keep` matches.
        exclusive: bool = false,
        /// Regular expressions for the rules that `exclusive` leaves, searched for in iptables-save's spelling.
        keep: Many<Pattern>,
        /// Merge the rules into the file that the system loads at boot.
        persist: bool = true,
        /// In order. Each is a mapping of the `iptables` module's rule fields, or iptables' own words, shell-quoted.
        rules: Option<Many<Value>>,
    }
}

/// The task with its parameters checked.
struct Task {
    given: Firewall,
    /// None if it owns the whole chain.
    tag: Option<String>,
    rules: Vec<Typed>,
    settings: Settings,
    place: Place,
}

impl Module for Firewall {
    const NAMES: &[&str] = &["push.builtin.firewall"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        check_chain_name(&self.chain).map_err(|error| error.within("`chain`"))?;
        if self.policy.is_some() && !self.table.built_in_chains().contains(&self.chain.as_str()) {
            bail!("`policy` is only for built-in chains");
        }
        let (tag, families) = (self.tag()?, self.ip_version.families());
        // Taking a forgotten list for an empty one would remove every rule.
        let Some(Many(listed)) = &self.rules else { bail!("`rules` is required; write `rules: []` for none") };
        let mut rules = Vec::new();
        for (index, rule) in listed.iter().enumerate() {
            let typed = read_rule(rule, tag.as_deref(), families);
            rules.extend(typed.map_err(|error| error.within(format_args!("`rules`: item {}", index + 1)))?);
        }
        let task =
            Task { given: self, tag, rules, settings: Settings::of(controller)?, place: controller.place.clone() };
        Ok(planner(move |host| {
            let tables = || families.iter().map(|family| Table(*family, task.given.table));
            tables().for_each(|table| host.want(&table));
            tables().filter(|_| task.given.persist).for_each(|table| boot::want(host, table.0));
            tables().try_for_each(|table| task.plan(host, table))?;
            Plan::returning(fields! {"chain" => &task.given.chain, "table" => task.given.table.to_string()})
        }))
    }
}

impl Firewall {
    fn tag(&self) -> Result<Option<String>> {
        let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        match &self.set {
            _ if self.exclusive => Ok(None),
            _ if !self.keep.0.is_empty() => bail!("`keep` is only for an `exclusive` chain"),
            Some(name) if (1..=100).contains(&name.len()) && is_plain(name) => Ok(Some(format!("{TAG_PREFIX}{name}"))),
            Some(_) => bail!("`set` must be 1 to 100 letters, digits, dots, dashes and underscores"),
            None => bail!("`set` is required, unless the chain is `exclusive`"),
        }
    }
}

fn read_rule(rule: &Value, tag: Option<&str>, families: &[Family]) -> Result<Vec<Typed>> {
    let mut words = match rule.as_str() {
        Some(text) => split_words(text).ok_or("a quote is never closed")?,
        None if is_mapping(rule) => RuleFields::from_mapping(rule)?.words(families)?,
        None => bail!("a rule is a mapping or a line of iptables' words"),
    };
    if words.is_empty() {
        bail!("the rule is empty");
    }
    if words.windows(2).any(|pair| pair[0] == "--comment" && pair[1].starts_with(TAG_PREFIX)) {
        bail!("a comment that starts with '{TAG_PREFIX}' would be taken for a set's tag");
    }
    words.extend(tag.into_iter().flat_map(|tag| ["-m", "comment", "--comment", tag]).map(Into::into));
    Typed::for_families(&words, families)
}

impl Task {
    fn plan(&self, host: &mut Host<'_>, table: Table) -> Planned<()> {
        let (before, name) = (host.get(&table)?, &self.given.chain);
        let typed = || self.rules.iter().filter(|rule| rule.family() == table.0);
        let wanted = Destination { table, chain: name, chains: &before.chains }.resolve(host, typed())?;
        let old = before.chains.get(name).cloned().unwrap_or_default();
        let own: Vec<_> = self.own_rules(&old)?.into_iter().map(|(_, rule)| rule).collect();
        let new = self.arrange(&old, &identify(&wanted, &own))?;
        let listed: Vec<_> = wanted.into_iter().map(|wanted| wanted.rule).collect();
        let boot = match self.given.persist {
            true => boot::persist(host, table, name, |chain| self.arrange(chain, &listed))?,
            false => None,
        };
        self.claim(host, table, &listed)?;
        if boot.is_some() || before.chains.get(name) != Some(&new) {
            host.show(table.diff(name, before.chains.get(name), Some(&new)));
            warn_of_unreachable(host, name, &new);
            let (chains, settings) = (before.chains.insert(name.clone(), new), self.settings.clone());
            let after =
                Contents { chains, in_use: true, settings, boot: boot.or(before.boot.clone()), ..before.clone() };
            host.set(table, before, after);
        }
        Ok(())
    }

    fn claim(&self, host: &mut Host<'_>, table: Table, rules: &[Arc<Rule>]) -> Result<()> {
        let mut content = DefaultHasher::new();
        rules.iter().for_each(|rule| rule.key().hash(&mut content));
        let set = self.given.set.as_ref().filter(|_| self.tag.is_some());
        let what = set.map_or("all".into(), |set| format!("the set {set}"));
        let object = format!("{what} of {} in {table}", self.given.chain);
        match host.claim(object.clone(), content.finish(), &self.place) {
            Some(other) => {
                let error =
                    format!("the tasks at {other} and {} both claim {object}, with different rules", self.place);
                Err(Error::new(error).hint("each would undo the other on every run; merge them, or name two sets"))
            }
            None => Ok(()),
        }
    }

    /// The rules that are this task's to keep or remove, with their indexes.
    fn own_rules<'a>(&self, chain: &'a Chain) -> Result<Vec<(usize, &'a Arc<Rule>)>> {
        let rules = chain.rules().enumerate();
        if let Some(tag) = &self.tag {
            let saved = format!("--comment \"{tag}\"");
            let has_tag =
                |text: &str| words::split(text).windows(2).any(|pair| pair[0] == "--comment" && pair[1] == *tag);
            let is_tagged = |text: &str| text.contains(tag) && (text.contains(&saved) || has_tag(text));
            return Ok(rules.filter(|(_, rule)| is_tagged(&rule.text)).collect());
        }
        let listed = self.rules.iter().filter(|_| !self.given.keep.0.is_empty());
        let listed: BTreeSet<_> = listed.flat_map(Typed::known_rules).map(|rule| rule.key()).collect();
        let mut own = Vec::new();
        for (index, rule) in rules {
            let line = format!("-A {} {rule}", self.given.chain);
            let is_kept =
                self.given.keep.0.iter().try_fold(false, |any, keep| keep.is_match(&line).map(|is| any || is))?;
            own.extend((!is_kept || listed.contains(rule.key())).then_some((index, rule)));
        }
        Ok(own)
    }

    /// The chain with this task's rules in order. A new rule goes next to its neighbours in the set.
    fn arrange(&self, chain: &Chain, wanted: &[Arc<Rule>]) -> Result<Chain> {
        let (indexes, own): (Vec<_>, Vec<_>) = self.own_rules(chain)?.into_iter().unzip();
        let policy = self.given.policy.map(|policy| policy.to_string()).or(chain.policy.clone());
        if policy == chain.policy && own.iter().copied().eq(wanted) {
            return Ok(chain.clone());
        }
        let start = if self.given.position == Position::First { 0 } else { chain.len() };
        let (mut added, mut removed) = (BTreeMap::<usize, Vec<Arc<Rule>>>::new(), BTreeSet::<usize>::new());
        let mut done = (0, 0);
        for (from, to) in edit::common(&own, &Vec::from_iter(wanted)).into_iter().chain([(own.len(), wanted.len())]) {
            let replaced = &indexes[done.0..from];
            let after_previous = done.0.checked_sub(1).map(|previous| indexes[previous] + 1);
            let at = replaced.first().copied().or(after_previous).or(indexes.first().copied()).unwrap_or(start);
            added.entry(at).or_default().extend(wanted[done.1..to].iter().cloned());
            removed.extend(replaced);
            done = (from + 1, to + 1);
        }
        let mut rules = Vec::new();
        for (index, rule) in chain.rules().enumerate() {
            rules.extend(added.remove(&index).unwrap_or_default());
            rules.extend((!removed.contains(&index)).then(|| rule.clone()));
        }
        Ok(Chain::new(policy, rules.into_iter().chain(added.into_values().flatten())))
    }
}

/// One warning, for the first new rule that comes after a catch-all.
fn warn_of_unreachable(host: &mut Host<'_>, name: &str, chain: &Chain) {
    let mut rest = chain.rules().skip_while(|rule| !rule.parts().catches_all());
    if let Some(catch_all) = rest.next()
        && let Some(rule) = rest.find(|rule| rule.origin != Origin::Saved)
    {
        host.warn(unreachable_warning(name, rule, catch_all));
    }
}
