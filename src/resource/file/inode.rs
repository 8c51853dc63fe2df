//! What is at a path, without following a link: read with one `stat` and one `getfacl` for all paths.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use itertools::Itertools;

use super::permissions::{Permissions, Tag};
use crate::error::{Error, Result};
use crate::host::{Difference, Fact, Probe};
use crate::remote::{Output, Script};
use crate::sh;

/// Keeps one command's arguments well under the kernel's limit.
pub(super) const PATHS_PER_COMMAND: usize = 400;

/// No account's name has a colon in it.
pub(super) const STAT_FORMAT: &str = "%f:%u:%g:%d:%i:%s:%h:%X:%Y:%Z:%U:%G:%n";

/// The identity of what is known only from a reading of its whole tree.
const UNREAD: (u64, u64) = (0, 0);

/// An absolute path with no link among its folders.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(pub PathBuf);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Folder,
    Link(PathBuf),
    /// A device, pipe or socket, by the type bits of its mode.
    Special(u32),
}

#[derive(Clone, Debug)]
pub struct Inode {
    pub kind: Kind,
    pub uid: u32,
    pub gid: u32,
    pub permissions: Permissions,
    /// The device and inode numbers; none for what a plan will make. Such a folder holds only what is planned too.
    pub identity: Option<(u64, u64)>,
    pub details: Details,
}

/// What is reported but never managed, and so is no part of a comparison.
#[derive(Clone, Debug, Default)]
pub struct Details {
    pub size: u64,
    pub links: u64,
    /// Of the last access, modification and change.
    pub times: [i64; 3],
    /// Of the owner and the group.
    pub names: [Option<Arc<str>>; 2],
}

impl PartialEq for Inode {
    fn eq(&self, other: &Inode) -> bool {
        (&self.kind, self.uid, self.gid, &self.permissions) == (&other.kind, other.uid, other.gid, &other.permissions)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Kind::File => f.write_str("a file"),
            Kind::Folder => f.write_str("a folder"),
            Kind::Link(target) => write!(f, "a link to {}", target.display()),
            Kind::Special(_) => f.write_str("a special file"),
        }
    }
}

impl Inode {
    /// Something that exists, of which no more than this has been read.
    pub(super) fn outline(kind: Kind, uid: u32, gid: u32, permissions: Permissions) -> Inode {
        Inode { kind, uid, gid, permissions, identity: Some(UNREAD), details: Details::default() }
    }

    pub(super) fn is_outline(&self) -> bool {
        self.identity == Some(UNREAD)
    }

    /// An outline with the rest taken from a full reading.
    pub(super) fn filled_in(self, found: Option<&Inode>) -> Inode {
        let Some(found) = found.filter(|_| self.is_outline()) else { return self };
        let mut details = found.details.clone();
        if (self.uid, self.gid) != (found.uid, found.gid) {
            details.names = self.details.names;
        }
        let kind = found.kind.clone();
        Inode { kind, identity: found.identity, details, ..self }
    }

    /// Equal for equal inodes.
    pub(super) fn fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one((&self.kind, self.uid, self.gid, &self.permissions))
    }

    /// The owner and the group, as numbers where they have no names.
    pub fn names(&self) -> [String; 2] {
        let name = |index: usize, id: u32| self.details.names[index].as_deref().map_or(id.to_string(), str::to_owned);
        [name(0, self.uid), name(1, self.gid)]
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    pub fn octal_mode(&self) -> String {
        format!("{:04o}", self.permissions.mode())
    }
}

impl Fact for Entry {
    type State = Option<Inode>;

    fn probes(entries: &[Entry]) -> Vec<Probe<Entry>> {
        entries.chunks(PATHS_PER_COMMAND).map(probe).collect()
    }

    fn differences(&self, predicted: &Option<Inode>, found: &Option<Inode>) -> Vec<Difference> {
        let path = self.0.display();
        let predicted = &predicted.clone().map(|inode| inode.filled_in(found.as_ref()));
        let kind = |inode: &Option<Inode>| inode.as_ref().map_or("absent".into(), |inode| inode.kind.to_string());
        let mut differences = vec![Difference::between(&path, kind(predicted), kind(found))];
        if let (Some(predicted), Some(found)) = (predicted, found) {
            let acl = |inode: &Inode| inode.permissions.lines().join(",");
            differences.extend([
                Difference::between(format_args!("the owner of {path}"), predicted.uid, found.uid),
                Difference::between(format_args!("the group of {path}"), predicted.gid, found.gid),
                Difference::between(format_args!("the mode of {path}"), predicted.octal_mode(), found.octal_mode()),
                Difference::between(format_args!("the ACL of {path}"), acl(predicted), acl(found)),
            ]);
        }
        differences.into_iter().flatten().collect()
    }
}

fn probe(entries: &[Entry]) -> Probe<Entry> {
    let holds_all = |folder: &&Path| entries.iter().all(|entry| entry.0.starts_with(folder));
    let top = entries[0].0.ancestors().find(holds_all).unwrap_or(Path::new("/"));
    let paths = Script::words(entries.iter().map(|entry| &entry.0));
    // Each small write on the host costs a packet. So a folder that is not there stands for all that would be in it.
    let scripts = [
        sh!(r#"set -- {}; [ ! -e "$1" ] && [ ! -L "$1" ] || set -- {}; stat -c {} -- "$@""#, top, paths, STAT_FORMAT),
        sh!(
            r#"for _name; do [ ! -L "$_name" ] || { printf '%s\0' "$_name"; readlink -- "$_name"; printf '\0'; }; done"#
        ),
        sh!(r#"! command -v getfacl >/dev/null || getfacl -PnpEs -- "$@""#),
    ];
    Probe::shell(entries, scripts, |entries, [stat, links, acls]| {
        // getfacl complains of the same paths as stat. Any more, and an ACL is unread.
        if complaints(&acls, "getfacl: ").count() > complaints(&stat, "stat: ").count() {
            return Err(acls.complaint());
        }
        let mut acls = parse_getfacl(&acls.stdout)?;
        let targets: HashMap<_, _> = links.stdout.split_str("\0").tuples().collect();
        let failures: Vec<_> = complaints(&stat, "stat: ").collect();
        let top_failed = stat.status == 1 && stat.stdout.is_empty() && failures.len() == 1;
        let mut failures = failures.repeat(if top_failed { entries.len() } else { 1 }).into_iter();
        let mut rest = stat.stdout.as_slice();
        let inode_of = |entry: &Entry| match take_stat_line(&mut rest, &entry.0, &targets) {
            Some(mut inode) => {
                inode.permissions = acls.remove(&entry.0).unwrap_or(inode.permissions);
                Ok(Some(inode))
            }
            None => match failures.next() {
                Some(line) if line.ends_with(b"No such file or directory") || line.ends_with(b"Not a directory") => {
                    Ok(None)
                }
                Some(line) => Err(Error::new(line.to_str_lossy())),
                None => Err(stat.complaint()),
            },
        };
        Ok(entries.iter().map(inode_of).collect())
    })
}

/// A tool's messages, one for each path that it could not read. A name may have line breaks in it.
fn complaints<'a>(output: &'a Output, prefix: &'static str) -> impl Iterator<Item = &'a [u8]> {
    output.stderr.split_str(prefix).skip(1).map(<[u8]>::trim_ascii_end)
}

/// Takes the next line of stat's output, if it is about `path`.
fn take_stat_line(rest: &mut &[u8], path: &Path, link_targets: &HashMap<&[u8], &[u8]>) -> Option<Inode> {
    let path = path.as_os_str().as_bytes();
    let (inode, name) = parse_stat(rest, link_targets.get(path).copied().unwrap_or_default())?;
    *rest = name.strip_prefix(path)?.strip_prefix(b"\n")?;
    Some(inode)
}

/// The fields of [`STAT_FORMAT`], and the text from the name on. `target` is what readlink printed.
pub(super) fn parse_stat<'a>(printed: &'a [u8], target: &[u8]) -> Option<(Inode, &'a [u8])> {
    let mut words = printed.splitn(13, |byte| *byte == b':');
    let mut number = |radix| i128::from_str_radix(words.next()?.to_str().ok()?, radix).ok();
    let (mode, uid, gid) = (number(16)? as u32, number(10)? as u32, number(10)? as u32);
    let (identity, size, links) = ((number(10)? as u64, number(10)? as u64), number(10)? as u64, number(10)? as u64);
    let times = [number(10)? as i64, number(10)? as i64, number(10)? as i64];
    let names = [words.next()?, words.next()?].map(|name| (name != b"UNKNOWN").then(|| name.to_str_lossy().into()));
    let details = Details { size, links, times, names };
    let kind = match mode & 0o170000 {
        0o100000 => Kind::File,
        0o040000 => Kind::Folder,
        0o120000 => Kind::Link(OsStr::from_bytes(target.strip_suffix(b"\n").unwrap_or(target)).into()),
        other => Kind::Special(other),
    };
    let permissions = Permissions::from_mode(mode);
    Some((Inode { kind, uid, gid, permissions, identity: Some(identity), details }, words.next()?))
}

/// The output of `getfacl -npE`.
pub(super) fn parse_getfacl(dump: &[u8]) -> Result<HashMap<PathBuf, Permissions>> {
    let parse = |record| {
        let (name, entries) = getfacl_record(record)?;
        Ok((OsStr::from_bytes(&name).into(), parse_getfacl_entries(entries)?.permissions))
    };
    dump.split_str("\n\n").filter(|record| !record.is_empty()).map(parse).collect()
}

fn garbled(record: &[u8]) -> Error {
    Error::new(format!("cannot understand getfacl's output: {}", record.as_bstr()))
}

/// The file's name, and the lines about it.
pub(super) fn getfacl_record(record: &[u8]) -> Result<(Vec<u8>, &[u8])> {
    let split = record.strip_prefix(b"# file: ").and_then(|rest| Some(rest.split_at(rest.find_byte(b'\n')?)));
    let (name, entries) = split.ok_or_else(|| garbled(record))?;
    if !name.contains(&b'\\') {
        return Ok((name.into(), &entries[1..]));
    }
    let pieces = name.split_str(r"\\").map(|piece| piece.replace(r"\012", "\n").replace(r"\015", "\r"));
    Ok((bstr::join(r"\", pieces), &entries[1..]))
}

/// Nothing in getfacl's output marks a folder, so the inode comes back as a file.
pub(super) fn parse_getfacl_entries(entries: &[u8]) -> Result<Inode> {
    parse_entries(entries).ok_or_else(|| garbled(entries))
}

fn parse_entries(rest: &[u8]) -> Option<Inode> {
    let mut inode = Inode::outline(Kind::File, 0, 0, Permissions::default());
    let bits = |letters: &str| letters.bytes().fold(0, |bits, letter| bits << 1 | u8::from(letter != b'-'));
    for line in rest.to_str().ok()?.lines() {
        match line.strip_prefix("# ").and_then(|comment| comment.split_once(": ")) {
            Some(("owner", id)) => inode.uid = id.parse().ok()?,
            Some(("group", id)) => inode.gid = id.parse().ok()?,
            Some((_, flags)) => inode.permissions.special = u32::from(bits(flags)) << 9,
            None => {
                let default = line.strip_prefix("default:");
                let (who, letters) = default.unwrap_or(line).rsplit_once(':')?;
                let tag = match who.split_once(':')? {
                    ("user", "") => Tag::Owner,
                    ("group", "") => Tag::OwningGroup,
                    ("user", id) => Tag::User(id.parse().ok()?),
                    ("group", id) => Tag::Group(id.parse().ok()?),
                    ("mask", _) => Tag::Mask,
                    _ => Tag::Other,
                };
                let acl =
                    if default.is_some() { &mut inode.permissions.default } else { &mut inode.permissions.access };
                acl.insert(tag, bits(letters));
            }
        }
    }
    Some(inode)
}
