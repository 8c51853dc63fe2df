//! What is at a path, without following a link: read with one `stat` and one `getfacl` for all paths.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::permissions::{Permissions, Tag};
use crate::error::{Error, Result};
use crate::host::{Difference, Fact, Probe};
use crate::remote::{Output, Script};
use crate::sh;

/// Keeps one command's arguments well under the kernel's limit.
pub(super) const PATHS_PER_COMMAND: usize = 400;

/// An absolute path with no link among its folders.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(pub PathBuf);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link(PathBuf),
    /// A device, pipe or socket, by the type bits of its mode.
    Special(u32),
}

#[derive(Clone, Debug, PartialEq)]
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
#[derive(Clone, Copy, Debug, Default)]
pub struct Details {
    pub size: u64,
    pub links: u64,
    /// Of the last access, modification and change.
    pub times: [i64; 3],
}

impl PartialEq for Details {
    fn eq(&self, _: &Details) -> bool {
        true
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
    let scripts = [
        sh!(
            r#"set -- {}; stat -c '%f %u %g %d %i %s %h %X %Y %Z %n' -- "$@""#,
            Script::words(entries.iter().map(|entry| &entry.0))
        ),
        sh!(r#"for _name; do [ ! -L "$_name" ] || readlink -- "$_name"; printf '\0'; done"#),
        sh!(r#"! command -v getfacl >/dev/null || getfacl -PnpEs -- "$@""#),
    ];
    Probe::shell(entries, scripts, |entries, [stat, links, acls]| {
        // getfacl complains of the same paths as stat. Any more, and an ACL is unread.
        if complaints(&acls, "getfacl: ").count() > complaints(&stat, "stat: ").count() {
            return Err(acls.complaint());
        }
        let mut acls: HashMap<_, _> =
            parse_getfacl(&acls.stdout)?.into_iter().map(|(path, inode)| (path, inode.permissions)).collect();
        let (mut rest, mut failures) = (stat.stdout.as_slice(), complaints(&stat, "stat: "));
        let inode_of = |(entry, target): (&Entry, &[u8])| match take_stat_line(&mut rest, &entry.0, target) {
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
        Ok(entries.iter().zip(links.stdout.split_str("\0")).map(inode_of).collect())
    })
}

/// A tool's messages, one for each path that it could not read. A name may have line breaks in it.
fn complaints<'a>(output: &'a Output, prefix: &'static str) -> impl Iterator<Item = &'a [u8]> {
    output.stderr.split_str(prefix).skip(1).map(<[u8]>::trim_ascii_end)
}

/// Takes the next line of stat's output, if it is about `path`.
fn take_stat_line(rest: &mut &[u8], path: &Path, target: &[u8]) -> Option<Inode> {
    let mut words = rest.splitn_str(11, " ");
    let mut number = |radix| i128::from_str_radix(words.next()?.to_str().ok()?, radix).ok();
    let (mode, uid, gid) = (number(16)? as u32, number(10)? as u32, number(10)? as u32);
    let (identity, size, links) = ((number(10)? as u64, number(10)? as u64), number(10)? as u64, number(10)? as u64);
    let details = Details { size, links, times: [number(10)? as i64, number(10)? as i64, number(10)? as i64] };
    *rest = words.next()?.strip_prefix(path.as_os_str().as_bytes())?.strip_prefix(b"\n")?;
    let kind = match mode & 0o170000 {
        0o100000 => Kind::File,
        0o040000 => Kind::Folder,
        0o120000 => Kind::Link(OsStr::from_bytes(target.strip_suffix(b"\n").unwrap_or(target)).into()),
        other => Kind::Special(other),
    };
    Some(Inode { kind, uid, gid, permissions: Permissions::from_mode(mode), identity: Some(identity), details })
}

/// The output of `getfacl -npE`. Nothing in it marks a folder, so every inode comes back as a file.
pub fn parse_getfacl(dump: &[u8]) -> Result<Vec<(PathBuf, Inode)>> {
    let records = dump.split_str("\n\n").filter(|record| !record.is_empty());
    records
        .map(|record| {
            parse_record(record)
                .ok_or_else(|| format!("cannot understand getfacl's output: {}", record.as_bstr()).into())
        })
        .collect()
}

fn parse_record(record: &[u8]) -> Option<(PathBuf, Inode)> {
    let (first, rest) = record.split_once_str("\n")?;
    let pieces = first
        .strip_prefix(b"# file: ")?
        .split_str(r"\\")
        .map(|piece| piece.replace(r"\012", "\n").replace(r"\015", "\r"));
    let path = PathBuf::from(OsStr::from_bytes(&bstr::join(r"\", pieces)));
    let permissions = Permissions::default();
    let mut inode =
        Inode { kind: Kind::File, uid: 0, gid: 0, permissions, identity: Some((0, 0)), details: Details::default() };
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
    Some((path, inode))
}
