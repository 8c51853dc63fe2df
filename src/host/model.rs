//! The cache of reads and the predictions over it, as the engine handles them.

use std::collections::{BTreeMap, BTreeSet};

use rpds::RedBlackTreeMapSync;

use super::key::{AnyProbe, AnyState, Findings, Key};
use super::{Effects, Host, Inquiry, Planned, Site, Stop};
use crate::error::{Error, Result};
use crate::remote::{Operation, Reply};
use crate::timing::Stopwatch;

/// What planned changes will have done. Cloning is cheap, which is how a planner that stops leaves no trace.
#[derive(Clone, Default)]
pub struct Predictions {
    pub(super) states: RedBlackTreeMapSync<Key, AnyState>,
    /// Check mode has passed over a task of unknown reach.
    pub uncertain: bool,
}

/// The circumstances of one call of a planner.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub check: bool,
    /// Diffs may show the text of files.
    pub diff: bool,
    /// This is a look ahead, made only to learn what will have to be read.
    pub preview: bool,
}

#[derive(Default)]
pub struct Model {
    pub(super) found: BTreeMap<Key, Result<AnyState>>,
    pub(super) wanted: BTreeSet<Key>,
    pub(super) answers: Vec<(Site, Inquiry, AnyState)>,
    pub(super) claims: BTreeMap<String, (u64, crate::source::Place)>,
}

impl Model {
    /// Calls a planner. If it gives a plan, `predictions` gains the plan's effects.
    pub fn plan<T>(
        &mut self,
        predictions: &mut Predictions,
        mode: Mode,
        plan: impl FnOnce(&mut Host<'_>) -> Planned<T>,
    ) -> Planned<(T, Effects)> {
        let _stopwatch = Stopwatch::phase("planning");
        let mut host = Host {
            model: self,
            predictions: predictions.clone(),
            mode,
            effects: Effects::default(),
            met_failed_read: false,
        };
        let planned = plan(&mut host)
            .map_err(|stop| if host.met_failed_read && predictions.uncertain { stop.or_missing() } else { stop });
        match planned {
            Ok(plan) => {
                host.predictions.uncertain |= mode.check && host.effects.reach_unknown;
                *predictions = host.predictions;
                Ok((plan, host.effects))
            }
            Err(Stop::Missing(error)) if predictions.uncertain => {
                Err(Stop::Unknown(format!("{}, but an earlier task may bring it", error.message)))
            }
            Err(stop) => Err(stop),
        }
    }

    /// The reads for all that planners have asked for.
    pub fn take_wanted(&mut self) -> Reading {
        Reading::of(std::mem::take(&mut self.wanted))
    }

    pub fn learn(&mut self, findings: Findings) {
        self.found.extend(findings);
    }

    pub fn learn_answer(&mut self, site: Site, inquiry: Inquiry, answer: AnyState) {
        self.answers.push((site, inquiry, answer));
    }

    /// Other hosts' answers hold for one task only.
    pub fn forget_answers(&mut self) {
        self.answers.clear();
    }

    /// After modelled writes. A replaced link or folder changes what many paths mean, so little can be kept.
    pub fn forget_changeable(&mut self) {
        self.found.retain(|key, state| key.is_lasting() && state.is_ok());
    }

    pub fn forget_all(&mut self) {
        self.found.clear();
    }
}

/// Reads that are ready to be sent, and their parsers.
pub struct Reading {
    keys: Vec<Key>,
    probes: Vec<AnyProbe>,
}

impl Reading {
    pub(super) fn of(keys: BTreeSet<Key>) -> Reading {
        let keys: Vec<_> = keys.into_iter().collect();
        let mut probes: Vec<_> =
            keys.chunk_by(|a, b| a.kind() == b.kind()).flat_map(|kind| kind[0].probe_all(kind)).collect();
        // Scripts go first and together, so that they share one round trip.
        probes.sort_by_key(|probe| !matches!(probe.reads.first(), Some(Operation::Read(_))));
        Reading { keys, probes }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn operations(&self) -> impl Iterator<Item = Operation> + '_ {
        self.probes.iter().flat_map(|probe| &probe.reads).cloned()
    }

    /// A finding for every fact, so that no planner can ask for ever.
    pub fn parse(self, replies: Vec<Reply>) -> Findings {
        let mut replies = replies.into_iter();
        let parsed =
            self.probes.into_iter().flat_map(|probe| (probe.parse)(replies.by_ref().take(probe.reads.len()).collect()));
        let mut findings: BTreeMap<_, _> = parsed.collect();
        for key in self.keys {
            findings.entry(key).or_insert_with_key(|key| Err(Error::new(format!("nothing reads {key:?}"))));
        }
        findings.into_iter().collect()
    }
}
