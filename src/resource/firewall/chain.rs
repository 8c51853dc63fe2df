//! A chain that is cheap to copy, search and edit, so that many tasks on a long one cost no more than their sum.

use std::sync::{Arc, OnceLock};

use rpds::{HashTrieMapSync, RedBlackTreeMapSync, RedBlackTreeSetSync};

use super::Rule;

/// Orders the rules of a chain. It is not a rule's number.
pub type Slot = i64;

#[derive(Clone, Default)]
pub struct Chain {
    /// Only a built-in chain has one.
    pub policy: Option<String>,
    rules: RedBlackTreeMapSync<Slot, Arc<Rule>>,
    /// Made on first use, and shared with the copies that were made before it.
    index: Arc<OnceLock<Index>>,
}

#[derive(Clone, Default)]
struct Index {
    slots: HashTrieMapSync<Arc<str>, Vec<Slot>>,
    catch_alls: RedBlackTreeSetSync<Slot>,
}

impl Index {
    fn add(&mut self, slot: Slot, rule: &Rule) {
        let slots = self.slots.get(rule.key()).into_iter().flatten().copied().chain([slot]).collect();
        self.slots.insert_mut(rule.key().clone(), slots);
        if rule.parts().catches_all() {
            self.catch_alls.insert_mut(slot);
        }
    }

    fn remove(&mut self, slot: Slot, rule: &Rule) {
        self.slots.get_mut(rule.key()).into_iter().for_each(|slots| slots.retain(|other| *other != slot));
        self.catch_alls.remove_mut(&slot);
    }
}

impl PartialEq for Chain {
    fn eq(&self, other: &Chain) -> bool {
        self.policy == other.policy
            && self.len() == other.len()
            && (self.rules.ptr_eq(&other.rules) || self.rules().eq(other.rules()))
    }
}

impl Chain {
    pub fn new(policy: Option<String>, rules: impl IntoIterator<Item = Arc<Rule>>) -> Chain {
        Chain { policy, rules: (0..).zip(rules).collect(), index: Arc::default() }
    }

    pub fn len(&self) -> usize {
        self.rules.size()
    }

    pub fn rules(&self) -> impl DoubleEndedIterator<Item = &Arc<Rule>> {
        self.rules.values()
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            self.rules.iter().for_each(|(slot, rule)| index.add(*slot, rule));
            index
        })
    }

    fn edit_index(&mut self, edit: impl FnOnce(&mut Index)) {
        self.index = Arc::new(self.index.get().cloned().map_or_else(OnceLock::new, |mut index| {
            edit(&mut index);
            index.into()
        }));
    }

    /// Where the copies of a rule are.
    pub fn slots_of(&self, rule: &Rule) -> Vec<Slot> {
        self.index().slots.get(rule.key()).cloned().unwrap_or_default()
    }

    /// The same for a rule that was given as fields, which have no order. Ansible puts them in another than we do.
    pub fn slots_in_any_order(&self, rule: &Rule) -> Vec<Slot> {
        let may_differ = |rule: &Rule| rule.parts().find("limit").or(rule.parts().find("owner")).is_some();
        if !may_differ(rule) {
            return self.slots_of(rule);
        }
        let key = rule.parts().key_in_any_order();
        let copies =
            self.rules.iter().filter(|(_, other)| may_differ(other) && other.parts().key_in_any_order() == key);
        copies.map(|(slot, _)| *slot).collect()
    }

    fn put(&mut self, slot: Slot, rule: Arc<Rule>) -> Slot {
        self.edit_index(|index| index.add(slot, &rule));
        self.rules.insert_mut(slot, rule);
        slot
    }

    pub fn remove(&mut self, slot: Slot) {
        if let Some(rule) = self.rules.get(&slot).cloned() {
            self.edit_index(|index| index.remove(slot, &rule));
            self.rules.remove_mut(&slot);
        }
    }

    pub fn append(&mut self, rule: Arc<Rule>) -> Slot {
        self.put(self.rules.last().map_or(0, |(slot, _)| slot + 1), rule)
    }

    /// Puts a rule after the first `skipped` ones.
    pub fn insert(&mut self, skipped: usize, rule: Arc<Rule>) -> Slot {
        let Some(&next) = self.rules.keys().nth(skipped) else { return self.append(rule) };
        let earlier: Vec<_> = self.rules.range(..next).map(|(slot, rule)| (*slot, rule.clone())).collect();
        for (slot, moved) in earlier {
            self.remove(slot);
            self.put(slot - 1, moved);
        }
        self.put(next - 1, rule)
    }

    /// The rules just before and just after a slot.
    pub fn neighbours(&self, slot: Slot) -> [Option<&Arc<Rule>>; 2] {
        [self.rules.range(..slot).next_back(), self.rules.range(slot + 1..).next()].map(|entry| Some(entry?.1))
    }

    /// A rule before the slot that no packet gets past.
    pub fn catch_all_before(&self, slot: Slot) -> Option<&Arc<Rule>> {
        self.rules.get(self.index().catch_alls.first().filter(|first| **first < slot)?)
    }

    pub fn heading(&self, name: &str) -> String {
        self.policy.as_ref().map_or(format!("-N {name}"), |policy| format!("-P {name} {policy}"))
    }

    /// As `iptables -S` prints it.
    pub fn lines(&self, name: &str) -> Vec<String> {
        [self.heading(name)].into_iter().chain(self.rules().map(|rule| rule_line(name, rule))).collect()
    }
}

pub fn rule_line(chain: &str, rule: &Rule) -> String {
    format!("-A {chain} {rule}").trim_end().into()
}

pub fn unreachable_warning(chain: &str, rule: &Rule, catch_all: &Rule) -> String {
    format!("no packet will reach `{}`, because `{}` comes first", rule_line(chain, rule), rule_line(chain, catch_all))
}
