//! `deb822_repository`.

use std::path::{Path, PathBuf};

use super::openpgp;
use super::query::{Document, download};
use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::remote::Script;
use crate::resource::file::{Follow, Mode, locate, remove};
use crate::resource::parameters::Presence;
use crate::resource::system::command::exports;
use crate::resource::transfer::login::mask_passwords;
use crate::resource::{Controller, Module};
use crate::{bail, fields};

choices! {
    pub enum Type { Binary = "deb", Source = "deb-src" }
}

parameters! {
    /// Keeps one `.sources` file for apt, with fields as in sources.list(5). Returns `repo`, `dest` and `key_filename`.
    pub struct Deb822Repository {
        /// The source's name, which also names its file.
        name: String,
        /// Whether the file, and a key that was fetched for it, are there.
        state: Presence = "present",
        /// The file's mode.
        mode: Mode = "0644",
        /// The kinds of packages.
        types: Vec<Type> = "deb",
        /// The addresses.
        uris: Vec<String>,
        /// The releases, or paths that end in a slash.
        suites: Vec<String>,
        /// The parts of each release.
        components: Vec<String>,
        /// A URL to fetch the key from, a keyring's path, fingerprints, or the key itself.
        signed_by: Option<String>,
        /// Whether apt uses the source.
        enabled: Option<bool>,
        /// The architectures to fetch lists for.
        architectures: Vec<String>,
        /// The languages to fetch descriptions in.
        languages: Vec<String>,
        /// The kinds of lists to fetch.
        targets: Vec<String>,
        /// Trust the source without a signature.
        trusted: Option<bool>,
        /// Take a source that is not signed.
        allow_insecure: Option<bool>,
        /// Take a source that is weakly signed.
        allow_weak: Option<bool>,
        /// Take a source that is no longer signed.
        allow_downgrade_to_insecure: Option<bool>,
        /// Fetch lists by their hashes.
        by_hash: Option<bool>,
        /// Refuse a release from the future.
        check_date: Option<bool>,
        /// Refuse a release that has expired.
        check_valid_until: Option<bool>,
        /// How many seconds in the future a release may be.
        date_max_future: Option<u64>,
        /// Another place for the `InRelease` file.
        inrelease_path: Option<String>,
        /// Fetch changes to lists, and not whole lists.
        pdiffs: Option<bool>,
    }
}

impl Module for Deb822Repository {
    const NAMES: &[&str] = &["ansible.builtin.deb822_repository"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        if self.slug().is_empty() {
            bail!("`name` must have a letter or a digit");
        }
        if self.state == Presence::Present && (self.uris.is_empty() || self.suites.is_empty()) {
            bail!("`uris` and suites are required, since apt refuses to work with a source that lacks them");
        }
        let is_malformed = |suite: &String| suite.ends_with('/') != self.components.is_empty();
        if self.state == Presence::Present && self.enabled != Some(false) && self.suites.iter().any(is_malformed) {
            bail!("`components` must be given for a release, and cannot be for a path that ends in a slash");
        }
        self.uris.iter().chain(&self.signed_by).for_each(|url| mask_passwords(url));
        let exports = exports(controller.environment)?;
        Ok(planner(move |host| self.plan(host, &exports)))
    }
}

impl Deb822Repository {
    fn slug(&self) -> String {
        let name = self.name.to_lowercase();
        let words: Vec<_> =
            name.split(|c: char| c == '_' || c.is_whitespace()).filter(|word| !word.is_empty()).collect();
        words.join("-").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "")
    }

    fn key_path(&self, extension: &str) -> PathBuf {
        format!("/etc/apt/keyrings/{}.{extension}", self.slug()).into()
    }

    fn plan(&self, host: &mut Host<'_>, exports: &Script) -> Planned<Plan> {
        let dest = format!("/etc/apt/sources.list.d/{}.sources", self.slug());
        if self.state == Presence::Absent {
            for path in [dest.clone().into(), self.key_path("asc"), self.key_path("gpg")] {
                let file = locate(host, &path, Follow::No)?;
                remove(host, &file)?;
            }
            return Plan::returning(fields! {"repo" => (), "dest" => dest, "key_filename" => ()});
        }
        let document = Document::at(host, Path::new(&dest))?;
        let url = self.signed_by.as_ref().filter(|key| key.contains("://") && !openpgp::is_armored(key.as_bytes()));
        let key_file = url.map(|url| self.fetch_key(host, exports, url.trim())).transpose()?;
        let text = self.text(key_file.clone().or(self.signed_by.clone()));
        document.save(host, text.as_bytes(), Some(self.mode.clone()))?;
        Plan::returning(fields! {"repo" => text, "dest" => dest, "key_filename" => key_file})
    }

    fn fetch_key(&self, host: &mut Host<'_>, exports: &Script, url: &str) -> Planned<String> {
        let key = download(host, exports, url, true)?;
        if openpgp::parse(&key).map_err(|error| error.within("`signed_by`"))?.is_empty() {
            bail!("`signed_by` leads to an empty file");
        }
        let path = self.key_path(if openpgp::is_armored(&key) { "asc" } else { "gpg" });
        Document::at(host, &path)?.save(host, &key, Some(Mode::Exact(0o644)))?;
        Ok(path.display().to_string())
    }

    fn text(&self, signed_by: Option<String>) -> String {
        let flag = |flag: Option<bool>| flag.map(|is_on| if is_on { "yes" } else { "no" }.to_owned());
        let list = |items: &[String]| (!items.is_empty()).then(|| items.join(" "));
        let fields = [
            ("Allow-Downgrade-To-Insecure", flag(self.allow_downgrade_to_insecure)),
            ("Allow-Insecure", flag(self.allow_insecure)),
            ("Allow-Weak", flag(self.allow_weak)),
            ("Architectures", list(&self.architectures)),
            ("By-Hash", flag(self.by_hash)),
            ("Check-Date", flag(self.check_date)),
            ("Check-Valid-Until", flag(self.check_valid_until)),
            ("Components", list(&self.components)),
            ("Date-Max-Future", self.date_max_future.map(|seconds| seconds.to_string())),
            ("Enabled", flag(self.enabled)),
            ("Inrelease-Path", self.inrelease_path.clone()),
            ("Languages", list(&self.languages)),
            ("X-Repolib-Name", Some(self.name.clone())),
            ("Pdiffs", flag(self.pdiffs)),
            ("Signed-By", signed_by),
            ("Suites", list(&self.suites)),
            ("Targets", list(&self.targets)),
            ("Trusted", flag(self.trusted)),
            ("Types", list(&self.types.iter().map(Type::to_string).collect::<Vec<_>>())),
            ("URIs", list(&self.uris)),
        ];
        fields.into_iter().filter_map(|(name, value)| Some(field(name, value?.trim()))).collect()
    }
}

/// A value of several lines is indented, so that none of them can start another field.
fn field(name: &str, value: &str) -> String {
    if !value.contains('\n') {
        return format!("{name}: {value}\n");
    }
    let lines = value.lines().map(str::trim).map(|line| if line.is_empty() { "." } else { line });
    lines.fold(format!("{name}:\n"), |text, line| format!("{text}    {line}\n"))
}
