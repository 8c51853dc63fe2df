use std::sync::Arc;

use super::fields::RuleFields;
use super::{IpVersion, Policy};
use crate::error::{Error, Result};
use crate::host::{Diff, DiffLine, Host, Plan, Planned, Planner, Stop, planner};
use crate::resource::firewall::Rule;
use crate::resource::firewall::chain::{Chain, Slot, rule_line, unreachable_warning};
use crate::resource::firewall::commit::Settings;
use crate::resource::firewall::rule::words;
use crate::resource::firewall::table::{Chains, Table, TableName};
use crate::resource::firewall::wanted::{Destination, Typed, Wanted, check_chain_name, looks_like};
use crate::resource::parameters::{Parameter, Presence};
use crate::resource::{Controller, Module};
use crate::{bail, fields};

choices! {
    pub enum Action { Append = "append", Insert = "insert" }
}

parameters! {
    /// Adds or removes one rule or one chain, sets a policy, or empties chains.
    pub struct Iptables {
        ..rule: RuleFields,
        /// The table.
        table: TableName = "filter",
        /// The chain. Only `flush` can go without one.
        chain: Option<String>,
        /// The address family. With `both`, a rule that names an address or an ICMP family goes to that family alone.
        ip_version: IpVersion = "ipv4",
        /// Whether the rule or chain is to be there. `absent` removes every copy of a rule.
        state: Presence = "present",
        /// Where a missing rule goes: last, or at `rule_num`. One that is in the chain already is not moved.
        action: Action = "append",
        /// The number that an inserted rule gets; 1 by default.
        rule_num: Option<String>,
        /// Make a missing chain; with no rule and `state: absent`, remove the chain.
        chain_management: bool = false,
        /// Remove every rule of the chain, or of the table if no chain is given.
        flush: bool = false,
        /// The policy of a built-in chain.
        policy: Option<Policy>,
        /// The seconds to wait for the legacy back end's lock; 30 by default.
        wait: Option<String>,
        /// Makes no difference: rules are always read without looking up names.
        numeric: bool = false,
    }
}

/// The task with its parameters checked.
struct Task {
    given: Iptables,
    chain: String,
    /// How many rules come before an inserted one.
    skipped: Option<usize>,
    settings: Settings,
}

fn optional_number(name: &str, value: &Option<String>) -> Result<Option<u64>> {
    let read = |text: &str| u64::read(&text.into()).map_err(|error| error.within(format_args!("`{name}`")));
    value.as_deref().filter(|text| !text.is_empty()).map(read).transpose()
}

impl Module for Iptables {
    const NAMES: &[&str] = &["ansible.builtin.iptables"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let families = self.ip_version.families();
        match &self.chain {
            Some(name) => check_chain_name(name).map_err(|error| error.within("`chain`"))?,
            None if !self.flush => bail!("`chain` is required"),
            None => {}
        }
        if self.flush && self.policy.is_some() {
            bail!("`flush` and `policy` cannot be in one task");
        }
        _ = self.numeric;
        let words = self.rule.words(families)?;
        let has_rule = !words.is_empty() && !self.flush && self.policy.is_none();
        let typed = if has_rule { Typed::for_families(&words, families)? } else { Vec::new() };
        let skipped = match optional_number("rule_num", &self.rule_num)?.unwrap_or(1) {
            _ if self.action == Action::Append => None,
            0 => bail!("`rule_num` counts from 1"),
            number => Some(number as usize - 1),
        };
        let settings = Settings { wait: optional_number("wait", &self.wait)?, ..Settings::of(controller)? };
        let result = fields! {
            "chain" => self.chain.clone(), "table" => self.table.to_string(), "rule" => words::join(&words),
            "ip_version" => self.ip_version.to_string(), "state" => self.state.to_string(), "flush" => self.flush,
            "chain_management" => self.chain_management,
        };
        let warning = self.needless_part(&words).map(|part| format!("{}: {part}", controller.place));
        let task = Task { chain: self.chain.clone().unwrap_or_default(), given: self, skipped, settings };
        Ok(planner(move |host| {
            warning.iter().for_each(|warning| host.warn(warning));
            families.iter().for_each(|family| host.want(&Table(*family, task.given.table)));
            for &family in families {
                let rule = typed.iter().find(|rule| rule.family() == family);
                if rule.is_some() || !has_rule {
                    task.plan(host, Table(family, task.given.table), rule)?;
                }
            }
            Plan::returning(result.clone())
        }))
    }
}

impl Iptables {
    /// Ansible accepts these, and roles that pass every field of a loop's item rely on that, so they are no error.
    fn needless_part(&self, rule: &[String]) -> Option<String> {
        let whole_chain = if self.flush { Some("flush") } else { self.policy.map(|_| "policy") };
        let has_number = self.rule_num.as_ref().is_some_and(|number| !number.is_empty());
        Some(match whole_chain {
            Some(name) if !rule.is_empty() => {
                format!("the rule '{}' has no effect beside `{name}`; give it a task of its own", words::join(rule))
            }
            Some(name) if self.state == Presence::Absent => format!("`state: absent` has no effect beside `{name}`"),
            _ if has_number && (self.action == Action::Append || self.state == Presence::Absent || rule.is_empty()) => {
                "`rule_num` has no effect, except on a rule that is added with `action: insert`".into()
            }
            None if rule.is_empty() && !self.chain_management => {
                "the task has no effect without a rule, `policy`, `flush` or `chain_management`".into()
            }
            _ => return None,
        })
    }
}

impl Task {
    fn plan(&self, host: &mut Host<'_>, table: Table, rule: Option<&Typed>) -> Planned<()> {
        let before = host.get(&table)?;
        let mut chains = before.chains.clone();
        let mut diff = Diff::new(table);
        let (name, given) = (&self.chain, &self.given);
        let is_removal = given.state == Presence::Absent && !given.flush && given.policy.is_none();
        if given.chain_management && !is_removal && !name.is_empty() && !chains.contains_key(name) {
            chains.insert_mut(name.clone(), Chain::default());
            diff.lines.push(DiffLine::Added(format!("-N {name}")));
        }
        match (chains.get(name).cloned(), rule) {
            (None, _) if name.is_empty() => before.chains.keys().for_each(|name| flush(&mut chains, name, &mut diff)),
            (None, _) if is_removal => {}
            (None, _) => {
                let error = Error::new(format!("`chain`: the {} table has no chain {name}", table.1));
                let error = error.hint("set `chain_management: true` to make it").nearest(name, chains.keys());
                return Err(Stop::Missing(error));
            }
            (Some(_), _) if given.flush => flush(&mut chains, name, &mut diff),
            (Some(mut chain), _) if let Some(policy) = given.policy => {
                let old = chain.heading(name);
                chain.policy.replace(policy.to_string()).ok_or("`policy` is only for built-in chains")?;
                diff = diff.compare(&[old], &[chain.heading(name)], 0);
                chains.insert_mut(name.clone(), chain);
            }
            (Some(mut chain), Some(rule)) => {
                match (Destination { table, chain: name, chains: &chains }).resolve(host, [rule]) {
                    // No rule can jump to a chain that is not there.
                    Err(Stop::Missing(error)) if is_removal && error.message.contains("has no chain") => {}
                    wanted if is_removal => self.remove(&mut chain, &wanted?, &mut diff)?,
                    wanted => self.add(host, &mut chain, &wanted?, &mut diff)?,
                }
                chains.insert_mut(name.clone(), chain);
            }
            (Some(_), None) if is_removal && given.chain_management => remove_chain(&mut chains, name, &mut diff)?,
            (Some(_), None) => {}
        }
        if !diff.lines.is_empty() {
            host.show(diff);
            table.change(host, before, chains, &self.settings);
        }
        Ok(())
    }

    fn add(&self, host: &mut Host<'_>, chain: &mut Chain, wanted: &[Wanted], diff: &mut Diff) -> Result<()> {
        let mut skipped = self.skipped;
        for Wanted { rule, is_somewhere } in wanted {
            let is_there = !chain.slots_in_any_order(rule).is_empty();
            if is_there || *is_somewhere && chain.rules().any(|saved| looks_like(saved, rule)) {
                continue;
            }
            let slot = match &mut skipped {
                Some(count) if *count > chain.len() => {
                    bail!("`rule_num`: {} has only {} rules", self.chain, chain.len())
                }
                Some(count) => chain.insert(std::mem::replace(count, *count + 1), rule.clone()),
                None => chain.append(rule.clone()),
            };
            if let Some(catch_all) = chain.catch_all_before(slot) {
                host.warn(unreachable_warning(&self.chain, rule, catch_all));
            }
            self.show(diff, chain, slot, DiffLine::Added(rule_line(&self.chain, rule)));
        }
        Ok(())
    }

    fn remove(&self, chain: &mut Chain, wanted: &[Wanted], diff: &mut Diff) -> Result<()> {
        for Wanted { rule, is_somewhere } in wanted {
            let rule = if *is_somewhere { only_lookalike(chain, rule)? } else { rule.clone() };
            for slot in chain.slots_in_any_order(&rule) {
                self.show(diff, chain, slot, DiffLine::Removed(rule_line(&self.chain, &rule)));
                chain.remove(slot);
            }
        }
        Ok(())
    }

    fn show(&self, diff: &mut Diff, chain: &Chain, slot: Slot, line: DiffLine) {
        let [above, below] = chain.neighbours(slot).map(|rule| Some(DiffLine::Context(rule_line(&self.chain, rule?))));
        let above = above.filter(|_| diff.lines.is_empty());
        diff.lines.extend(above.into_iter().chain([line]).chain(below));
    }
}

fn only_lookalike(chain: &Chain, rule: &Arc<Rule>) -> Result<Arc<Rule>> {
    let mut alike = chain.rules().filter(|saved| looks_like(saved, rule));
    let first = alike.next().unwrap_or(rule);
    if alike.any(|other| other != first) {
        let error = format!("the host has '{rule}', but without `unshare -n` it cannot say which of its rules that is");
        return Err(Error::new(error).hint("write the rule as iptables-save prints it"));
    }
    Ok(first.clone())
}

fn flush(chains: &mut Chains, name: &str, diff: &mut Diff) {
    if let Some(chain) = chains.get_mut(name) {
        diff.lines.extend(chain.rules().map(|rule| DiffLine::Removed(rule_line(name, rule))));
        *chain = Chain::new(chain.policy.take(), []);
    }
}

fn remove_chain(chains: &mut Chains, name: &str, diff: &mut Diff) -> Result<()> {
    let rules = || chains.iter().flat_map(|(other, chain)| chain.rules().map(move |rule| (other, rule)));
    let obstacle =
        rules().find(|(other, rule)| *other == name || rule.text.contains(name) && rule.parts().target_name() == name);
    match obstacle {
        _ if chains.get(name).is_some_and(|chain| chain.policy.is_some()) => bail!("`chain`: {name} is built in"),
        Some((other, rule)) => bail!("`chain`: {name} cannot be removed while there is `{}`", rule_line(other, rule)),
        None => diff.lines.push(DiffLine::Removed(format!("-N {name}"))),
    }
    chains.remove_mut(name);
    Ok(())
}
