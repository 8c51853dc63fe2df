//! Whether a change can keep us from logging in.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Rule;
use super::edit::{ChainEdit, Edit};
use super::rule::Extension;
use super::table::{Chains, Table, TableName};
use crate::host::Change;

/// False only where it can be proved: the change is to forwarded packets alone, or it only lets more through a filter.
pub fn may_block_logins(change: &Change<Table>, edit: &Edit) -> bool {
    let (before, after) = (&change.before.chains, &change.after.chains);
    let only = |rules: &[Arc<Rule>], targets: &[&str]| {
        let mut parts = rules.iter().map(|rule| rule.parts());
        parts.all(|parts| targets.contains(&parts.target_name()) && parts.matches.iter().all(Extension::is_stateless))
    };
    let only_opens = |edit: &&ChainEdit| {
        let drops =
            |chains: &Chains| chains.get(&edit.name).is_some_and(|chain| chain.policy.as_deref() == Some("DROP"));
        change.fact.1 == TableName::Filter
            && (drops(before) || !drops(after))
            && only(&edit.added, &["ACCEPT"])
            && only(&edit.removed, &["DROP", "REJECT"])
    };
    let closing: Vec<_> = edit.chains.iter().filter(|edit| !only_opens(edit)).collect();
    if closing.is_empty() {
        return false;
    }
    let local = local_chains(change.fact.1, after);
    closing.iter().any(|edit| local.contains(edit.name.as_str()))
}

/// The chains that the host's own packets can pass.
fn local_chains(table: TableName, chains: &Chains) -> BTreeSet<&str> {
    let mut waiting: Vec<_> = table.built_in_chains().iter().copied().filter(|name| *name != "FORWARD").collect();
    let mut reached = BTreeSet::new();
    while let Some(name) = waiting.pop() {
        if let Some(chain) = chains.get(name).filter(|_| reached.insert(name)) {
            waiting.extend(chain.rules().map(|rule| rule.parts().target_name()));
        }
    }
    reached
}
