//! `dnf` and `yum`.

mod list;
mod plan;

use std::sync::Arc;

use super::transaction::{check_name, switches};
use crate::error::Result;
use crate::host::{Planner, planner};
use crate::remote::Script;
use crate::resource::system::command::exports;
use crate::resource::transfer::login::mask_passwords;
use crate::resource::{Controller, Module};
use crate::{bail, sh};

choices! {
    pub enum State { Present = "present", Installed = "installed", Latest = "latest", Absent = "absent", Removed = "removed" }
}

choices! {
    pub enum Backend { Auto = "auto", Dnf = "dnf", Dnf4 = "dnf4", Dnf5 = "dnf5", Yum = "yum", Yum4 = "yum4" }
}

parameters! {
    /// Installs, upgrades and removes RPM packages. Returns `results`, `failures`, `msg` and `rc`.
    pub struct Dnf {
        /// Packages, groups like `@core`, paths or URLs. `*` with `latest` upgrades all.
        name | pkg: Vec<String>,
        /// By default `present`, or `absent` with `autoremove`.
        state: Option<State>,
        /// Change nothing, and list `installed`, `updates`, `available`, `repos` or the packages of a name.
        list: Option<String>,
        /// Repositories to use for this task.
        enablerepo: Vec<String>,
        /// Repositories to leave out.
        disablerepo: Vec<String>,
        /// Plugins to use for this task.
        enable_plugin: Vec<String>,
        /// Plugins to leave out.
        disable_plugin: Vec<String>,
        /// Packages to leave alone.
        exclude: Vec<String>,
        /// Whose exclusions to ignore: `all`, `main` or a repository's.
        disable_excludes: Option<String>,
        /// Another settings file.
        conf_file: Option<String>,
        /// The root folder to install under.
        installroot: String = "/",
        /// Another release.
        releasever: Option<String>,
        /// Refresh the metadata first.
        update_cache | "expire-cache": bool = false,
        /// Use only what has been downloaded.
        cacheonly: bool = false,
        /// With `latest`, install nothing that is not there.
        update_only: bool = false,
        /// Take only security updates.
        security: bool = false,
        /// Take only updates that mend faults.
        bugfix: bool = false,
        /// Go back to an older version that is named.
        allow_downgrade: bool = false,
        /// Remove packages that are in the way.
        allowerasing: bool = false,
        /// Remove dependencies that nothing needs any more.
        autoremove: bool = false,
        /// Insist on the newest version.
        best: Option<bool>,
        /// The reverse of `best`.
        nobest: Option<bool>,
        /// Pass over packages that cannot be installed.
        skip_broken: bool = false,
        /// Install recommended packages too.
        install_weak_deps: bool = true,
        /// Take packages without a trusted signature.
        disable_gpg_check: bool = false,
        /// Check the certificates of repositories.
        sslverify: bool = true,
        /// Check the certificate of a URL in `name`.
        validate_certs: bool = true,
        /// Download the packages, and do not install them.
        download_only: bool = false,
        /// Where `download_only` puts them.
        download_dir: Option<String>,
        /// How many seconds to wait for another process's lock.
        lock_timeout: u64 = 30,
        /// The program. By default dnf, or yum where there is no dnf.
        use_backend: Backend = "auto",
        /// Makes no difference: nothing has to be installed first.
        install_repoquery: bool = true,
        /// Makes no difference either.
        auto_install_module_deps: bool = true,
    }
}

impl Module for Dnf {
    const NAMES: &[&str] = &["ansible.builtin.dnf", "ansible.builtin.yum", "ansible.builtin.dnf5"];

    fn prepare(mut self, controller: &Controller<'_>) -> Result<Planner> {
        self.name.retain(|name| !name.trim().is_empty());
        self.name.iter().chain(&self.list).try_for_each(|name| check_name(name))?;
        self.name.iter().for_each(|name| mask_passwords(name));
        if self.list.is_some() && !self.name.is_empty() {
            bail!("`list` cannot be given along with name");
        }
        if self.best.is_some() && self.nobest.is_some() {
            bail!("`nobest` cannot be given along with best");
        }
        let (program, dnf) = (self.program(&exports(controller.environment)?), Arc::new(self));
        Ok(planner(move |host| match &dnf.list {
            Some(what) => list::list(host, &program, what),
            None => dnf.plan(host, &program),
        }))
    }
}

impl Dnf {
    fn removes(&self) -> bool {
        self.state.map_or(self.autoremove, |state| matches!(state, State::Absent | State::Removed))
    }

    /// Defines the shell function `_dnf`.
    fn program(&self, exports: &Script) -> Script {
        let program = match self.use_backend {
            Backend::Dnf5 => sh!("dnf5"),
            _ => sh!(r#""$(command -v dnf || echo yum)""#),
        };
        let has_url = self.name.iter().any(|name| name.contains("://"));
        let switches = switches([
            (self.update_cache, "--refresh"),
            (self.cacheonly, "--cacheonly"),
            (self.disable_gpg_check, "--nogpgcheck"),
            (!self.disable_gpg_check, "--setopt=localpkg_gpgcheck=1"),
            (!self.install_weak_deps, "--setopt=install_weak_deps=0"),
            (!self.sslverify || (!self.validate_certs && has_url), "--setopt=sslverify=0"),
            (!self.autoremove, "--setopt=clean_requirements_on_remove=0"),
        ]);
        let best = self.best.or(self.nobest.map(|nobest| !nobest)).map(|best| format!("best={best}"));
        let root = Some(self.installroot.clone()).filter(|root| root != "/");
        let valued: [(&str, &[String]); 10] = [
            ("disablerepo", &self.disablerepo),
            ("enablerepo", &self.enablerepo),
            ("disableplugin", &self.disable_plugin),
            ("enableplugin", &self.enable_plugin),
            ("exclude", &self.exclude),
            ("disableexcludes", self.disable_excludes.as_slice()),
            ("config", self.conf_file.as_slice()),
            ("releasever", self.releasever.as_slice()),
            ("installroot", root.as_slice()),
            ("setopt", best.as_slice()),
        ];
        let options =
            valued.iter().flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}")));
        let options = sh!("--setopt=exit_on_lock=1 {} {}", switches, Script::words(options));
        sh!("{}\nexport LC_ALL=C.UTF-8; _dnf() { {} {} \"$@\"; }", exports, program, options)
    }
}
