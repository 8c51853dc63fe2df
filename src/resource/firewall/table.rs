//! A table as iptables-save prints it, and the edit that leads from one state to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;

use super::Family;
use super::rule::Rule;
use crate::bail;
use crate::error::Result;
use crate::host::{Change, Difference, Fact, Probe};
use crate::remote::{Operation, Script};
use crate::sh;

choices! {
    pub enum TableName { Filter = "filter", Nat = "nat", Mangle = "mangle", Raw = "raw", Security = "security" }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table(pub Family, pub TableName);

pub type Chains = Arc<BTreeMap<String, Chain>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chain {
    /// Only a built-in chain has one.
    pub policy: Option<String>,
    pub rules: Vec<Arc<Rule>>,
}

impl Chain {
    pub fn lines(&self, name: &str) -> Vec<String> {
        let head = self.policy.as_ref().map_or(format!("-N {name}"), |policy| format!("-P {name} {policy}"));
        [head].into_iter().chain(self.rules.iter().map(|rule| format!("-A {name} {rule}"))).collect()
    }
}

impl Table {
    pub fn tool(self) -> &'static str {
        if self.0 == Family::V4 { "iptables" } else { "ip6tables" }
    }

    /// These exist, empty and accepting, even where iptables-save leaves the table out.
    fn built_in_chains(self) -> &'static [&'static str] {
        match self.1 {
            TableName::Filter | TableName::Security => &["INPUT", "FORWARD", "OUTPUT"],
            TableName::Nat => &["PREROUTING", "INPUT", "OUTPUT", "POSTROUTING"],
            TableName::Mangle => &["PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"],
            TableName::Raw => &["PREROUTING", "OUTPUT"],
        }
    }

    fn parse(self, dump: &str) -> Result<Chains> {
        if dump.contains(&format!("# Table `{}' is incompatible", self.1)) {
            bail!("the {} table has nftables rules that {} cannot show", self.1, self.tool());
        }
        let accepting = Chain { policy: Some("ACCEPT".into()), rules: Vec::new() };
        let mut chains: BTreeMap<_, _> =
            self.built_in_chains().iter().map(|&name| (name.to_owned(), accepting.clone())).collect();
        let heading = format!("*{}", self.1);
        for line in dump.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| *line != "COMMIT") {
            match &saved_words(line)[..] {
                [name, policy, ..] if let Some(name) = name.strip_prefix(':') => {
                    chains.entry(name.into()).or_default().policy = Some(policy.clone()).filter(|policy| policy != "-");
                }
                [append, name, words @ ..] if append == "-A" => {
                    chains.entry(name.clone()).or_default().rules.push(Arc::new(Rule::parse(words, self.0)?));
                }
                _ => bail!("cannot understand this line of {}-save: {line}", self.tool()),
            }
        }
        Ok(Arc::new(chains))
    }
}

/// iptables-save's quoting: double quotes, with a backslash before whatever needs one.
fn saved_words(line: &str) -> Vec<String> {
    let (mut words, mut quoted, mut characters) = (vec![String::new()], false, line.chars());
    while let (Some(character), Some(word)) = (characters.next(), words.last_mut()) {
        match character {
            '"' => quoted = !quoted,
            '\\' if quoted => word.extend(characters.next()),
            ' ' if !quoted => words.push(String::new()),
            _ => word.push(character),
        }
    }
    words
}

impl Fact for Table {
    type State = Chains;

    fn probes(tables: &[Table]) -> Vec<Probe<Table>> {
        let probe = |tables: &[Table]| {
            Probe::shell(tables, [sh!("{}-save", tables[0].tool())], |tables, [output]| {
                let dump = output.success()?.to_str_lossy();
                Ok(tables.iter().map(|table| table.parse(&dump)).collect())
            })
        };
        tables.chunk_by(|a, b| a.0 == b.0).map(probe).collect()
    }

    /// Rules that others have added since are no fault of ours.
    fn differences(&self, predicted: &Chains, found: &Chains) -> Vec<Difference> {
        let mut differences = Vec::new();
        for (name, chain) in predicted.iter() {
            let found = found.get(name).cloned().unwrap_or_default();
            let policy = |chain: &Chain| chain.policy.clone().unwrap_or_default();
            differences.extend(Difference::between(
                format_args!("the policy of {name}"),
                policy(chain),
                policy(&found),
            ));
            let missing = chain.rules.iter().filter(|rule| !found.rules.contains(rule));
            differences.extend(
                missing.filter_map(|rule| Difference::between(format_args!("`-A {name} {rule}`"), "present", "absent")),
            );
        }
        differences
    }

    fn commit(changes: &[Change<Table>]) -> Vec<Operation> {
        let restore = |change: &Change<Table>| {
            let input = format!("*{}\n{}COMMIT\n", change.fact.1, edit(&change.before, &change.after));
            Operation::Write(sh!(
                "{} | {}-restore -w 30 --noflush",
                Script::printing(input.as_bytes()),
                change.fact.tool()
            ))
        };
        changes.iter().map(restore).collect()
    }
}

/// Rules that stay are not named, and so keep their counters.
fn edit(before: &Chains, after: &Chains) -> String {
    let mut lines: Vec<_> =
        after.keys().filter(|name| !before.contains_key(*name)).map(|name| format!("-N {name}")).collect();
    for (name, new) in after.iter() {
        let old = before.get(name).cloned().unwrap_or_default();
        lines
            .extend(new.policy.iter().filter(|_| new.policy != old.policy).map(|policy| format!("-P {name} {policy}")));
        let [old_lines, new_lines] =
            [&old, new].map(|chain| chain.rules.iter().map(ToString::to_string).collect::<Vec<_>>());
        let edits = similar::capture_diff_slices(similar::Algorithm::Myers, &old_lines, &new_lines);
        let changes: Vec<_> = edits.iter().flat_map(|edit| edit.iter_changes(&old_lines, &new_lines)).collect();
        let (mut length, removed) = (old_lines.len(), changes.iter().filter(|change| change.new_index().is_none()));
        for change in removed {
            lines.push(format!("-D {name} {}", change.value()));
            length -= 1;
        }
        for (change, index) in changes
            .iter()
            .filter(|change| change.old_index().is_none())
            .filter_map(|change| Some((change, change.new_index()?)))
        {
            lines.push(if index == length {
                format!("-A {name} {}", change.value())
            } else {
                format!("-I {name} {} {}", index + 1, change.value())
            });
            length += 1;
        }
    }
    lines.extend(before.keys().filter(|name| !after.contains_key(*name)).map(|name| format!("-X {name}")));
    lines.iter().map(|line| format!("{line}\n")).collect()
}
