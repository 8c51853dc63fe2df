//! One entry of one server.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::values::canonical;
use crate::host::{Change, Difference, Fact, Probe};
use crate::remote::Operation;
use crate::remote::ldap::{NO_SUCH_OBJECT, Search, Server, Update};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DirectoryEntry {
    pub server: Arc<Server>,
    pub dn: String,
}

/// By the attribute's name in lower case.
pub type Values = BTreeMap<String, Vec<Vec<u8>>>;

impl Fact for DirectoryEntry {
    type State = Option<Values>;

    /// A bind can count as a failed login, so it is made only for a task that is really run.
    const READ_AHEAD: bool = false;

    fn probes(entries: &[DirectoryEntry]) -> Vec<Probe<DirectoryEntry>> {
        let probe = |entry: &DirectoryEntry| {
            let search = Operation::Search(
                entry.server.clone(),
                Search { base: entry.dn.clone(), attributes: vec!["*".into()] },
            );
            Probe::new(std::slice::from_ref(entry), vec![search], |_, replies| {
                let state = |reply: crate::remote::Reply| match reply.answer()? {
                    answer if answer.result.rc == NO_SUCH_OBJECT => Ok(None),
                    answer => Ok(answer.success()?.first().map(|found| {
                        found.attributes.iter().map(|(name, values)| (name.to_lowercase(), values.clone())).collect()
                    })),
                };
                Ok(replies.into_iter().map(state).collect())
            })
        };
        entries.iter().map(probe).collect()
    }

    fn differences(&self, predicted: &Option<Values>, found: &Option<Values>) -> Vec<Difference> {
        let presence = |values: &Option<Values>| if values.is_some() { "present" } else { "absent" };
        let (Some(predicted), Some(found)) = (predicted, found) else {
            return Difference::between(&self.dn, presence(predicted), presence(found)).into_iter().collect();
        };
        let differing = predicted.iter().filter(|(name, values)| {
            canonical(name, values) != canonical(name, found.get(*name).map_or(&[], Vec::as_slice))
        });
        differing
            .filter_map(|(name, _)| {
                Difference::between(format_args!("{name} of {}", self.dn), "as in the task", "something else")
            })
            .collect()
    }

    fn commit(changes: &[Change<DirectoryEntry>]) -> Vec<Operation> {
        let update = |Change { fact, before, after }: &Change<DirectoryEntry>| {
            let update = match (before, after) {
                (_, None) => Update::Delete(fact.dn.clone()),
                (None, Some(after)) => Update::Add(
                    fact.dn.clone(),
                    after.clone().into_iter().filter(|(_, values)| !values.is_empty()).collect(),
                ),
                (Some(before), Some(after)) => Update::Replace(
                    fact.dn.clone(),
                    after.clone().into_iter().filter(|(name, values)| before.get(name) != Some(values)).collect(),
                ),
            };
            Operation::Update(fact.server.clone(), update)
        };
        changes.iter().map(update).collect()
    }
}
