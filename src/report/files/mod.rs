//! Reports that are written to files when a run is over.

mod html;
mod junit;
mod markdown;
mod prometheus;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::findings::Ledger;
use super::gate::{clean, clean_line};
use super::recap::Recap;
use crate::bail;
use crate::error::{Error, Result};

/// A file to write. Its folder is tried at once, so that a slip does not come to light only after the run.
#[derive(Clone)]
pub struct Destination(PathBuf);

impl FromStr for Destination {
    type Err = Error;

    fn from_str(path: &str) -> Result<Destination> {
        let destination = Destination(Path::new(path).canonicalize().unwrap_or(path.into()));
        if destination.0.metadata().is_ok_and(|found| !found.is_file()) {
            bail!("it is not a regular file");
        }
        if !destination.0.with_file_name(".").is_dir() {
            bail!("its folder does not exist");
        }
        destination.draft().map_err(|error| format!("cannot write in its folder: {}", error.kind()))?;
        Ok(destination)
    }
}

impl Destination {
    fn draft(&self) -> std::io::Result<tempfile::NamedTempFile> {
        let permissions = self.0.metadata().map_or(PermissionsExt::from_mode(0o666), |old| old.permissions());
        tempfile::Builder::new().permissions(permissions).tempfile_in(self.0.parent().unwrap_or(&self.0))
    }

    /// In one step, since a collector may read it at any moment.
    fn replace(&self, text: &str) -> Result<()> {
        let replace = || {
            let mut draft = self.draft()?;
            draft.write_all(text.as_bytes())?;
            draft.persist(&self.0).map(drop).map_err(|error| error.error)
        };
        replace().map_err(|error| format!("cannot write {}: {error}", self.0.display()).into())
    }
}

#[derive(Clone)]
pub struct ReportFile {
    destination: Destination,
    render: fn(&Ledger, &Recap) -> String,
}

impl FromStr for ReportFile {
    type Err = Error;

    fn from_str(path: &str) -> Result<ReportFile> {
        let render = match Path::new(path).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("xml") => junit::render,
            Some("md" | "markdown") => markdown::render,
            Some("prom") => prometheus::render,
            Some("html" | "htm") => html::render,
            _ => bail!("the name must end in .xml, .md, .prom or .html"),
        };
        Ok(ReportFile { destination: path.parse()?, render })
    }
}

impl ReportFile {
    pub(super) fn write(&self, ledger: &Ledger, recap: &Recap) -> Result<()> {
        self.destination.replace(&(self.render)(ledger, recap))
    }
}

/// A name that the gate would alter is left out: masked, it would be a pattern that matches other hosts.
pub fn write_limit(file: &Destination, recap: &Recap) -> Result<()> {
    let (plain, altered): (Vec<_>, Vec<_>) =
        recap.unfinished().into_iter().partition(|host| clean_line(host) == ***host);
    file.replace(&plain.iter().map(|host| format!("{host}\n")).collect::<String>())?;
    match altered.first() {
        Some(host) => bail!("{} lacks {host}, whose name holds a secret or a control character", file.0.display()),
        None => Ok(()),
    }
}

/// Text for XML or HTML, between tags or in a quoted attribute.
fn markup(text: &str) -> String {
    let text = clean(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn title(recap: &Recap) -> &'static str {
    if recap.is_check { "push check" } else { "push run" }
}
