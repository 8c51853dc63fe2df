//! The live rules as `firewall` tasks, without those that other programs look after.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::modules::TAG_PREFIX;
use super::rule::words;
use super::table::{Chains, Table, TableName};
use super::{Family, Rule};
use crate::error::Result;
use crate::fields;
use crate::host::{Host, Planned};
use crate::resource::import::{Imported, literal};
use crate::resource::system::command::split_words;
use crate::template::Value;
use crate::template::pattern::Pattern;
use crate::template::value::Fields;

const FAMILIES: [Family; 2] = [Family::V4, Family::V6];

/// How the chains of Docker, Kubernetes with its network plugins, and fail2ban begin.
const OTHERS_CHAINS: &str = "DOCKER|KUBE-|CNI-|cali-|FLANNEL-|CILIUM_|f2b-|fail2ban-";
const OTHERS_COMMENTS: &str = r#"--comment "?(kubernetes|cali:|flanneld|cilium)"#;
/// Docker writes these straight into the chains that forwarded packets pass.
const DOCKER_BRIDGES: &str = "-[io] (docker0|docker_gwbridge|br-[0-9a-f]{12}) ";
const PUBLISHED_PORT: &str = r"-s (\S+) -d \1 .*-j MASQUERADE";

/// What one chain of one family holds for us.
#[derive(Default, PartialEq)]
struct Owned {
    policy: Option<String>,
    untagged: Vec<String>,
    /// The rules of `firewall` sets without their tags, and whether each set comes before all untagged rules.
    sets: IndexMap<String, (bool, Vec<String>)>,
}

/// The expression for the rules that others own in a chain. It is also the task's `keep`.
fn others_rules(chain: &str) -> String {
    let everywhere = format!("-[jg] ({OTHERS_CHAINS})|{OTHERS_COMMENTS}");
    match chain {
        "FORWARD" | "PREROUTING" => format!("{everywhere}|{DOCKER_BRIDGES}"),
        "POSTROUTING" => format!("{everywhere}|{DOCKER_BRIDGES}|{PUBLISHED_PORT}"),
        _ => everywhere,
    }
}

pub fn import(host: &mut Host<'_>) -> Planned<Imported> {
    TableName::ALL.iter().cartesian_product(FAMILIES).for_each(|(name, family)| host.want(&Table(family, *name)));
    let (mut imported, mut others, mut left_out) = (Imported::default(), BTreeSet::new(), 0);
    for table in TableName::ALL {
        let both = [host.get(&Table(Family::V4, table))?.chains, host.get(&Table(Family::V6, table))?.chains];
        for name in targets_first(&both) {
            if OTHERS_CHAINS.split('|').any(|start| name.starts_with(start)) {
                others.insert(name);
                continue;
            }
            let (v4, v6) = (owned(&both[0], &name, &mut left_out)?, owned(&both[1], &name, &mut left_out)?);
            let versions = match v4 == v6 && v4.as_ref().is_some_and(Owned::suits_both_families) {
                true => vec![("both", v4)],
                false => vec![("ipv4", v4), ("ipv6", v6)],
            };
            for (version, owned) in versions {
                owned.iter().for_each(|owned| owned.add_tasks(&mut imported, table, &name, version));
            }
        }
    }
    if !others.is_empty() || left_out > 0 {
        let more = if others.len() > 12 { format!(" and {} more", others.len() - 12) } else { String::new() };
        let chains = others.iter().take(12).join(", ");
        imported.note(format!(
            "Left out what Docker, Kubernetes and fail2ban own: {left_out} of the rules below, and these chains: {chains}{more}"
        ));
    }
    imported.note("These are the live rules. Remove `persist: false` to have them loaded at boot too.");
    Ok(imported)
}

/// A chain must exist before a rule can jump to it.
fn targets_first(both: &[Chains; 2]) -> IndexSet<String> {
    fn visit(name: &str, both: &[Chains; 2], seen: &mut BTreeSet<String>, order: &mut IndexSet<String>) {
        let chains: Vec<_> = both.iter().filter_map(|chains| chains.get(name)).collect();
        if !chains.is_empty() && seen.insert(name.into()) {
            for rule in chains.iter().flat_map(|chain| chain.rules()) {
                visit(rule.parts().target_name(), both, seen, order);
            }
            order.insert(name.into());
        }
    }
    let (mut seen, mut order) = (BTreeSet::new(), IndexSet::new());
    both.iter().flat_map(Chains::keys).for_each(|name| visit(name, both, &mut seen, &mut order));
    order
}

/// None for a chain that is missing, or is built in and as the kernel makes it.
fn owned(chains: &Chains, name: &str, left_out: &mut usize) -> Result<Option<Owned>> {
    let Some(chain) = chains.get(name) else { return Ok(None) };
    let others = Pattern::new(&others_rules(name))?;
    let mut owned = Owned { policy: chain.policy.clone(), ..Owned::default() };
    for rule in chain.rules() {
        if others.is_match(&rule.text)? {
            *left_out += 1;
        } else {
            owned.add(rule)?;
        }
    }
    let is_untouched = owned == Owned { policy: Some("ACCEPT".into()), ..Owned::default() };
    Ok((!is_untouched).then_some(owned))
}

/// iptables' own quoting, unless a shell would read that differently.
fn typed(words: &[String]) -> Result<String> {
    match words::join(words) {
        text if split_words(&text).is_some_and(|read| read == words) => Ok(text),
        text => shlex::try_join(words.iter().map(String::as_str)).map_err(|error| format!("`{text}`: {error}").into()),
    }
}

impl Owned {
    fn add(&mut self, rule: &Rule) -> Result<()> {
        let mut words = words::split(&rule.text);
        let is_tag = |four: &[String]| four[..3] == ["-m", "comment", "--comment"] && four[3].starts_with(TAG_PREFIX);
        let rules = match words.windows(4).position(is_tag) {
            Some(at) => {
                let set = words[at + 3][TAG_PREFIX.len()..].to_owned();
                words.drain(at..at + 4);
                &mut self.sets.entry(set).or_insert((self.untagged.is_empty(), Vec::new())).1
            }
            None => &mut self.untagged,
        };
        // A rule that only counts packets has no words, and a task takes no empty rule.
        rules.push(if words.is_empty() { "-p all".into() } else { typed(&words)? });
        Ok(())
    }

    /// Under `both`, a rule that names ICMP would go to one family alone.
    fn suits_both_families(&self) -> bool {
        !self.untagged.iter().chain(self.sets.values().flat_map(|(_, rules)| rules)).any(|rule| rule.contains("icmp"))
    }

    fn add_tasks(&self, imported: &mut Imported, table: TableName, chain: &str, version: &str) {
        let mut add = |title: String, own: Fields, rules: &[String]| {
            let mut arguments = fields! {
                "table" => (table != TableName::Filter).then(|| table.to_string()),
                "chain" => literal(chain),
                "ip_version" => version,
                "persist" => false,
            };
            arguments.extend(own);
            arguments.insert("rules".into(), rules.iter().map(|rule| literal(rule)).collect());
            imported.task(&format!("{title} ({table}, {version})"), "firewall", arguments);
        };
        // The policy goes with the last task, since it may drop what the others let in.
        let (first, last): (Vec<_>, Vec<_>) = self.sets.iter().partition(|(_, (is_first, _))| *is_first);
        for (set, (_, rules)) in &first {
            add(format!("Set {set} of {chain}"), fields! {"set" => literal(set)}, rules);
        }
        let tags = (!self.sets.is_empty()).then(|| format!("--comment \"?{TAG_PREFIX}"));
        let keep: Value = [others_rules(chain)].into_iter().chain(tags).collect();
        let (policy, is_last) = (self.policy.clone(), last.is_empty());
        let whole = fields! {"policy" => policy.clone().filter(|_| is_last), "exclusive" => true, "keep" => keep};
        add(format!("Chain {chain}"), whole, &self.untagged);
        for (index, (set, (_, rules))) in last.iter().enumerate() {
            let own = fields! {"set" => literal(set), "policy" => policy.clone().filter(|_| index + 1 == last.len())};
            add(format!("Set {set} of {chain}"), own, rules);
        }
        if !is_last {
            imported.note(format!("On a new host, the sets of {chain} go whole before or after its other rules."));
        }
    }
}
