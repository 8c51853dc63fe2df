//! Removing a path. What is lost is recorded, so that tasks which put it all back are judged by their net result.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{Digest, Entry, Kind, Located, listing};
use crate::host::{Diff, Fact, Host, Planned, Probe, Stop};
use crate::{bail, sh};

/// A removal is held against what later tasks make in its place, up to this many files and bytes.
const MAX_REMEMBERED: (usize, u64) = (200, 4 << 20);

/// Removes whatever is at a path, with all under it.
pub fn remove(host: &mut Host<'_>, target: &Located) -> Planned<()> {
    let Some(inode) = &target.inode else { return Ok(()) };
    if target.path.parent().is_none() {
        bail!("the root folder cannot be removed");
    }
    let lost = lost_with(host, target)?;
    let guard = target.parent(host)?.unless_swapped();
    host.write(sh!("{}\nrm -rf {}", guard, target.path));
    host.show(Diff::new(target.path.display()).note(format!("{} -> absent", inode.kind)));
    if lost.is_none() {
        host.predict(Unrecorded(target.path.clone()), false, true);
    }
    for file in lost.iter().flatten().chain([target]) {
        if lost.is_some() && file.existing()?.kind == Kind::File {
            // Content that cannot be read equals no other.
            let before = host.get(&Digest(file.path.clone())).or_else(|stop| match stop {
                Stop::Failed(_) => Ok(Some(super::Body::UNBORN)),
                stop => Err(stop),
            })?;
            host.predict(Digest(file.path.clone()), before, None);
        }
        host.predict(file.entry(), file.inode.clone(), None);
    }
    for (entry, before) in host.predicted_from(&target.entry(), |entry| entry.0.starts_with(&target.path)) {
        host.predict(entry, before, None);
    }
    forget_contents(host, &target.path);
    Ok(())
}

/// Says that a removal took more than the model recorded, so that no later task can be taken to have undone it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Unrecorded(PathBuf);

impl Fact for Unrecorded {
    type State = bool;

    fn probes(facts: &[Unrecorded]) -> Vec<Probe<Unrecorded>> {
        vec![Probe::new(facts, Vec::new(), |facts, _| Ok(vec![Ok(false); facts.len()]))]
    }
}

/// The start of a listing, for telling whether a folder holds little.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct HoldsLittle(PathBuf);

impl Fact for HoldsLittle {
    type State = bool;

    fn probes(folders: &[HoldsLittle]) -> Vec<Probe<HoldsLittle>> {
        let probe = |folder: &HoldsLittle| {
            let script = sh!("find {} 2>&1 | head -n {}", folder.0, MAX_REMEMBERED.0 as u64);
            Probe::single(folder, script, |_, output| Ok(output.success()?.lines().count() < MAX_REMEMBERED.0))
        };
        folders.iter().map(probe).collect()
    }
}

/// What is under something that is to be removed, unless that is too much to remember.
fn lost_with(host: &mut Host<'_>, target: &Located) -> Planned<Option<Vec<Located>>> {
    let inode = target.existing()?;
    if !inode.is_folder() {
        return Ok((inode.details.size <= MAX_REMEMBERED.1).then(Vec::new));
    }
    if inode.identity.is_some() && !host.get(&HoldsLittle(target.path.clone()))? {
        return Ok(None);
    }
    let listed = match listing::survey(host, target, None) {
        Err(Stop::Failed(_)) => return Ok(None),
        listed => listed?,
    };
    let size: u64 = listed.members.values().map(|inode| inode.details.size).sum();
    if size > MAX_REMEMBERED.1 || !listed.complaints.is_empty() {
        return Ok(None);
    }
    for path in listed.members.keys() {
        host.want(&Entry(path.clone()));
        host.want(&Digest(path.clone()));
    }
    let lost = listed.members.keys().map(|path| super::locate(host, path, super::Follow::No));
    Ok(Some(lost.collect::<Planned<Vec<_>>>()?.into_iter().filter(|file| file.inode.is_some()).collect()))
}

pub(super) fn forget_contents(host: &mut Host<'_>, top: &Path) {
    for (digest, before) in host.predicted_from(&Digest(top.into()), |digest| digest.0.starts_with(top)) {
        host.predict(digest, before, None);
    }
}
