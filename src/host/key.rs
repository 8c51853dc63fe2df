//! Facts and states with their types erased, so that one model holds every kind.

use std::any::{Any, TypeId};
use std::cmp::Ordering;
use std::fmt::Debug;
use std::sync::Arc;

use super::{Change, Difference, Fact};
use crate::error::{Error, Result};
use crate::remote::{Operation, Reply};

pub type AnyState = Arc<dyn Any + Send + Sync>;

/// Keys sort by kind, and within a kind as their facts do.
#[derive(Clone, Debug)]
pub struct Key(Arc<dyn AnyFact>);

#[derive(Clone)]
pub struct AnyChange {
    pub key: Key,
    pub before: AnyState,
    pub after: AnyState,
}

pub type Findings = Vec<(Key, Result<AnyState>)>;

pub struct AnyProbe {
    pub reads: Vec<Operation>,
    pub parse: Box<dyn FnOnce(Vec<Reply>) -> Findings + Send>,
}

pub trait AnyFact: Any + Debug + Send + Sync {
    fn order(&self, other: &Key) -> Ordering;
    fn is_lasting(&self) -> bool;
    fn needs_confirming(&self, predicted: &AnyState) -> bool;
    fn same(&self, a: &AnyState, b: &AnyState) -> bool;
    fn shortfall(&self, predicted: &AnyState, found: &AnyState) -> Vec<Difference>;
    fn is_blamed(&self, change: &AnyChange, failure: &Error) -> bool;
    /// These two concern all of `keys` or `changes`, which are of this fact's kind.
    fn probe_all(&self, keys: &[Key]) -> Vec<AnyProbe>;
    fn commit_all(&self, changes: &[AnyChange]) -> Result<Vec<Operation>>;
}

pub fn typed<F: Fact>(state: &AnyState) -> &F::State {
    state.downcast_ref().expect("a state is stored only under a fact of its own kind")
}

fn typed_change<F: Fact>(change: &AnyChange) -> Option<Change<F>> {
    let fact = change.key.fact::<F>()?.clone();
    Some(Change { fact, before: typed::<F>(&change.before).clone(), after: typed::<F>(&change.after).clone() })
}

impl<F: Fact> AnyFact for F {
    fn order(&self, other: &Key) -> Ordering {
        other.fact::<F>().map_or_else(|| TypeId::of::<F>().cmp(&other.kind()), |other| self.cmp(other))
    }

    fn is_lasting(&self) -> bool {
        F::LASTING
    }

    fn needs_confirming(&self, predicted: &AnyState) -> bool {
        !F::is_checked_by_write(typed::<F>(predicted))
    }

    fn same(&self, a: &AnyState, b: &AnyState) -> bool {
        typed::<F>(a) == typed::<F>(b)
    }

    fn shortfall(&self, predicted: &AnyState, found: &AnyState) -> Vec<Difference> {
        self.differences(typed::<F>(predicted), typed::<F>(found))
    }

    fn probe_all(&self, keys: &[Key]) -> Vec<AnyProbe> {
        let facts: Vec<F> = keys.iter().filter_map(Key::fact).cloned().collect();
        let erase = |probe: super::Probe<F>| {
            let parse = move |replies| {
                let mut states = (probe.parse)(&probe.facts, replies).map(Vec::into_iter);
                let findings = probe.facts.into_iter().map(|fact| {
                    let state = states.as_mut().map_err(|error| error.clone()).and_then(|states| {
                        states.next().unwrap_or_else(|| Err(Error::new("the host's reply is incomplete")))
                    });
                    (Key::new(fact), state.map(|state| Arc::new(state) as AnyState))
                });
                findings.collect()
            };
            AnyProbe { reads: probe.reads, parse: Box::new(parse) }
        };
        F::probes(&facts).into_iter().map(erase).collect()
    }

    fn is_blamed(&self, change: &AnyChange, failure: &Error) -> bool {
        typed_change(change).is_some_and(|change| F::is_to_blame(&change, failure))
    }

    fn commit_all(&self, changes: &[AnyChange]) -> Result<Vec<Operation>> {
        let changes: Vec<_> = changes.iter().filter_map(typed_change).collect();
        F::vet(&changes).map(|()| F::commit(&changes))
    }
}

impl Key {
    pub fn new<F: Fact>(fact: F) -> Key {
        Key(Arc::new(fact))
    }

    pub fn fact<F: Fact>(&self) -> Option<&F> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    pub fn kind(&self) -> TypeId {
        (&*self.0 as &dyn Any).type_id()
    }
}

impl std::ops::Deref for Key {
    type Target = dyn AnyFact;

    fn deref(&self) -> &dyn AnyFact {
        &*self.0
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Key) -> Ordering {
        self.0.order(other)
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Key) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Key) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

impl AnyChange {
    pub fn is_nothing(&self) -> bool {
        self.key.same(&self.before, &self.after)
    }
}
