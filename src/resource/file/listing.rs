//! What is under a folder, with sizes and times, after the plans so far.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::inode::{STAT_FORMAT, parse_stat};
use super::sweep::{Planning, current};
use super::{Inode, Located};
use crate::error::Result;
use crate::host::{Fact, Host, Planned, Probe};
use crate::remote::Script;
use crate::sh;

/// A folder, and how many levels of it to list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listing(pub PathBuf, pub Option<u32>);

/// The inodes have no ACLs, and links have no targets.
#[derive(Default, PartialEq)]
pub struct Listed {
    pub members: BTreeMap<PathBuf, Inode>,
    /// What the host said of the parts that it could not read.
    pub complaints: Vec<String>,
}

/// Lists the working folder. No name that find prints has two slashes in a row, so they end a record.
pub(super) fn list(depth: Option<u32>) -> Script {
    let limit = depth.map(|depth| sh!("-maxdepth {}", depth)).unwrap_or_default();
    sh!("find . -mindepth 1 {} -exec stat -c {} {} +", limit, format!("{STAT_FORMAT}//"), "{}")
}

pub(super) fn parse_listing(printed: &[u8]) -> impl Iterator<Item = Result<(&Path, Inode)>> {
    printed.split_str("//\n").filter(|record| !record.is_empty()).map(|record| {
        let parsed = parse_stat(record, b"").and_then(|(inode, name)| Some((name.strip_prefix(b"./")?, inode)));
        let parsed = parsed.filter(|(name, _)| name.split_str("/").all(|part| !matches!(part, b"" | b"..")));
        let (name, inode) = parsed.ok_or_else(|| format!("cannot understand stat's output: {}", record.as_bstr()))?;
        Ok((Path::new(OsStr::from_bytes(name)), inode))
    })
}

impl Fact for Listing {
    type State = Arc<Listed>;

    fn probes(listings: &[Listing]) -> Vec<Probe<Listing>> {
        let probe = |listing: &Listing| {
            let script = sh!("(cd {} || exit 99; {})", listing.0, list(listing.1));
            Probe::single(listing, script, |listing, output| {
                if output.status > 1 {
                    return Err(output.complaint());
                }
                let members = parse_listing(&output.stdout);
                let members = members.map(|member| member.map(|(name, inode)| (listing.0.join(name), inode)));
                let complaints = output.stderr.lines().filter(|line| !line.ends_with(b"No such file or directory"));
                let complaints = complaints.map(|line| line.to_str_lossy().into()).collect();
                Ok(Arc::new(Listed { members: members.collect::<Result<_>>()?, complaints }))
            })
        };
        listings.iter().map(probe).collect()
    }
}

/// All under a folder, with a warning's worth of text for each part that cannot be read.
pub fn survey(host: &mut Host<'_>, top: &Located, depth: Option<u32>) -> Planned<Listed> {
    let found = match top.existing()?.identity {
        Some(_) => host.found(&Listing(top.path.clone(), depth))?,
        None => Arc::default(),
    };
    let (planning, mut members) = (Planning::under(host, &top.path), BTreeMap::new());
    for (path, inode) in found.members.iter().filter(|(path, _)| !planning.replaces(path)) {
        members.insert(path.clone(), current(host, path, inode.clone()));
    }
    let levels = |path: &Path| (path.components().count() - top.path.components().count()) as u32;
    for (path, inode) in planning.entries.into_iter().filter_map(|(path, inode)| Some((path, inode?))) {
        if (1..=depth.unwrap_or(u32::MAX)).contains(&levels(&path)) {
            let inode = inode.filled_in(found.members.get(&path));
            members.insert(path, inode);
        }
    }
    Ok(Listed { members, complaints: found.complaints.clone() })
}

/// Like [`survey`], where a part that cannot be read is an error.
pub fn members(host: &mut Host<'_>, top: &Located, depth: Option<u32>) -> Planned<BTreeMap<PathBuf, Inode>> {
    let listed = survey(host, top, depth)?;
    listed.complaints.into_iter().next().map_or(Ok(listed.members), |complaint| Err(complaint.into()))
}
