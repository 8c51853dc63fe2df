//! `apt_repository`.

use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;

use super::apt_key::AptKey;
use super::apt_lists::Retries;
use super::query::{Document, download};
use crate::error::Result;
use crate::host::{Host, Outcome, Plan, Planned, Planner, planner};
use crate::remote::Script;
use crate::resource::file::{Mode, remove};
use crate::resource::parameters::Presence;
use crate::resource::system::command::exports;
use crate::resource::transfer::login::mask_passwords;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields};

const SOURCES: &str = "/etc/apt/sources.list";
const LOCK_TIMEOUT: u64 = 60;

parameters! {
    /// Adds or removes a one-line source of Debian packages. Returns `repo`, `sources_added` and `sources_removed`.
    pub struct AptRepository {
        ..retries: Retries,
        /// A line as in `sources.list`, or `ppa:owner/name`.
        repo: String,
        /// Whether apt uses the source.
        state: Presence = "present",
        /// The file in `sources.list.d` for a new source, without `.list`. By default it is named after the address.
        filename: Option<String>,
        /// The mode of a file that changes. A new one has 0644.
        mode: Option<Mode>,
        /// Refresh the package lists after a change, and take the change back if that fails.
        update_cache | "update-cache": bool = true,
        /// The release to take from a PPA, in place of the host's.
        codename: Option<String>,
        /// Check certificates when fetching a PPA's key.
        validate_certs: bool = true,
        /// Makes no difference: nothing has to be installed first.
        install_python_apt: bool = true,
    }
}

/// A source's words with one blank between them, and whether it is in use.
fn parse_line(line: &str) -> Option<(String, bool)> {
    let bare = line.trim_start().trim_start_matches('#');
    let source = bare.split('#').next()?.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_source = matches!(source.split_once(' ')?.0, "deb" | "deb-src") && address(&source).is_some();
    is_source.then(|| (source, !line.trim_start().starts_with('#')))
}

fn address(source: &str) -> Option<&str> {
    let rest = source.split_once(' ')?.1;
    let rest = if rest.starts_with('[') { rest.split_once(']')?.1.trim_start() } else { rest };
    Some(rest.split_once(' ')?.0).filter(|address| address.contains(':'))
}

/// Sources that differ only in a last slash or the blanks inside their brackets are one to apt.
fn identity(source: &str) -> String {
    source.replace("[ ", "[").replace(" ]", "]").replacen("/ ", " ", 1)
}

fn file_name(address: &str) -> String {
    let place = address.split_once("://").map_or(address, |(_, place)| place);
    let place = place.rsplit('@').next().unwrap_or(place);
    place.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

impl Module for AptRepository {
    const NAMES: &[&str] = &["ansible.builtin.apt_repository"];

    fn prepare(mut self, controller: &Controller<'_>) -> Result<Planner> {
        self.repo = self.repo.trim().into();
        let is_source = parse_line(&self.repo).is_some_and(|(_, is_used)| is_used);
        if self.repo.contains('\n') || !(is_source || self.ppa().is_some()) {
            bail!("`repo` must be one line like \"deb https://example.org/debian stable main\", or ppa:owner/name");
        }
        if let Some(name) = self.filename.as_mut().filter(|_| self.state == Presence::Present) {
            *name = name.strip_prefix(&format!("{SOURCES}.d/")).unwrap_or(name).into();
            if name.starts_with('.') || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c)) {
                bail!("`filename` must be letters, digits, `_`, `-` and `.`, since apt passes over other files");
            }
        }
        self.filename.take_if(|name| name.is_empty());
        mask_passwords(&self.repo);
        let (exports, this) = (exports(controller.environment)?, Arc::new(self));
        Ok(planner(move |host| this.plan(host, &exports)))
    }
}

impl AptRepository {
    fn ppa(&self) -> Option<(&str, &str)> {
        self.repo.strip_prefix("ppa:").map(|rest| rest.split_once('/').unwrap_or((rest, "ppa")))
    }

    /// The source, and the file for it if no file has it.
    fn source(&self, host: &mut Host<'_>) -> Planned<(String, PathBuf)> {
        let (source, name) = match self.ppa() {
            Some((owner, name)) => {
                let codename = self.codename.clone().map_or_else(|| codename(host), Ok)?;
                let source = format!("deb https://ppa.launchpadcontent.net/{owner}/{name}/ubuntu {codename} main");
                (source, file_name(&format!("{}_{codename}", self.repo)))
            }
            None => {
                let (source, _) = parse_line(&self.repo).unwrap_or_default();
                let name = file_name(address(&source).unwrap_or_default());
                (source, name)
            }
        };
        let name = self.filename.as_ref().unwrap_or(&name);
        Ok((source, PathBuf::from(format!("{SOURCES}.d")).join(format!("{name}.list"))))
    }

    /// Each file that must change, and its new text.
    fn edits(&self, host: &mut Host<'_>) -> Planned<Vec<(Document, Vec<u8>)>> {
        let documents = Document::with_parts(host, SOURCES, &["list"])?;
        let (source, path) = self.source(host)?;
        let is_it = |line: &[u8], used: bool| {
            parse_line(&line.to_str_lossy())
                .is_some_and(|(its, is_used)| is_used == used && identity(&its) == identity(&source))
        };
        let having =
            |used| documents.iter().filter(move |document| document.bytes.lines().any(|line| is_it(line, used)));
        if self.state == Presence::Absent {
            let without = |document: &Document| {
                bstr::concat(document.bytes.lines_with_terminator().filter(|line| !is_it(line, true)))
            };
            return Ok(having(true).map(|document| (document.clone(), without(document))).collect());
        }
        if having(true).next().is_some() {
            return Ok(Vec::new());
        }
        let document = having(false).next().cloned().map_or_else(|| Document::at(host, &path), Ok)?;
        let mut lines: Vec<_> = document.bytes.lines().collect();
        match lines.iter_mut().find(|line| is_it(line, false)) {
            Some(line) => *line = line.trim_start_with(|c| c == '#' || c.is_whitespace()),
            None => lines.push(source.as_bytes()),
        }
        let text = [bstr::join("\n", lines), b"\n".to_vec()].concat();
        Ok(vec![(document, text)])
    }

    fn plan(self: &Arc<Self>, host: &mut Host<'_>, exports: &Script) -> Planned<Plan> {
        let edits = self.edits(host)?;
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        if !edits.is_empty() && self.state == Presence::Present {
            self.trust_ppa(host, exports)?;
        }
        for (document, text) in &edits {
            let path = document.file.path.display().to_string();
            if text.trim().is_empty() && path != SOURCES {
                remove(host, &document.file)?;
                removed.push(path);
            } else {
                document.save(host, text, self.mode.clone())?;
                added.extend(document.file.inode.is_none().then_some(path));
            }
        }
        let result = fields! {
            "repo" => &self.repo, "state" => self.state.to_string(),
            "sources_added" => Value::from_iter(added), "sources_removed" => Value::from_iter(removed),
        };
        if edits.is_empty() || !self.update_cache {
            return Plan::returning(result);
        }
        if host.is_check() {
            host.reach_unknown();
            return Plan::returning(result);
        }
        self.retries.refresh(exports, LOCK_TIMEOUT, move |host, refreshed| {
            let Err(error) = refreshed else { return Plan::returning(result.clone()) };
            edits.iter().try_for_each(|(old, _)| put_back(host, old))?;
            let failure = Some(error.hint("the sources are as they were before this task"));
            Ok(Plan::Then(Outcome { failure, ..Outcome::default() }.into()))
        })
    }

    fn trust_ppa(&self, host: &mut Host<'_>, exports: &Script) -> Planned<()> {
        let Some((owner, name)) = self.ppa() else { return Ok(()) };
        let url = format!("https://api.launchpad.net/1.0/~{owner}/+archive/ubuntu/{name}");
        let described: serde_json::Value =
            serde_json::from_slice(&download(host, exports, &url, self.validate_certs)?).unwrap_or_default();
        let id = described["signing_key_fingerprint"].as_str().filter(|id| id.len() == 40 && id.is_ascii());
        let id = id.ok_or("Launchpad names no key for this PPA")?;
        AptKey::from_server("hkps://keyserver.ubuntu.com", id, self.validate_certs).plan(host, exports).map(drop)
    }
}

fn put_back(host: &mut Host<'_>, old: &Document) -> Planned<()> {
    let now = Document::at(host, &old.file.path)?;
    match &old.file.inode {
        Some(inode) => now.save(host, &old.bytes, Some(Mode::Exact(inode.permissions.mode()))),
        None => remove(host, &now.file),
    }
}

fn codename(host: &mut Host<'_>) -> Planned<String> {
    let release = Document::at(host, "/etc/os-release".as_ref())?;
    let found = release.bytes.lines().find_map(|line| line.strip_prefix(b"VERSION_CODENAME="));
    Ok(found
        .ok_or("`codename` is needed, since the host does not name its release")?
        .to_str_lossy()
        .trim_matches('"')
        .into())
}
