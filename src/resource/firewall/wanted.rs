//! From a rule as the user wrote it to the rules that a host will have for it.

use std::sync::Arc;

use super::chain::Chain;
use super::rule::{Origin, Parts, values, words};
use super::spelling::{Answer, HostName, Spelling};
use super::table::{Chains, Table, TableName};
use super::{Family, Rule};
use crate::bail;
use crate::error::{Error, Result};
use crate::host::{Host, Planned, Stop};

const ADDRESS_OPTIONS: [&str; 6] = ["-s", "--source", "--src", "-d", "--destination", "--dst"];

/// One rule's address lists may multiply out to this many rules.
const MAX_EXPANSION: usize = 100_000;

/// A user's rule for one family.
pub struct Typed {
    words: Vec<String>,
    family: Family,
    /// Addresses of the other family are passed over, since the rule goes there too.
    is_shared: bool,
    /// One for each pair of addresses, if none is a name.
    rules: Option<Vec<Arc<Rule>>>,
}

/// A rule that is to be in a chain, or not to be.
#[derive(Clone)]
pub struct Wanted {
    pub rule: Arc<Rule>,
    /// `iptables -C` found it, but nothing says which of the saved rules it is.
    pub is_somewhere: bool,
}

pub fn check_chain_name(name: &str) -> Result<()> {
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || "\"'\\".contains(c);
    if name.is_empty() || name.len() > 28 || name.starts_with(['-', '!']) || name.contains(is_odd) {
        bail!("'{name}' is not a chain's name, which has up to 28 bytes and no blank or quote");
    }
    Ok(())
}

fn options(words: &[String]) -> impl Iterator<Item = (usize, &str, &str)> {
    let is_text = |index: usize| index > 0 && words::TEXT_OPTIONS.contains(&words[index - 1].as_str());
    let pairs = words.windows(2).enumerate().filter(move |(index, _)| !is_text(*index));
    pairs.map(|(index, pair)| (index + 1, pair[0].as_str(), pair[1].as_str()))
}

/// The family that something other than its addresses ties a rule to.
fn tied_family(words: &[String]) -> Option<Family> {
    let by_flag = words
        .iter()
        .find_map(|word| [("-4", Family::V4), ("-6", Family::V6)].into_iter().find(|(flag, _)| flag == word));
    let by_option = options(words).find_map(|(_, option, value)| match (option, value.to_lowercase().as_str()) {
        ("-p" | "--protocol", "icmp" | "1") | ("--icmp-type" | "-f" | "--fragment", _) | ("-m", "ttl") => {
            Some(Family::V4)
        }
        ("-p" | "--protocol", "icmpv6" | "ipv6-icmp" | "58") | ("--icmpv6-type", _) | ("-m", "hl") => Some(Family::V6),
        ("--reject-with", kind) if kind.starts_with("icmp") => {
            Some(if kind.starts_with("icmp6") { Family::V6 } else { Family::V4 })
        }
        ("--src-range" | "--dst-range" | "--to-destination" | "--to-source" | "--to" | "--gateway", address) => {
            if address.contains('.') {
                Some(Family::V4)
            } else {
                (address.matches(':').count() > 1).then_some(Family::V6)
            }
        }
        _ => None,
    });
    by_flag.map(|(_, family)| family).or(by_option)
}

fn about(words: &[String], error: Error) -> Error {
    error.within(format_args!("the rule '{}'", words::join(words)))
}

impl Typed {
    /// The rule for each of the families that it can be in.
    pub fn for_families(words: &[String], families: &[Family]) -> Result<Vec<Typed>> {
        let is_shared = families.len() > 1;
        let tied = if is_shared { tied_family(words) } else { None };
        let mut all = Vec::new();
        for &family in families.iter().filter(|family| tied.is_none_or(|tied| tied == **family)) {
            let mut typed = Typed { words: words.to_vec(), family, is_shared, rules: None };
            let has_names = typed.names().next().is_some();
            let rules = typed.expand(|name| vec![name.into()]).map_err(|error| about(words, error))?;
            if !rules.is_empty() {
                typed.rules = (!has_names).then_some(rules);
                all.push(typed);
            }
        }
        if all.is_empty() {
            return Err(about(words, Error::new("it mixes IPv4 and IPv6")));
        }
        Ok(all)
    }

    pub fn family(&self) -> Family {
        self.family
    }

    /// What it stands for, if no name has to be resolved first.
    pub fn known_rules(&self) -> &[Arc<Rule>] {
        self.rules.as_deref().unwrap_or_default()
    }

    fn address_lists(&self) -> impl Iterator<Item = (usize, &str)> {
        options(&self.words)
            .filter(|(_, option, _)| ADDRESS_OPTIONS.contains(option))
            .map(|(index, _, list)| (index, list))
    }

    fn names(&self) -> impl Iterator<Item = HostName> {
        let items = self.address_lists().flat_map(|(_, list)| list.split(',')).map(str::trim);
        let names = items.filter(|item| values::family_of(item).is_none());
        names.map(|item| HostName(item.split('/').next().unwrap_or(item).into()))
    }

    /// One rule for each source and destination, as iptables makes them.
    fn expand(&self, addresses_of: impl Fn(&str) -> Vec<String>) -> Result<Vec<Arc<Rule>>> {
        let mut variants = vec![self.words.clone()];
        for (index, list) in self.address_lists() {
            let items = list.split(',').map(str::trim).flat_map(|item| match values::family_of(item) {
                None => addresses_of(item),
                Some(family) if self.is_shared && family != self.family => Vec::new(),
                Some(_) => vec![item.into()],
            });
            let items: Vec<_> = items.collect();
            if items.len() > 1 && index > 1 && self.words[index - 2] == "!" {
                bail!("several addresses cannot be negated in one rule");
            }
            if variants.len() * items.len() > MAX_EXPANSION {
                bail!("its address lists make more than {MAX_EXPANSION} rules");
            }
            let with = |words: &[String], item: &String| {
                [&words[..index], std::slice::from_ref(item), &words[index + 1..]].concat()
            };
            variants = variants.iter().flat_map(|words| items.iter().map(|item| with(words, item))).collect();
        }
        variants.iter().map(|words| Rule::typed(words, self.family).map(Arc::new)).collect()
    }

    fn rules(&self, host: &mut Host<'_>) -> Planned<Vec<Arc<Rule>>> {
        if let Some(rules) = &self.rules {
            return Ok(rules.clone());
        }
        self.names().for_each(|name| host.want(&name));
        let mut known = std::collections::BTreeMap::new();
        for name in self.names() {
            known.insert(name.0.clone(), host.get(&name).map_err(missing)?);
        }
        let rules = self.expand(|item| {
            let (name, mask) = item.split_at(item.find('/').unwrap_or(item.len()));
            let addresses =
                known.get(name).into_iter().flatten().filter(|address| Family::of(**address) == self.family);
            addresses.map(|address| format!("{address}{mask}")).collect()
        })?;
        if rules.is_empty() && !self.is_shared {
            bail!("the host knows no {} address for it", self.family);
        }
        Ok(rules)
    }
}

/// An earlier task of unknown reach might bring the name, user or extension that the host lacks.
fn missing(stop: Stop) -> Stop {
    if let Stop::Failed(error) = stop { Stop::Missing(error) } else { stop }
}

/// The chain that rules are meant for.
pub struct Destination<'a> {
    pub table: Table,
    pub chain: &'a str,
    pub chains: &'a Chains,
}

impl Destination<'_> {
    /// Every question for the host is asked before the first is waited for.
    pub fn resolve<'t>(&self, host: &mut Host<'_>, typed: impl IntoIterator<Item = &'t Typed>) -> Planned<Vec<Wanted>> {
        let (mut wanted, mut waits) = (Vec::new(), false);
        for typed in typed {
            let settled = typed.rules(host).map(|rules| rules.iter().map(|rule| self.settle(host, rule)).collect());
            for result in settled.unwrap_or_else(|stop| vec![Err(stop)]) {
                match result {
                    Ok(rules) => wanted.extend(rules),
                    Err(Stop::Need) => waits = true,
                    Err(stop) => return Err(stop.map(|error| about(&typed.words, error))),
                }
            }
        }
        if waits { Err(Stop::Need) } else { Ok(wanted) }
    }

    fn settle(&self, host: &mut Host<'_>, rule: &Arc<Rule>) -> Planned<Vec<Wanted>> {
        let certain = |rule: Arc<Rule>| Wanted { rule, is_somewhere: false };
        self.check_place(rule.parts())?;
        let jump = rule.parts().chain_jumped_to();
        let lacks_jump = jump.filter(|name| !self.chains.contains_key(*name));
        let is_there = || self.chains.get(self.chain).is_some_and(|chain| !chain.slots_of(rule).is_empty());
        if rule.text.contains(['\n', '\r', '\0']) && !is_there() {
            bail!("a rule with a line break could not be restored from iptables-save's output, so it is not added");
        }
        if rule.is_understood() && lacks_jump.is_none() || is_there() {
            return Ok(vec![certain(rule.clone())]);
        }
        let jump = jump.filter(|_| lacks_jump.is_none()).map(Into::into);
        match host.get(&Spelling { table: self.table, chain: self.chain.into(), rule: rule.text.clone(), jump }) {
            Ok(Answer::Saved(saved)) => Ok(saved.iter().map(|text| certain(Arc::new(rule.respelled(text)))).collect()),
            Ok(Answer::Checked(is_somewhere)) => Ok(vec![Wanted { rule: rule.clone(), is_somewhere }]),
            Err(Stop::Failed(_)) if let Some(name) = lacks_jump => {
                let error = Error::new(format!("the {} table has no chain {name}, nor is it a target", self.table.1));
                Err(Stop::Missing(
                    error.nearest(name, self.chains.keys().map(String::as_str).chain(["ACCEPT", "DROP", "REJECT"])),
                ))
            }
            Err(stop) => Err(missing(stop)),
        }
    }

    /// What the kernel would refuse in a rule that the host is not asked about.
    fn check_place(&self, parts: &Parts) -> Result<()> {
        let (Table(_, table), chain, target) = (self.table, self.chain, parts.target_name());
        let has = |option: &str| parts.base.iter().any(|clause| clause.name == option);
        let (incoming, outgoing) =
            (["PREROUTING", "INPUT"].contains(&chain), ["OUTPUT", "POSTROUTING"].contains(&chain));
        let is_built_in = |name: &str| table.built_in_chains().contains(&name);
        let is_nat_in = |chains: [&str; 2]| table == TableName::Nat && (!is_built_in(chain) || chains.contains(&chain));
        let fits = match target {
            "DNAT" | "REDIRECT" => is_nat_in(["PREROUTING", "OUTPUT"]),
            "SNAT" => is_nat_in(["POSTROUTING", "INPUT"]),
            "MASQUERADE" => is_nat_in(["POSTROUTING"; 2]),
            "REJECT" => table == TableName::Filter,
            "DROP" => table != TableName::Nat,
            other => other != chain && !is_built_in(other),
        };
        match () {
            () if !fits => bail!("the target {target} cannot be used in {chain} of the {table} table"),
            () if incoming && has("-o") => bail!("packets in {chain} have no outgoing interface"),
            () if outgoing && has("-i") => bail!("packets in {chain} have no incoming interface"),
            () if parts.find("owner").is_some() && is_built_in(chain) && !outgoing => {
                bail!("packets in {chain} have no owner")
            }
            () => Ok(()),
        }
    }
}

/// Whether a saved rule could be the host's spelling of an unspelled one.
pub fn looks_like(saved: &Rule, typed: &Rule) -> bool {
    let (saved, typed) = (saved.parts(), typed.parts());
    let has_match = |wanted: &super::rule::Extension| match wanted.name.as_str() {
        "" => true,
        "comment" => {
            saved.matches.iter().any(|other| other.name == "comment" && other.clauses.first() == wanted.clauses.first())
        }
        name => saved.find(name).is_some(),
    };
    let has_base = |clause: &super::rule::Clause| clause.name == "-p" || saved.base.contains(clause);
    saved.target_name() == typed.target_name() && typed.base.iter().all(has_base) && typed.matches.iter().all(has_match)
}

/// The rules for a chain. Those that only `iptables -C` found are paired in order with the saved rules that look like
/// them, if there are just as many. If not, they are written anew, which makes it so.
pub fn identify(wanted: &[Wanted], present: &[&Arc<Rule>]) -> Vec<Arc<Rule>> {
    let mut rules: Vec<_> = wanted.iter().map(|wanted| wanted.rule.clone()).collect();
    let unidentified: Vec<_> = (0..wanted.len()).filter(|index| wanted[*index].is_somewhere).collect();
    if unidentified.is_empty() {
        return rules;
    }
    let known = Chain::new(None, wanted.iter().filter(|wanted| !wanted.is_somewhere).map(|wanted| wanted.rule.clone()));
    let is_candidate = |saved: &&&Arc<Rule>| {
        saved.origin == Origin::Saved
            && known.slots_of(saved).is_empty()
            && unidentified.iter().any(|index| looks_like(saved, &wanted[*index].rule))
    };
    let candidates: Vec<_> = present.iter().filter(is_candidate).collect();
    let pairs = || unidentified.iter().zip(&candidates);
    if candidates.len() == unidentified.len() && pairs().all(|(index, saved)| looks_like(saved, &wanted[*index].rule)) {
        pairs().for_each(|(index, saved)| rules[*index] = Arc::clone(saved));
    }
    rules
}
