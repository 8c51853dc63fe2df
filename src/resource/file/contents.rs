//! The bytes of files: compared by hash, and fetched only where a task must see them.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;

use super::Located;
use super::inode::PATHS_PER_COMMAND;
use crate::bail;
use crate::error::Error;
use crate::host::{Difference, Fact, Host, Planned, Probe, Stop};
use crate::remote::Script;
use crate::sh;

/// Larger content is streamed, and a larger file on the controller is not kept in memory.
pub(super) const MAX_INLINE_BYTES: u64 = 256 << 10;

/// Past this size, hashing is a large part of what a write costs.
pub(super) const HUGE_BYTES: u64 = 16 << 20;

/// The content of the regular file at a path, if there is one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(pub PathBuf);

#[derive(Clone, Debug)]
pub struct Body {
    /// SHA-1, which is what playbooks know as `checksum`. None for bytes that the host has yet to make, such as a key.
    pub checksum: Option<String>,
    /// Known where a plan writes them.
    pub bytes: Option<Arc<[u8]>>,
    /// Where they are to be had, if they are not at hand.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// A file and its size.
    Controller(PathBuf, u64),
    /// A file as it was read, and its size.
    Host(PathBuf, u64),
}

impl Body {
    pub const UNBORN: Body = Body { checksum: None, bytes: None, origin: None };

    pub fn of(bytes: Arc<[u8]>) -> Body {
        let checksum = data_encoding::HEXLOWER.encode(&<sha1::Sha1 as sha1::Digest>::digest(&bytes));
        Body { checksum: Some(checksum), bytes: Some(bytes), origin: None }
    }

    /// The content of a regular file on the host, for a copy of it.
    pub(super) fn on_host(host: &mut Host<'_>, file: &Located) -> Planned<Body> {
        let size = file.regular()?.details.size;
        match host.get(&Digest(file.path.clone()))? {
            Some(body) if body.bytes.is_some() => Ok(body),
            Some(body @ Body { origin: Some(Origin::Controller(..)), .. }) => Ok(body),
            Some(body @ Body { checksum: Some(_), .. }) => {
                Ok(Body { origin: Some(Origin::Host(file.path.clone(), size)), ..body })
            }
            Some(_) => Err(unborn(host, file)),
            None => bail!("{} went while it was being read", file.path.display()),
        }
    }

    pub(super) fn size(&self) -> u64 {
        match &self.origin {
            Some(Origin::Controller(_, size) | Origin::Host(_, size)) => *size,
            None => self.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64),
        }
    }

    /// The bytes, if the controller has them.
    pub(super) fn open(&self) -> io::Result<Box<dyn io::Read + '_>> {
        match (&self.bytes, &self.origin) {
            (Some(bytes), _) => Ok(Box::new(&bytes[..])),
            (_, Some(Origin::Controller(path, size))) => {
                Ok(Box::new(io::Read::take(std::fs::File::open(path)?, *size)))
            }
            _ => Err(io::Error::other("the content is not on the controller")),
        }
    }

    /// The bytes, from wherever they are. None if the host has yet to make them.
    pub(super) fn load(&self, host: &mut Host<'_>) -> Planned<Option<Arc<[u8]>>> {
        Ok(match &self.origin {
            Some(Origin::Controller(path, _)) => {
                Some(std::fs::read(path).map_err(|error| Error::unreadable(path, error))?.into())
            }
            Some(Origin::Host(path, _)) => {
                // An earlier plan may have written the source, or a later one replaced it.
                let is_as_read = host.found(&Digest(path.clone()))?.as_ref() == Some(self);
                if is_as_read { Some(host.found(&Text(path.clone()))?) } else { None }
            }
            None => self.bytes.clone(),
        })
    }
}

fn unborn(host: &Host<'_>, file: &Located) -> Stop {
    if host.is_check() { Stop::Unknown(format!("{} is still to be made", file.path.display())) } else { Stop::Flush }
}

impl PartialEq for Body {
    fn eq(&self, other: &Body) -> bool {
        self.checksum.is_some() && self.checksum == other.checksum
    }
}

impl Fact for Digest {
    type State = Option<Body>;

    fn probes(digests: &[Digest]) -> Vec<Probe<Digest>> {
        digests.chunks(PATHS_PER_COMMAND).map(probe).collect()
    }

    /// A large file is hashed before it is renamed, and a second time would double the cost.
    fn is_checked_by_write(predicted: &Option<Body>) -> bool {
        predicted.as_ref().is_some_and(|body| body.size() > HUGE_BYTES)
    }

    fn differences(&self, predicted: &Option<Body>, found: &Option<Body>) -> Vec<Difference> {
        let Some(Body { checksum: Some(predicted), .. }) = predicted else { return Vec::new() };
        let found = found.as_ref().and_then(|found| found.checksum.as_deref()).unwrap_or("missing");
        Difference::between(format_args!("the checksum of {}", self.0.display()), predicted.as_str(), found)
            .into_iter()
            .collect()
    }
}

fn probe(digests: &[Digest]) -> Probe<Digest> {
    // Only regular files are opened: a pipe or a device might never end.
    let select = sh!(
        r#"set -- {}; _files= _chosen= _index=0
        for _name; do
          _index=$((_index + 1))
          if [ -f "$_name" ] && [ ! -L "$_name" ]; then _files="$_files \"\${$_index}\"" _chosen=${_chosen}y
          else _chosen=${_chosen}n; fi
        done; printf %s "$_chosen""#,
        Script::words(digests.iter().map(|digest| &digest.0))
    );
    // `_files` holds references to the arguments by number, never their text. sha1sum writes line by line, and each
    // write would cost a packet.
    let hash = sh!(r#"[ -z "$_files" ] || printf %s "$(eval "sha1sum -- $_files"; echo .)""#);
    Probe::shell(digests, [select, hash], |digests, [selected, sums]| {
        let mut rest = sums.stdout.as_slice();
        let body = |(digest, selected): (&Digest, &u8)| match selected {
            b'y' => match take_sum(&mut rest, digest.0.as_os_str().as_bytes()) {
                Some(checksum) => Ok(Some(Body { checksum: Some(checksum), ..Body::UNBORN })),
                None => Err(sums.complaint()),
            },
            _ => Ok(None),
        };
        Ok(digests.iter().zip(&selected.stdout).map(body).collect())
    })
}

/// Takes the next line of sha1sum's output, if it is about `name`. GNU marks an escaped name with a backslash.
fn take_sum(rest: &mut &[u8], name: &[u8]) -> Option<String> {
    let (line, name) = match rest.strip_prefix(b"\\") {
        Some(line) => (line, name.replace("\\", r"\\").replace("\n", r"\n").replace("\r", r"\r")),
        None => (*rest, name.to_vec()),
    };
    let (sum, tail) = line.split_once_str("  ")?;
    *rest = tail.strip_prefix(name.as_slice())?.strip_prefix(b"\n")?;
    Some(sum.to_str().ok()?.into())
}

/// The bytes of the regular file at a path, as they were read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Text(pub PathBuf);

impl Fact for Text {
    type State = Arc<[u8]>;

    fn probes(texts: &[Text]) -> Vec<Probe<Text>> {
        let script = |text: &Text| sh!(r#"_name={}; [ -f "$_name" ] && cat -- "$_name""#, text.0);
        texts.iter().map(|text| Probe::single(text, script(text), |_, output| Ok(output.success()?.into()))).collect()
    }
}

/// The bytes that a file will have after the plans so far.
pub fn read(host: &mut Host<'_>, file: &Located) -> Planned<Arc<[u8]>> {
    file.regular()?;
    match host.predicted(&Digest(file.path.clone())).flatten() {
        Some(body) => body.load(host)?.ok_or_else(|| unborn(host, file)),
        None => host.found(&Text(file.path.clone())),
    }
}

/// Has a file's bytes come with the next read, on the guess that no link leads to it.
pub fn want_text(host: &mut Host<'_>, path: &std::path::Path) {
    if path.is_absolute() {
        host.want(&Text(path.into()));
    }
}
