//! Turns queued plans into one exchange, and the replies into a fate for each plan.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::key::{AnyChange, AnyState, Findings, Key};
use super::view::Step;
use super::{Effects, Reading};
use crate::error::Error;
use crate::remote::{Operation, Reply};

#[derive(Clone, Debug)]
pub enum Fate {
    Written,
    /// Together with its neighbours it changes nothing, so it was not sent.
    Needless,
    Failed(Error),
    /// The host was no longer as it had been read.
    Stale(Error),
    /// It shared a commit with a later plan, which made that fail.
    Undone,
    /// An earlier plan failed or was stale.
    NotSent,
}

pub struct Batch {
    fates: Vec<Fate>,
    /// Each write, and the plans that it carries out.
    writes: Vec<(Operation, RangeInclusive<usize>)>,
    /// The plan from which on nothing is sent, and why.
    refusal: Option<(usize, Error)>,
    /// Each fact's changes in order, with the plan that made them.
    history: BTreeMap<Key, Vec<(usize, AnyChange)>>,
}

impl Batch {
    pub fn new(plans: &[&Effects]) -> Batch {
        let needless = needless_plans(plans);
        let sent = || plans.iter().enumerate().filter(|(index, _)| !needless[*index]);
        let mut steps: Vec<_> =
            sent().flat_map(|(index, plan)| plan.steps.iter().map(move |step| (index, step))).collect();
        steps.sort_by_key(|(plan, step)| (*plan, matches!(step, Step::AfterCommit(_))));
        let mut writes = Vec::new();
        let refusal = runs(&steps).into_iter().try_for_each(|run| add_writes(run, &mut writes)).err();
        let mut history: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, change) in sent().flat_map(|(index, plan)| plan.changes.iter().map(move |change| (index, change))) {
            history.entry(change.key.clone()).or_default().push((index, change.clone()));
        }
        let fates = needless.iter().map(|&needless| if needless { Fate::Needless } else { Fate::Written }).collect();
        Batch { fates, writes, refusal, history }
    }

    pub fn writes(&self) -> impl ExactSizeIterator<Item = Operation> + '_ {
        self.writes.iter().map(|(operation, _)| operation.clone())
    }

    /// The read that follows the writes in the same exchange.
    pub fn confirmation(&self) -> Reading {
        let last_changes = self.history.values().filter_map(|changes| changes.last()).map(|(_, change)| change);
        let unchecked = last_changes.filter(|change| change.key.needs_confirming(&change.after));
        Reading::of(unchecked.map(|change| change.key.clone()).collect())
    }

    /// Which of the plans that share a failed write is to fail.
    fn culprit(&self, plans: &RangeInclusive<usize>, failure: &Error) -> usize {
        let is_blamed =
            |(plan, change): &&(usize, AnyChange)| plans.contains(plan) && change.key.is_blamed(change, failure);
        let blamed = self.history.values().filter_map(|changes| changes.iter().find(is_blamed));
        blamed.map(|(plan, _)| *plan).min().unwrap_or(*plans.start())
    }

    /// The fate of each plan, from the replies to the writes and what the confirming read found.
    pub fn judge(mut self, replies: &[Reply], findings: &Findings) -> Vec<Fate> {
        let failure = self
            .writes
            .iter()
            .zip(replies)
            .find_map(|((_, plans), reply)| Some((plans, reply, reply.write_failure()?)));
        let failure = failure.map(|(plans, reply, error)| match reply.is_stale() {
            true => (*plans.start(), *plans.start(), Fate::Stale(error)),
            false => (*plans.start(), self.culprit(plans, &error), Fate::Failed(error)),
        });
        let mut completed = self.fates.len();
        if let Some((first, culprit, fate)) =
            failure.or(self.refusal.map(|(plan, error)| (plan, plan, Fate::Failed(error))))
        {
            completed = first;
            self.fates[first..culprit].fill(Fate::Undone);
            self.fates[culprit..].fill(Fate::NotSent);
            self.fates[culprit] = fate;
        }
        for (key, found) in findings {
            // A fact that a failed or unsent plan touches has no state to be held against.
            let Some(changes) =
                self.history.get(key).filter(|changes| changes.iter().all(|(plan, _)| *plan < completed))
            else {
                continue;
            };
            if let Some((plan, error)) = mismatch(key, changes, found) {
                self.fates[plan] = Fate::Failed(error);
            }
        }
        self.fates
    }
}

type Numbered<'a> = (usize, &'a Step);

/// Splits the steps into single operations, and stretches that share a commit or a replacement.
fn runs<'a>(steps: &'a [Numbered<'a>]) -> Vec<&'a [Numbered<'a>]> {
    let mut kind = None;
    let shares_commit = |(_, a): &Numbered<'_>, (_, b): &Numbered<'_>| {
        kind = match a {
            Step::Commit(change) => Some(change.key.kind()),
            Step::AfterCommit(_) => kind,
            Step::Operation(_) | Step::Replace(..) => None,
        };
        match b {
            Step::Commit(change) => kind == Some(change.key.kind()),
            Step::AfterCommit(_) => kind.is_some(),
            Step::Replace(key, write) => write.is_amendment && matches!(a, Step::Replace(earlier, _) if earlier == key),
            Step::Operation(_) => false,
        }
    };
    steps.chunk_by(shares_commit).collect()
}

fn add_writes(
    run: &[Numbered<'_>],
    writes: &mut Vec<(Operation, RangeInclusive<usize>)>,
) -> Result<(), (usize, Error)> {
    let plans = run[0].0..=run[run.len() - 1].0;
    if let Step::Commit(first) = run[0].1 {
        let changes =
            run.iter().filter_map(|(_, step)| if let Step::Commit(change) = step { Some(change) } else { None });
        let operations = first.key.commit_all(&net_changes(changes)).map_err(|error| (run[0].0, error))?;
        writes.extend(operations.into_iter().map(|operation| (operation, plans.clone())));
    }
    if let (Step::Replace(_, first), Step::Replace(_, last)) = (run[0].1, run[run.len() - 1].1) {
        writes.push((Operation::Write(first.carrying(last)), plans));
    }
    for (plan, step) in run {
        if let Step::Operation(operation) | Step::AfterCommit(operation) = step {
            writes.push((operation.clone(), *plan..=*plan));
        }
    }
    Ok(())
}

/// The plan that last set a field which is not as predicted.
fn mismatch(key: &Key, changes: &[(usize, AnyChange)], found: &Result<AnyState, Error>) -> Option<(usize, Error)> {
    let (last, change) = changes.last()?;
    let difference = match found {
        Ok(found) => key.shortfall(&change.after, found).into_iter().next()?,
        Err(error) => return Some((*last, error.clone().within("cannot confirm the change"))),
    };
    let sets_field = |change: &AnyChange| {
        key.shortfall(&change.after, &change.before).iter().any(|set| set.field == difference.field)
    };
    let owner = changes.iter().rev().find(|(_, change)| sets_field(change)).map_or(*last, |(plan, _)| *plan);
    let message = format!(
        "does not converge: {} should now be {}, but is {}",
        difference.field, difference.predicted, difference.found
    );
    Some((owner, Error::new(message).hint("the write succeeded, so something on the host undid or ignored it")))
}

/// From each fact's first state to its last, in the order that the facts first appear.
fn net_changes<'a>(changes: impl Iterator<Item = &'a AnyChange>) -> Vec<AnyChange> {
    let (mut net, mut index_of) = (Vec::<AnyChange>::new(), BTreeMap::new());
    for change in changes {
        let index = *index_of.entry(&change.key).or_insert(net.len());
        match net.get_mut(index) {
            Some(earlier) => earlier.after = change.after.clone(),
            None => net.push(change.clone()),
        }
    }
    net.retain(|change| !change.is_nothing());
    net
}

/// Plans that share facts form a group. A group is needless if it ends where it began and nothing that is sent lies within it.
fn needless_plans(plans: &[&Effects]) -> Vec<bool> {
    let mut parent: Vec<_> = (0..plans.len()).collect();
    let root = |parent: &mut Vec<usize>, mut index: usize| {
        while parent[index] != index {
            parent[index] = parent[parent[index]];
            index = parent[index];
        }
        index
    };
    let mut changed_by = BTreeMap::new();
    for (index, plan) in plans.iter().enumerate() {
        for key in plan.changes.iter().map(|change| &change.key).chain(&plan.relies_on) {
            if let Some(&earlier) = changed_by.get(key) {
                let (theirs, ours) = (root(&mut parent, earlier), root(&mut parent, index));
                parent[theirs.max(ours)] = theirs.min(ours);
            }
        }
        changed_by.extend(plan.changes.iter().map(|change| (&change.key, index)));
    }
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    (0..plans.len()).for_each(|index| groups.entry(root(&mut parent, index)).or_default().push(index));
    // A write that predicts no change, such as a touch, does something that the model does not hold.
    let is_modelled = |plan: &Effects| !plan.reach_unknown && plan.changes.iter().any(|change| !change.is_nothing());
    let (mut void, real): (Vec<_>, Vec<_>) = groups.into_values().partition(|group| {
        group.iter().all(|&index| is_modelled(plans[index]))
            && net_changes(group.iter().flat_map(|&index| &plans[index].changes)).is_empty()
    });
    let sent: std::collections::BTreeSet<_> = real.into_iter().flatten().collect();
    void.retain(|group| sent.range(group[0]..group[group.len() - 1]).next().is_none());
    let mut needless = vec![false; plans.len()];
    void.into_iter().flatten().for_each(|index| needless[index] = true);
    needless
}
