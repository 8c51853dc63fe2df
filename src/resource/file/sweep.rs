//! Changes that reach more than one path: to all names of a hard link, and to a whole tree.
//!
//! A change to a tree is kept as a rule, and applied to a path under it when that is looked at. Only the first few
//! files that it changes are predicted one by one, and they are the ones that the confirming read checks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Coverage, Entry, Inode, Kind, Located, Tree};
use crate::host::{Fact, Host, Planned, Probe};

const MAX_PREDICTED_ONE_BY_ONE: usize = 200;

type Rule = Arc<dyn Fn(&Inode) -> Inode + Send + Sync>;

/// The rules that plans have applied to the tree under a folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Swept(PathBuf);

#[derive(Clone, Default)]
struct Sweeps {
    /// Each with its place among the rules of all trees.
    rules: Vec<(u64, Rule)>,
    /// A sum over the changes that are not predicted one by one. It is as before once they have all been undone.
    /// Where trees overlap, a file counts towards the one that was swept first.
    drift: u64,
}

impl PartialEq for Sweeps {
    fn eq(&self, other: &Sweeps) -> bool {
        self.drift == other.drift
    }
}

impl Fact for Swept {
    type State = Sweeps;

    fn probes(facts: &[Swept]) -> Vec<Probe<Swept>> {
        vec![Probe::new(facts, Vec::new(), |facts, _| Ok(vec![Ok(Sweeps::default()); facts.len()]))]
    }
}

fn drift(path: &Path, before: &Inode, after: &Inode) -> u64 {
    let hash = |inode: &Inode| BuildHasherDefault::<DefaultHasher>::new().hash_one((path, inode.fingerprint()));
    hash(after).wrapping_sub(hash(before))
}

fn first_swept(host: &mut Host<'_>, folder: &Path) -> Option<(Sweeps, Swept)> {
    let trees = folder.ancestors().map(|folder| Swept(folder.into()));
    let swept = trees.filter_map(|tree| Some((host.predicted(&tree)?, tree)));
    swept.min_by_key(|(sweeps, _)| sweeps.rules.first().map(|(place, _)| *place))
}

/// Counts the drift of files in a folder.
fn add_drift(host: &mut Host<'_>, folder: &Path, amount: u64) {
    if let Some((before, tree)) = first_swept(host, folder) {
        let after = Sweeps { drift: before.drift.wrapping_add(amount), ..before.clone() };
        host.predict(tree, before, after);
    }
}

/// Moves what rules have done to a path into a prediction of its own, before a task changes it by name.
pub(super) fn single_out(host: &mut Host<'_>, target: &Located) -> Planned<()> {
    let (entry, now) = (Entry(target.path.clone()), target.existing()?);
    if host.predicted(&entry).is_none()
        && shared(now).is_none()
        && let Some(folder) = target.path.parent().filter(|folder| first_swept(host, folder).is_some())
        && let Some(found) = host.found(&entry)?.filter(|found| found != now)
    {
        add_drift(host, folder, drift(&target.path, now, &found));
        host.predict(entry, Some(found), Some(now.clone()));
    }
    Ok(())
}

/// A file with several names, by its device and inode numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Shared((u64, u64));

#[derive(Clone)]
struct Sharing {
    inode: Inode,
    /// As it was read, which is where the net result for each name starts.
    original: Inode,
    /// The names through which plans have changed it.
    names: BTreeSet<PathBuf>,
}

impl PartialEq for Sharing {
    fn eq(&self, other: &Sharing) -> bool {
        self.inode == other.inode
    }
}

impl Fact for Shared {
    type State = Option<Sharing>;

    fn probes(facts: &[Shared]) -> Vec<Probe<Shared>> {
        vec![Probe::new(facts, Vec::new(), |facts, _| Ok(vec![Ok(None); facts.len()]))]
    }
}

fn shared(inode: &Inode) -> Option<Shared> {
    inode.identity.filter(|_| inode.details.links > 1 && !inode.is_folder()).map(Shared)
}

/// Predicts a new owner, mode or ACL, for the other names of a hard link too.
pub(super) fn predict_change(host: &mut Host<'_>, path: &Path, before: &Inode, after: &Inode) {
    let Some(shared) = shared(before) else {
        return host.predict(Entry(path.into()), Some(before.clone()), Some(after.clone()));
    };
    let known = host.predicted(&shared).flatten().map(|sharing| (sharing.original, sharing.names));
    let (original, mut names) = known.unwrap_or((before.clone(), BTreeSet::new()));
    let start = if names.contains(path) { before } else { &original };
    host.predict(Entry(path.into()), Some(start.clone()), Some(after.clone()));
    for other in names.iter().filter(|other| *other != path).map(|other| Entry(other.clone())) {
        if let Some(theirs) = host.predicted(&other).flatten().filter(|theirs| theirs.identity == before.identity) {
            host.predict(other, Some(theirs), Some(after.clone()));
        }
    }
    names.insert(path.into());
    let sharing =
        |inode: &Inode| Some(Sharing { inode: inode.clone(), original: original.clone(), names: names.clone() });
    host.predict(shared, sharing(before), sharing(after));
}

/// What has become of something that was read at `path`, and has no prediction of its own.
pub(super) fn current(host: &mut Host<'_>, path: &Path, found: Inode) -> Inode {
    if let Some(sharing) = shared(&found).and_then(|shared| host.predicted(&shared).flatten()) {
        return sharing.inode;
    }
    let sweeps = path.ancestors().skip(1).filter_map(|folder| host.predicted(&Swept(folder.into())));
    let rules: BTreeMap<_, _> = sweeps.flat_map(|sweeps| sweeps.rules).collect();
    rules.values().fold(found, |inode, rule| rule(&inode))
}

/// The paths under a folder that have predictions of their own.
pub(super) struct Planning {
    pub entries: BTreeMap<PathBuf, Option<Inode>>,
    /// Nothing that was read under these is still there.
    emptied: BTreeSet<PathBuf>,
}

impl Planning {
    pub fn under(host: &mut Host<'_>, top: &Path) -> Planning {
        let predicted = host.predicted_from(&Entry(top.into()), |entry| entry.0.starts_with(top));
        let entries: BTreeMap<_, _> =
            predicted.into_iter().map(|(entry, inode)| (entry.0, inode)).filter(|(path, _)| path != top).collect();
        let emptied = entries.iter().filter(|(_, inode)| inode.as_ref().is_none_or(|inode| inode.identity.is_none()));
        Planning { emptied: emptied.map(|(path, _)| path.clone()).collect(), entries }
    }

    pub fn replaces(&self, path: &Path) -> bool {
        self.entries.contains_key(path) || path.ancestors().any(|folder| self.emptied.contains(folder))
    }
}

/// One kind of change, and how many files it befalls.
pub struct Alteration {
    pub example: PathBuf,
    pub count: usize,
    pub before: Inode,
    pub after: Inode,
}

#[derive(Default)]
struct Tally {
    alterations: Vec<Alteration>,
    index_of: HashMap<u64, usize>,
}

impl Tally {
    fn add(&mut self, path: &Path, before: &Inode, after: &Inode) {
        let index = *self.index_of.entry(before.fingerprint()).or_insert(self.alterations.len());
        if index == self.alterations.len() {
            self.alterations.push(Alteration {
                example: path.into(),
                count: 0,
                before: before.clone(),
                after: after.clone(),
            });
        }
        self.alterations[index].count += 1;
    }
}

/// Predicts what a rule does to a path and, given a `coverage`, to all under it. The caller writes the change.
pub fn sweep(
    host: &mut Host<'_>,
    top: &Located,
    coverage: Option<Coverage>,
    rule: impl Fn(&Inode) -> Inode + Send + Sync + 'static,
) -> Planned<Vec<Alteration>> {
    let (inode, mut tally) = (top.existing()?, Tally::default());
    let mut singles = vec![(top.path.clone(), inode.clone())];
    let rule: Rule = Arc::new(rule);
    if rule(inode) != *inode {
        single_out(host, top)?;
    }
    if let Some(coverage) = coverage.filter(|_| inode.is_folder()) {
        let planning = Planning::under(host, &top.path);
        if inode.identity.is_some() {
            singles.extend(sweep_found(host, &Tree(top.path.clone(), coverage), &planning, &rule, &mut tally)?);
        }
        singles.extend(planning.entries.into_iter().filter_map(|(path, inode)| Some((path, inode?))));
    }
    for (path, before) in singles {
        let after = rule(&before);
        if after != before {
            tally.add(&path, &before, &after);
            predict_change(host, &path, &before, &after);
        }
    }
    tally.alterations.sort_by(|a, b| a.example.cmp(&b.example));
    Ok(tally.alterations)
}

/// Lays the rule over what was read. Returns the files that are to be predicted one by one, and tallies the others.
fn sweep_found(
    host: &mut Host<'_>,
    tree: &Tree,
    planning: &Planning,
    rule: &Rule,
    tally: &mut Tally,
) -> Planned<Vec<(PathBuf, Inode)>> {
    static RULES_MADE: AtomicU64 = AtomicU64::new(0);
    let (census, swept) = (host.found(tree)?, Swept(tree.0.clone()));
    let inner = host.predicted_from(&swept, |inner| inner.0.starts_with(&tree.0));
    let (mut drifts, mut singles, mut outcomes) = (BTreeMap::<_, u64>::new(), Vec::new(), HashMap::new());
    let regions: Vec<_> = inner.iter().filter_map(|(inner, _)| inner.0.strip_prefix(&tree.0).ok()).collect();
    for (name, class) in census.members() {
        // Files of one class fare alike, as long as the same earlier rules reach them.
        let region = regions.iter().rposition(|region| name != *region && name.starts_with(region));
        let outcome = outcomes.entry((class, region)).or_insert_with(|| {
            let old = current(host, &tree.0.join(name), census.classes[class].clone());
            Some((rule(&old), old)).filter(|(new, old)| new != old)
        });
        let Some((new, old)) = outcome else { continue };
        let path = tree.0.join(name);
        if planning.replaces(&path) {
            continue;
        }
        // A link's target is not in the census, so no link can be held against a later read.
        let is_link = matches!(old.kind, Kind::Link(_));
        if singles.len() < MAX_PREDICTED_ONE_BY_ONE && *old == census.classes[class] && !is_link {
            singles.push((path, old.clone()));
            continue;
        }
        let sum = drifts.entry(region).or_default();
        *sum = sum.wrapping_add(drift(&path, old, new));
        tally.add(&path, old, new);
    }
    if !drifts.is_empty() {
        let before = host.predicted(&swept).unwrap_or_default();
        let mut after = before.clone();
        after.rules.push((RULES_MADE.fetch_add(1, Ordering::Relaxed), rule.clone()));
        host.predict(swept, before, after);
    }
    for (region, amount) in drifts {
        add_drift(host, &region.map_or(tree.0.clone(), |region| tree.0.join(regions[region])), amount);
    }
    Ok(singles)
}
