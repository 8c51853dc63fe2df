//! Reads tar and zip archives on the controller, so that their members are planned like any other files.

use std::collections::BTreeSet;
use std::io::{self, Cursor, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use bstr::ByteSlice;
use parking_lot::Mutex;

use super::Body;
use super::bundle::{Item, Member, Members};
use crate::bail;
use crate::error::{Error, Result};

/// An archive is held in memory, once for all hosts.
pub const MAX_UNPACKED_BYTES: u64 = 2 << 30;

/// The first bytes of a compressed stream, and the program that expands it.
const COMPRESSORS: [(&[u8], &str); 4] =
    [(b"\x1f\x8b", "gzip"), (b"BZh", "bzip2"), (b"\xfd7zXZ\0", "xz"), (b"\x28\xb5\x2f\xfd", "zstd")];

pub struct Archive {
    /// Only what the archive lists: a member's folders may be missing.
    pub members: Members,
    /// The members that are stored as `./name`, where tar counts the dot as a folder.
    pub dotted: BTreeSet<PathBuf>,
    pub is_zip: bool,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("it is not a tar or zip archive that can be read: {cause}"))
}

/// Counts what has been unpacked, so that a small archive cannot fill the memory.
struct Allowance(u64);

impl Allowance {
    fn read(&mut self, from: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        from.take(self.0 + 1).read_to_end(&mut bytes).map_err(damaged)?;
        let left = self.0.checked_sub(bytes.len() as u64);
        self.0 = left.ok_or_else(|| format!("it unpacks to more than {} GiB", MAX_UNPACKED_BYTES >> 30))?;
        Ok(bytes)
    }
}

impl Archive {
    /// Like [`Archive::read`], but remembers the last one, which a fleet's hosts are likely to have in common.
    pub fn shared(bytes: &[u8]) -> Result<Arc<Archive>> {
        static LAST: Mutex<Option<(Vec<u8>, Arc<Archive>)>> = Mutex::new(None);
        let mut last = LAST.lock();
        match last.as_ref().filter(|(known, _)| known == bytes) {
            Some((_, archive)) => Ok(archive.clone()),
            None => Ok(last.insert((bytes.into(), Arc::new(Archive::read(bytes)?))).1.clone()),
        }
    }

    pub fn read(bytes: &[u8]) -> Result<Archive> {
        let is_zip = bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06");
        match COMPRESSORS.iter().find(|(start, _)| bytes.starts_with(start)) {
            _ if bytes.is_empty() => Err(damaged("it is empty")),
            _ if is_zip => Ok(Archive { members: read_zip(bytes)?, dotted: BTreeSet::new(), is_zip }),
            Some((_, program)) => read_compressed_tar(program, bytes),
            None => read_tar(bytes),
        }
    }
}

/// A member's name as a path that stays under the destination. Like tar, it drops a leading slash.
fn confined(name: &Path) -> Result<PathBuf> {
    if name.components().any(|part| part == Component::ParentDir) {
        bail!("its member {} would land outside the destination", name.display());
    }
    Ok(name.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

fn read_compressed_tar(program: &str, bytes: &[u8]) -> Result<Archive> {
    let started =
        Command::new(program).arg("-dc").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = started.map_err(|error| format!("the controller needs `{program}` to read it: {error}"))?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipe to the decompressor")?;
    let archive = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(bytes));
        // The pipe must close before the scope ends, or the thread could wait for ever.
        let mut output = output;
        let archive = read_tar(&mut output)?;
        // The checksum is at the very end.
        io::copy(&mut output.take(MAX_UNPACKED_BYTES), &mut io::sink()).map_err(damaged)?;
        Ok(archive)
    });
    match child.wait().map_err(damaged)?.success() {
        false if archive.is_ok() => Err(damaged(format_args!("{program} found it damaged"))),
        _ => archive,
    }
}

fn read_tar(stream: impl Read) -> Result<Archive> {
    let mut dotted = BTreeSet::new();
    let (mut members, mut allowance) = (Members::new(), Allowance(MAX_UNPACKED_BYTES));
    for entry in tar::Archive::new(stream).entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let (name, header) = (confined(&entry.path().map_err(damaged)?)?, entry.header().clone());
        dotted.extend(entry.path_bytes().starts_with(b"./").then(|| name.clone()));
        let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
        let item = match header.entry_type() {
            tar::EntryType::Regular | tar::EntryType::Continuous | tar::EntryType::GNUSparse => {
                Item::File(Body::of(allowance.read(&mut entry)?.into()))
            }
            tar::EntryType::Directory => Item::Folder,
            tar::EntryType::Symlink => Item::Link(target),
            tar::EntryType::Link => {
                members.get(&confined(&target)?).ok_or_else(|| damaged("a hard link leads nowhere"))?.item.clone()
            }
            tar::EntryType::XGlobalHeader => continue,
            _ => bail!("its member {} is a device or a pipe", name.display()),
        };
        let owner = |name: Option<&[u8]>, id: io::Result<u64>| {
            (name.unwrap_or_default().to_str_lossy().into(), id.unwrap_or(0) as u32)
        };
        let owners = [owner(header.username_bytes(), header.uid()), owner(header.groupname_bytes(), header.gid())];
        let (mode, modified) = (header.mode().map_err(damaged)? & 0o7777, header.mtime().ok().map(|time| time as i64));
        members.insert(name, Member { item, mode, modified, owners: Some(owners) });
    }
    Ok(Archive { members, dotted, is_zip: false })
}

fn read_zip(bytes: &[u8]) -> Result<Members> {
    let (mut members, mut allowance) = (Members::new(), Allowance(MAX_UNPACKED_BYTES));
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let (name, content) = (confined(&entry.name_raw().to_path_lossy())?, allowance.read(&mut entry)?);
        let item = match () {
            () if entry.is_dir() => Item::Folder,
            () if entry.is_symlink() => Item::Link(content.to_path_lossy().into()),
            () => Item::File(Body::of(content.into())),
        };
        let usual = if entry.is_dir() { 0o755 } else { 0o644 };
        let mode = entry.unix_mode().map(|mode| mode & 0o777).filter(|mode| *mode != 0).unwrap_or(usual);
        let modified = entry.last_modified().and_then(|time| {
            let date = jiff::civil::Date::new(time.year() as i16, time.month() as i8, time.day() as i8).ok()?;
            let seconds = i64::from(time.hour()) * 3600 + i64::from(time.minute()) * 60 + i64::from(time.second());
            Some(date.to_zoned_datetime(jiff::tz::TimeZone::system()).ok()?.timestamp().as_second() + seconds)
        });
        members.insert(name, Member { item, mode, modified, owners: None });
    }
    Ok(members)
}
