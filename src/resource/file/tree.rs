//! The owner, mode and ACLs of everything under a folder, in a few bytes a file: files that are alike share a class.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::inode::{getfacl_record, parse_getfacl, parse_getfacl_entries};
use super::listing::{list, parse_listing};
use super::{Inode, Kind};
use crate::error::Result;
use crate::host::{Fact, Probe};
use crate::remote::Output;
use crate::sh;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// All that can have an ACL. It takes getfacl.
    Acls,
    /// Links too. It takes getfacl only where there are ACLs.
    Everything,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tree(pub PathBuf, pub Coverage);

#[derive(Default, PartialEq)]
pub struct Census {
    /// Relative names, each ended by a NUL.
    names: Vec<u8>,
    class_of: Vec<u32>,
    pub classes: Vec<Inode>,
}

impl Census {
    /// Each relative name, with the index of its class. The top is left out.
    pub fn members(&self) -> impl Iterator<Item = (&Path, usize)> {
        let named = self.names.split(|byte| *byte == 0).zip(&self.class_of).filter(|(name, _)| *name != b".");
        named.map(|(name, class)| (Path::new(OsStr::from_bytes(name)), *class as usize))
    }

    /// The names overwrite the dump as it is read, so that a large one is never held twice.
    fn of_acls(mut dump: Vec<u8>, folders: &[u8]) -> Result<Census> {
        let folders: HashSet<_> = folders.split_str("\0").map(without_dot).collect();
        let (mut census, mut known) = (Census::default(), [HashMap::new(), HashMap::new()]);
        let (mut read, mut written) = (0, 0);
        let ends = memchr::memmem::Finder::new("\n\n");
        while let Some(length) = ends.find(&dump[read..]) {
            let (name, entries) = getfacl_record(&dump[read..read + length])?;
            let name = without_dot(&name);
            let is_folder = folders.contains(name);
            let known = &mut known[usize::from(is_folder)];
            let class = match known.get(entries) {
                Some(class) => *class,
                None => {
                    let kind = if is_folder { Kind::Folder } else { Kind::File };
                    census.classes.push(Inode { kind, ..parse_getfacl_entries(entries)? });
                    *known.entry(entries.to_vec()).or_insert(census.classes.len() as u32 - 1)
                }
            };
            census.class_of.push(class);
            dump[written..written + name.len()].copy_from_slice(name);
            dump[written + name.len()] = 0;
            (read, written) = (read + length + 2, written + name.len() + 1);
        }
        dump.truncate(written);
        dump.shrink_to_fit();
        Ok(Census { names: dump, ..census })
    }

    fn of_listing(listing: &[u8], acls: &[u8]) -> Result<Census> {
        let acls = parse_getfacl(acls)?;
        let (mut census, mut known) = (Census::default(), HashMap::new());
        for member in parse_listing(listing) {
            let (name, found) = member?;
            let permissions = acls.get(&Path::new(".").join(name)).or(acls.get(name)).unwrap_or(&found.permissions);
            let inode = Inode::outline(found.kind, found.uid, found.gid, permissions.clone());
            let class = *known.entry(inode.fingerprint()).or_insert(census.classes.len());
            census.classes.extend((class == census.classes.len()).then_some(inode));
            census.class_of.push(class as u32);
            census.names.extend(name.as_os_str().as_bytes().iter().chain(&[0]));
        }
        Ok(census)
    }
}

fn without_dot(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"./").unwrap_or(name)
}

/// In a tree that is in use, files go while it is read. Any other complaint means that a part is unread.
pub(super) fn tolerating_vanished(output: Output) -> Result<Vec<u8>> {
    let vanished = |line: &[u8]| line.contains_str("./") && line.ends_with(b"No such file or directory");
    if output.status != 0 && (output.stderr.is_empty() || !output.stderr.lines().all(vanished)) {
        return Err(Output { stdout: Vec::new(), ..output }.complaint());
    }
    Ok(output.stdout)
}

impl Fact for Tree {
    type State = Arc<Census>;

    fn probes(trees: &[Tree]) -> Vec<Probe<Tree>> {
        let probe = |tree: &Tree| {
            let commands = match tree.1 {
                Coverage::Acls => [sh!("exec getfacl -RPnpE ."), sh!("exec find . -type d -print0")],
                Coverage::Everything => [list(None), sh!("! command -v getfacl >/dev/null || exec getfacl -RPnpEs .")],
            };
            let scripts = commands.map(|command| sh!("(cd {} && { {}; })", tree.0, command));
            Probe::shell(std::slice::from_ref(tree), scripts, |trees, [first, second]| {
                let (first, second) = (tolerating_vanished(first)?, tolerating_vanished(second)?);
                let census = match trees[0].1 {
                    Coverage::Acls => Census::of_acls(first, &second),
                    Coverage::Everything => Census::of_listing(&first, &second),
                };
                Ok(vec![census.map(Arc::new)])
            })
        };
        trees.iter().map(probe).collect()
    }
}
