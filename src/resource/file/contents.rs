//! The bytes of files: compared by hash, and fetched only where a task must see them.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;

use super::inode::PATHS_PER_COMMAND;
use super::{Kind, Located};
use crate::bail;
use crate::host::{Difference, Fact, Host, Planned, Probe, Stop};
use crate::remote::Script;
use crate::sh;

/// The content of the regular file at a path, if there is one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(pub PathBuf);

#[derive(Clone, Debug)]
pub struct Body {
    /// SHA-1, which is what playbooks know as `checksum`. None for bytes that the host has yet to make, such as a key.
    pub checksum: Option<String>,
    /// Known where a plan writes them.
    pub bytes: Option<Arc<[u8]>>,
}

impl Body {
    pub const UNBORN: Body = Body { checksum: None, bytes: None };

    pub fn of(bytes: Arc<[u8]>) -> Body {
        let digest = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &bytes);
        Body { checksum: Some(data_encoding::HEXLOWER.encode(digest.as_ref())), bytes: Some(bytes) }
    }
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
        r#"set --; for _name in {}; do if [ -f "$_name" ] && [ ! -L "$_name" ]; then set -- "$@" "$_name"; printf y; else printf n; fi; done"#,
        Script::words(digests.iter().map(|digest| &digest.0))
    );
    Probe::shell(digests, [select, sh!(r#"[ $# = 0 ] || sha1sum -- "$@""#)], |digests, [selected, sums]| {
        let mut rest = sums.stdout.as_slice();
        let body = |(digest, selected): (&Digest, &u8)| match selected {
            b'y' => match take_sum(&mut rest, digest.0.as_os_str().as_bytes()) {
                Some(checksum) => Ok(Some(Body { checksum: Some(checksum), bytes: None })),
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
    let kind = &file.existing()?.kind;
    if *kind != Kind::File {
        bail!("{} is {kind}, not a file", file.path.display());
    }
    match host.predicted(&Digest(file.path.clone())).flatten() {
        Some(Body { bytes: Some(bytes), .. }) => Ok(bytes),
        Some(_) if host.is_check() => Err(Stop::Unknown(format!("{} is still to be made", file.path.display()))),
        Some(_) => Err(Stop::Flush),
        None => host.found(&Text(file.path.clone())),
    }
}

/// Has a file's bytes come with the next read, on the guess that no link leads to it.
pub fn want_text(host: &mut Host<'_>, path: &std::path::Path) {
    if path.is_absolute() {
        host.want(&Text(path.into()));
    }
}
