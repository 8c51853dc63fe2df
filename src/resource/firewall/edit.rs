//! The smallest ordered edit from one state of a table to another. Rules that stay are not named, and keep their counters.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Rule;
use super::chain::Chain;
use super::rule::Origin;
use super::table::Chains;

/// iptables searches the whole chain for each rule that is named by its text. Past this many steps, numbers are used.
const MAX_SEARCH: usize = 200_000;

#[derive(Default)]
pub struct Edit {
    /// For `iptables-restore --noflush`.
    pub lines: Vec<String>,
    pub chains: Vec<ChainEdit>,
}

pub struct ChainEdit {
    pub name: String,
    pub added: Vec<Arc<Rule>>,
    pub removed: Vec<Arc<Rule>>,
    /// It is right only while the rules have the numbers that they were read with.
    pub is_numbered: bool,
}

/// The indexes of the equal rules in a longest common subsequence.
pub fn common(old: &[&Arc<Rule>], new: &[&Arc<Rule>]) -> Vec<(usize, usize)> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|rules| rules.iter().map(|rule| &**rule.key()).collect::<Vec<_>>());
    let deadline = Some(Instant::now() + Duration::from_secs(5));
    let edits = similar::capture_diff_slices_deadline(similar::Algorithm::Myers, &old, &new, deadline);
    let equal = edits.iter().filter(|edit| edit.tag() == similar::DiffTag::Equal);
    equal.flat_map(|edit| edit.old_range().zip(edit.new_range())).collect()
}

/// The indexes of the rules that stay. One that no task touched always does, even if moving it would be shorter.
pub fn kept(old: &Chain, new: &Chain) -> Vec<(usize, usize)> {
    let [old, new] = [old, new].map(|chain| chain.rules().collect::<Vec<_>>());
    let index_of: HashMap<_, _> = old.iter().enumerate().map(|(index, rule)| (Arc::as_ptr(rule), index)).collect();
    let untouched = new.iter().enumerate().filter_map(|(to, rule)| Some((*index_of.get(&Arc::as_ptr(rule))?, to)));
    let (mut pairs, mut start) = (Vec::new(), (0, 0));
    for (from, to) in untouched.chain([(old.len(), new.len())]) {
        if from >= start.0 {
            let between = common(&old[start.0..from], &new[start.1..to]);
            pairs.extend(between.into_iter().map(|(a, b)| (start.0 + a, start.1 + b)).chain([(from, to)]));
            start = (from + 1, to + 1);
        }
    }
    pairs.pop();
    pairs
}

/// `-D` and `-C` miss some rules that are named exactly as they were saved.
fn can_be_named(rule: &Rule) -> bool {
    rule.origin != Origin::Unspelled
        && rule.is_understood()
        && !["! --", "65535", "port 0:", "\n", "\u{fffd}"].iter().any(|risk| rule.text.contains(risk))
}

impl Edit {
    pub fn between(before: &Chains, after: &Chains) -> Edit {
        let mut edit = Edit::default();
        edit.lines.extend(after.keys().filter(|name| !before.contains_key(*name)).map(|name| format!("-N {name}")));
        let none = Chain::default();
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let [old, new] = [before, after].map(|chains| chains.get(name));
            if old != new {
                edit.add_chain(name, old.unwrap_or(&none), new.unwrap_or(&none));
            }
        }
        edit.lines.extend(before.keys().filter(|name| !after.contains_key(*name)).map(|name| format!("-X {name}")));
        edit
    }

    fn add_chain(&mut self, name: &str, old: &Chain, new: &Chain) {
        if old.policy != new.policy {
            self.lines.push(new.heading(name));
        }
        let (stay_from, stay_to): (BTreeSet<_>, BTreeSet<_>) = kept(old, new).into_iter().unzip();
        let rules: Vec<_> = old.rules().collect();
        let gone: Vec<_> = (0..rules.len()).filter(|index| !stay_from.contains(index)).collect();
        let mut is_numbered = self.add_deletions(name, &rules, &gone);
        let (mut length, mut added) = (stay_to.len(), Vec::new());
        for (index, rule) in new.rules().enumerate().filter(|(index, _)| !stay_to.contains(index)) {
            let place = if index == length { format!("-A {name}") } else { format!("-I {name} {}", index + 1) };
            let counters = rule.parts().counters.map(|(packets, bytes)| format!(" -c {packets} {bytes}"));
            // Only an undo can have a line break, which iptables-restore has no way to take.
            self.lines.push(format!("{place}{} {}", counters.unwrap_or_default(), rule.text.replace('\n', " ")));
            is_numbered |= index != length && index != added.len();
            added.push(rule.clone());
            length += 1;
        }
        let removed = gone.iter().map(|index| rules[*index].clone()).collect();
        self.chains.push(ChainEdit { name: name.into(), added, removed, is_numbered });
    }

    /// Returns whether rules were named by number.
    fn add_deletions(&mut self, name: &str, rules: &[&Arc<Rule>], gone: &[usize]) -> bool {
        let is_gone = |index: &usize| gone.binary_search(index).is_ok();
        // `-D` takes the first copy, which must not be one that stays.
        let is_plain = |rule: &Arc<Rule>| {
            can_be_named(rule) && rules.iter().enumerate().all(|(at, other)| other.text != rule.text || is_gone(&at))
        };
        if gone.len() * rules.len() <= MAX_SEARCH && gone.iter().all(|index| is_plain(rules[*index])) {
            self.lines.extend(gone.iter().map(|index| format!("-D {name} {}", rules[*index])));
            return false;
        }
        self.lines.extend(gone.iter().rev().map(|index| format!("-D {name} {}", index + 1)));
        // Had the rules moved at the last moment, a neighbour would have gone, and checking for it aborts the commit.
        let neighbours = gone.iter().flat_map(|index| [index.wrapping_sub(1), index + 1]).filter(|at| !is_gone(at));
        let neighbours = neighbours.filter_map(|at| rules.get(at)).filter(|rule| can_be_named(rule));
        self.lines.extend(neighbours.take(8).map(|rule| format!("-C {name} {rule}")));
        true
    }
}
