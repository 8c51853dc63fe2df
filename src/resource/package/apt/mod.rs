//! `apt`.

mod command;
mod plan;

use std::sync::Arc;

use super::apt_lists::Retries;
use super::request::{Bound, Request};
use crate::bail;
use crate::error::Result;
use crate::host::{Planner, planner};
use crate::remote::Script;
use crate::resource::system::command::exports;
use crate::resource::transfer::login::mask_passwords;
use crate::resource::{Controller, Module};

choices! {
    pub enum State {
        Present = "present", Absent = "absent", Latest = "latest", BuildDep = "build-dep", Fixed = "fixed",
        Installed = "installed", Removed = "removed",
    }
}

choices! {
    pub enum Upgrade { No = "no", Yes = "yes", Safe = "safe", Full = "full", Dist = "dist" }
}

parameters! {
    /// Installs, upgrades and removes Debian packages. Returns `cache_updated`, `cache_update_time`, and apt's `stdout`
    /// and `stderr`.
    pub struct Apt {
        ..retries: Retries,
        /// Packages, each like `tree`, `tree=2.1*`, `tree>=2`, `tree/stable` or `php8*`. `*` with `latest` upgrades all.
        name | package | pkg: Vec<String>,
        /// `build-dep` installs what it takes to build them, and `fixed` mends broken dependencies.
        state: State = "present",
        /// The path on the host, or the URL, of a package file to install.
        deb: Option<String>,
        /// Upgrade every package. `full` and `dist` may also remove some.
        upgrade: Upgrade = "no",
        /// Refresh the package lists first.
        update_cache | "update-cache": Option<bool>,
        /// Refresh them only if they are older than this many seconds.
        cache_valid_time: u64 = 0,
        /// The release to take packages from.
        default_release | "default-release": Option<String>,
        /// Install recommended packages too. By default the host's setting decides.
        install_recommends | "install-recommends": Option<bool>,
        /// Upgrade packages that are there, and install no others.
        only_upgrade: bool = false,
        /// Remove a package's settings along with it.
        purge: bool = false,
        /// Remove dependencies that nothing needs any more.
        autoremove: bool = false,
        /// Delete downloaded files that the lists no longer offer.
        autoclean: bool = false,
        /// Delete all downloaded files.
        clean: bool = false,
        /// Fail where a package would have to be removed.
        fail_on_autoremove: bool = false,
        /// Take packages without a trusted signature.
        allow_unauthenticated | "allow-unauthenticated": bool = false,
        /// Go back to an older version.
        allow_downgrade | allow_downgrades | "allow-downgrade" | "allow-downgrades": bool = false,
        /// Change packages that are on hold.
        allow_change_held_packages: bool = false,
        /// All three of those, and remove essential packages too.
        force: bool = false,
        /// Long options for dpkg, without their dashes.
        dpkg_options: Vec<String> = "force-confdef,force-confold",
        /// The exit status of `/usr/sbin/policy-rc.d` while apt runs. With 101, packages start no services.
        policy_rc_d: Option<u32>,
        /// How many seconds to wait for another process's lock.
        lock_timeout: u64 = 60,
        /// Makes no difference: apt-get is always used.
        force_apt_get: bool = false,
        /// Makes no difference: nothing has to be installed first.
        auto_install_module_deps: bool = true,
    }
}

/// The checked parameters.
struct Task {
    apt: Apt,
    requests: Vec<Request>,
    exports: Script,
}

impl Module for Apt {
    const NAMES: &[&str] = &["ansible.builtin.apt"];

    fn prepare(mut self, controller: &Controller<'_>) -> Result<Planner> {
        self.state = match self.state {
            State::Installed => State::Present,
            State::Removed => State::Absent,
            state => state,
        };
        self.name.retain(|name| !name.trim().is_empty());
        if self.state == State::Latest && self.name == ["*"] {
            (self.name, self.upgrade) = (Vec::new(), Upgrade::Safe);
        }
        let requests: Vec<_> = self.name.iter().map(|name| Request::parse(name)).collect::<Result<_>>()?;
        if self.deb.is_some() && (!requests.is_empty() || self.upgrade != Upgrade::No || self.state != State::Present) {
            bail!("`deb` goes with the state present alone, and with neither name nor upgrade");
        }
        if self.upgrade != Upgrade::No && !requests.is_empty() {
            bail!("`upgrade` is for all packages, so it cannot be given along with name");
        }
        if self.state == State::Latest && requests.iter().any(|request| matches!(request.bound, Bound::Exactly(_))) {
            bail!("`name` cannot fix a version when the state is latest");
        }
        self.deb.iter().for_each(|address| mask_passwords(address));
        let task = Arc::new(Task { apt: self, requests, exports: exports(controller.environment)? });
        Ok(planner(move |host| task.plan(host)))
    }
}
