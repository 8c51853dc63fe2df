//! A table as a fact of the host.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bstr::ByteSlice;
use rpds::RedBlackTreeMapSync;

use super::boot::BootState;
use super::chain::{Chain, rule_line};
use super::commit::{self, Settings};
use super::rule::Origin;
use super::rules_file::{Command, Section};
use super::{Family, Rule, RulesFile, edit};
use crate::error::{Error, Result};
use crate::host::{Change, Diff, Difference, Fact, Host, Probe};
use crate::remote::{Operation, Output};
use crate::{bail, sh};

choices! {
    pub enum TableName { Filter = "filter", Nat = "nat", Mangle = "mangle", Raw = "raw", Security = "security" }
}

impl TableName {
    pub const ALL: [TableName; 5] = [Self::Filter, Self::Nat, Self::Mangle, Self::Raw, Self::Security];

    /// These exist, empty and accepting, even where iptables-save leaves the table out.
    pub fn built_in_chains(self) -> &'static [&'static str] {
        match self {
            TableName::Filter | TableName::Security => &["INPUT", "FORWARD", "OUTPUT"],
            TableName::Nat => &["PREROUTING", "INPUT", "OUTPUT", "POSTROUTING"],
            TableName::Mangle => &["PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"],
            TableName::Raw => &["PREROUTING", "OUTPUT"],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table(pub Family, pub TableName);

pub type Chains = RedBlackTreeMapSync<String, Chain>;

#[derive(Clone)]
pub struct Contents {
    pub chains: Chains,
    /// As they were read, before any task changed them.
    pub original: Chains,
    /// iptables-save prints it.
    pub in_use: bool,
    /// Those of the last task that changed it.
    pub settings: Settings,
    /// What the boot file will hold, if a task changes that.
    pub boot: Option<Arc<BootState>>,
}

impl PartialEq for Contents {
    fn eq(&self, other: &Contents) -> bool {
        self.boot.as_ref().map(Arc::as_ptr) == other.boot.as_ref().map(Arc::as_ptr)
            && self.chains.size() == other.chains.size()
            && self.chains.iter().eq(other.chains.iter())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -t {}", self.0.tool(), self.1)
    }
}

impl Table {
    pub fn change(self, host: &mut Host<'_>, before: Contents, chains: Chains, settings: &Settings) {
        let after = Contents { chains, in_use: true, settings: settings.clone(), ..before.clone() };
        host.set(self, before, after);
    }

    /// The lines that differ in one chain, with their context.
    pub fn diff(self, name: &str, before: Option<&Chain>, after: Option<&Chain>) -> Diff {
        if before == after {
            return Diff::new(self);
        }
        let mut shown = after.map(|chain| chain.lines(name)).unwrap_or_default();
        let old = before.map(|chain| chain.lines(name)).unwrap_or_default();
        // A rule that stays is shown as the host spells it.
        before.zip(after).into_iter().flat_map(|(a, b)| edit::kept(a, b)).for_each(|(from, to)| {
            shown[to + 1].clone_from(&old[from + 1]);
        });
        Diff::new(self).compare(&old, &shown, 2)
    }

    /// The chains of a section that has only declarations and `-A` lines, none of which is looked into.
    pub fn chains_of(self, section: Option<&Section<'_>>) -> Chains {
        let mut listed: BTreeMap<&str, (Option<&str>, Vec<Arc<Rule>>)> =
            self.1.built_in_chains().iter().map(|name| (*name, (Some("ACCEPT"), Vec::new()))).collect();
        for line in section.iter().flat_map(|section| &section.lines) {
            let (policy, rules) = listed.entry(line.chain).or_default();
            match line.command {
                Command::Declare(given) => *policy = given.or(*policy),
                Command::Append { rule, .. } => rules.push(Arc::new(Rule::saved(rule, self.0))),
                Command::Insert { rule, number } => {
                    rules.insert(number.saturating_sub(1).min(rules.len()), Arc::new(Rule::saved(rule, self.0)));
                }
                Command::Flush => rules.clear(),
            }
        }
        let chains = listed.into_iter();
        chains.map(|(name, (policy, rules))| (name.into(), Chain::new(policy.map(Into::into), rules))).collect()
    }

    fn contents(self, dump: &RulesFile<'_>, incompatible: &[&str]) -> Result<Contents> {
        if incompatible.iter().any(|line| line.contains(&format!("`{}'", self.1))) {
            let error = format!("{}-save calls the {} table incompatible", self.0.tool(), self.1);
            return Err(
                Error::new(error).hint("it has nftables rules that iptables cannot show; see `nft list ruleset`")
            );
        }
        let section = dump.section(self.1);
        let chains = self.chains_of(section);
        let (original, settings) = (chains.clone(), Settings::default());
        Ok(Contents { chains, original, in_use: section.is_some(), settings, boot: None })
    }
}

fn read_dump(tables: &[Table], output: &Output) -> Result<Vec<Result<Contents>>> {
    let tool = tables[0].0.tool();
    if output.status == 127 {
        bail!("the host has no {tool}-save; install iptables");
    }
    let text = output.success().map_err(|error| error.hint("reading rules needs root"))?.to_str_lossy();
    let dump = RulesFile::parse(&text).map_err(|error| error.within(format_args!("cannot understand {tool}-save")))?;
    let incompatible: Vec<_> = text.lines().filter(|line| line.starts_with("# Table `")).collect();
    Ok(tables.iter().map(|table| table.contents(&dump, &incompatible)).collect())
}

impl Fact for Table {
    type State = Contents;

    fn probes(tables: &[Table]) -> Vec<Probe<Table>> {
        let probe = |tables: &[Table]| {
            Probe::shell(tables, [sh!("{}-save", tables[0].0.tool())], |tables, [output]| read_dump(tables, &output))
        };
        tables.chunk_by(|a, b| a.0 == b.0).map(probe).collect()
    }

    /// Only the rules that we wrote or removed are looked for: others may have added and removed theirs since.
    fn differences(&self, predicted: &Contents, found: &Contents) -> Vec<Difference> {
        let mut differences = Vec::new();
        for (name, chain) in &predicted.chains {
            let found = found.chains.get(name).cloned().unwrap_or_default();
            let [wanted, policy] = [chain, &found].map(|chain| chain.policy.as_deref().unwrap_or_default());
            differences.extend(Difference::between(format_args!("the policy of {name}"), wanted, policy));
            let mut previous = None;
            for rule in chain.rules().filter(|rule| rule.origin == Origin::Typed) {
                let slots = found.slots_of(rule);
                let next = slots.iter().copied().filter(|slot| Some(*slot) > previous).min();
                previous = next.or(previous);
                if next.is_none() {
                    let state = if slots.is_empty() { "absent" } else { "out of order" };
                    differences.extend(Difference::between(
                        format_args!("`{}`", rule_line(name, rule)),
                        "present",
                        state,
                    ));
                }
            }
        }
        for (name, old) in predicted.original.iter().filter(|(name, old)| predicted.chains.get(*name) != Some(old)) {
            let [wanted, found] = [predicted, found].map(|table| table.chains.get(name).cloned().unwrap_or_default());
            if wanted.rules().any(|rule| rule.origin == Origin::Unspelled) {
                continue;
            }
            let stayed =
                old.rules().filter(|rule| wanted.slots_of(rule).is_empty() && !found.slots_of(rule).is_empty());
            let fields = stayed.map(|rule| format!("`{}`", rule_line(name, rule)));
            differences.extend(fields.filter_map(|field| Difference::between(field, "absent", "present")));
        }
        differences
    }

    fn vet(changes: &[Change<Table>]) -> Result<()> {
        changes.iter().map(|change| &change.after).try_for_each(|after| match &after.boot {
            Some(boot) => boot.vet(&after.chains, after.settings.guard.is_some()),
            None => Ok(()),
        })
    }

    fn is_to_blame(change: &Change<Table>, failure: &Error) -> bool {
        commit::is_to_blame(change, &failure.message)
    }

    fn commit(changes: &[Change<Table>]) -> Vec<Operation> {
        commit::operation(changes).into_iter().collect()
    }
}
