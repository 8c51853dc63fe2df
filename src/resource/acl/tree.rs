//! Every file and folder under a path, with its ACLs.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;

use crate::host::{Fact, Host, Planned, Probe};
use crate::resource::file::{Entry, Inode, Kind, Located, parse_getfacl};
use crate::sh;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tree(pub PathBuf);

impl Fact for Tree {
    type State = Arc<[(PathBuf, Inode)]>;

    fn probes(trees: &[Tree]) -> Vec<Probe<Tree>> {
        let probe = |tree: &Tree| {
            let scripts = [sh!("getfacl -RPnpE -- {}", tree.0), sh!("find {} -type d -print0", tree.0)];
            Probe::shell(std::slice::from_ref(tree), scripts, |_, [acls, folders]| {
                let mut files = parse_getfacl(acls.success()?)?;
                let folders: HashSet<_> = folders.success()?.split_str("\0").collect();
                for (_, inode) in files.iter_mut().filter(|(path, _)| folders.contains(path.as_os_str().as_bytes())) {
                    inode.kind = Kind::Folder;
                }
                Ok(vec![Ok(files.into())])
            })
        };
        trees.iter().map(probe).collect()
    }
}

/// A folder and all under it but links, after the plans so far.
pub fn members(host: &mut Host<'_>, top: &Located) -> Planned<BTreeMap<PathBuf, Inode>> {
    let mut members = BTreeMap::new();
    if top.existing()?.identity.is_some() {
        members.extend(host.found(&Tree(top.path.clone()))?.iter().cloned());
    }
    members.insert(top.path.clone(), top.existing()?.clone());
    for (Entry(path), planned) in host.predicted_from(&top.entry(), |entry| entry.0.starts_with(&top.path)) {
        if planned.as_ref().is_none_or(|inode| inode.identity.is_none()) {
            let gone: Vec<_> = members
                .range(path.clone()..)
                .map(|(under, _)| under.clone())
                .take_while(|under| under.starts_with(&path))
                .collect();
            gone.iter().for_each(|under| _ = members.remove(under));
        }
        members.extend(planned.filter(|inode| !matches!(inode.kind, Kind::Link(_))).map(|inode| (path, inode)));
    }
    Ok(members)
}
