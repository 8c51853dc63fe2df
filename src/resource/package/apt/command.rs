//! The scripts that run apt-get.

use super::{State, Task, Upgrade};
use crate::remote::Script;
use crate::resource::package::query::{download_to, scratch_folder};
use crate::resource::package::transaction::switches;
use crate::sh;

/// What has to be done.
#[derive(Default)]
pub struct Work {
    /// Each run of apt-get, as its command and arguments.
    pub commands: Vec<Script>,
    /// Packages that came as dependencies and are now asked for.
    pub adopted: Vec<String>,
}

impl Task {
    /// The command for a task that names no package.
    pub(super) fn general_command(&self) -> Option<Script> {
        match self.apt.upgrade {
            Upgrade::Yes | Upgrade::Safe => Some(sh!("upgrade --with-new-pkgs")),
            Upgrade::Full | Upgrade::Dist => Some(sh!("dist-upgrade")),
            Upgrade::No if self.apt.state == State::Fixed => Some(sh!("install")),
            Upgrade::No => self.apt.autoremove.then(|| sh!("autoremove")),
        }
    }

    fn options(&self) -> Script {
        let apt = &self.apt;
        let switches = switches([
            // Without this, apt takes an unknown name with a dot for a regular expression. With it, the only glob is `*`.
            (!self.requests.iter().any(|request| request.name.contains(['?', '['])), "-oAPT::Cmd::Pattern-Only=true"),
            (apt.only_upgrade, "--only-upgrade"),
            (apt.purge, "--purge"),
            (apt.autoremove, "--auto-remove"),
            (apt.state == State::Fixed, "--fix-broken"),
            (apt.fail_on_autoremove && apt.state != State::Absent, "--no-remove"),
            (apt.allow_unauthenticated || apt.force, "--allow-unauthenticated"),
            (apt.allow_downgrade || apt.force, "--allow-downgrades"),
            (apt.allow_change_held_packages || apt.force, "--allow-change-held-packages"),
            (apt.force, "--allow-remove-essential"),
        ]);
        let settings = (apt.dpkg_options.iter().map(|option| format!("-oDpkg::Options::=--{option}")))
            .chain(apt.install_recommends.map(|wanted| format!("-oAPT::Install-Recommends={wanted}")))
            .chain(apt.default_release.iter().map(|release| format!("--target-release={release}")));
        sh!("-qy -oDpkg::Use-Pty=0 {} {}", switches, Script::words(settings))
    }

    /// Sets the environment, and puts the package file, if there is one, at `$_deb`.
    pub(super) fn preamble(&self) -> Script {
        let mut script = sh!("export DEBIAN_FRONTEND=noninteractive DEBIAN_PRIORITY=critical");
        script.then(self.exports.clone());
        script.then(sh!(r#"export LC_ALL=C.UTF-8 LANGUAGE= PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin""#));
        if let Some(deb) = &self.apt.deb {
            script.then(scratch_folder()).then(sh!(r#"_deb=$_folder/package.deb"#));
            script.then(match deb.contains("://") {
                true => download_to(deb, true, &sh!(r#""$_deb""#)),
                false => sh!(r#"_file=$(realpath -e -- {}) && ln -s "$_file" "$_deb" || exit"#, deb),
            });
        }
        script
    }

    pub(super) fn simulation(&self, command: &Script) -> Script {
        sh!("{}\napt-get --simulate {} {}", self.preamble(), self.options(), command)
    }

    pub(super) fn script(&self, work: &Work) -> Script {
        let mut script = self.preamble();
        for command in &work.commands {
            let run = sh!("apt-get {} {}", self.options(), command);
            script
                .then(sh!("{} || exit", self.apt.policy_rc_d.map_or(run.clone(), |status| under_policy(status, &run))));
        }
        if !work.adopted.is_empty() {
            script.then(sh!("apt-mark manual {} || exit", Script::words(&work.adopted)));
        }
        if self.apt.clean || self.apt.autoclean {
            script.then(sh!("apt-get {}", if self.apt.clean { "clean" } else { "autoclean" }));
        }
        script
    }
}

/// The host's own policy is set aside under one name, so that a run which was killed is mended by the next.
fn under_policy(status: u32, run: &Script) -> Script {
    sh!(
        r#"(
          _policy=/usr/sbin/policy-rc.d _mark='# Written by push for one run of apt.'
          if [ -e $_policy ] && ! grep -qxF "$_mark" $_policy; then mv $_policy $_policy.push || exit; fi
          trap 'if [ -e $_policy.push ]; then mv $_policy.push $_policy; else rm -f $_policy; fi' EXIT
          trap 'exit 1' HUP INT TERM PIPE
          printf '#!/bin/sh\n%s\nexit %s\n' "$_mark" {} >$_policy && chmod 755 $_policy && {}
        )"#,
        status,
        run
    )
}
