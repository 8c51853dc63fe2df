//! `git`.

mod checkout;
mod commands;
mod export;
mod plan;
mod target;

use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

use super::login::take_login;
use crate::error::Result;
use crate::host::{Planner, planner};
use crate::remote::Script;
use crate::resource::system::command::exports;
use crate::resource::system::values::{Line, Name, Umask, tool_path};
use crate::resource::{Controller, Module};
use crate::{bail, sh};

parameters! {
    /// Checks out a version of a Git repository.
    pub struct Git {
        /// The repository's address.
        repo | name: Line,
        /// The folder on the host.
        dest: PathBuf,
        /// A branch, a tag or a commit's hash.
        version: Name = "HEAD",
        /// The name of the remote.
        remote: Name = "origin",
        /// More to fetch, for a version that no branch or tag leads to.
        refspec: Option<Name>,
        /// Discard changes to tracked files.
        force: bool = false,
        /// Clone it if it is missing.
        clone: bool = true,
        /// Bring a checkout that exists up to date.
        update: bool = true,
        /// Keep only this many commits of history.
        depth: Option<u32>,
        /// Clone only the history of `version`.
        single_branch: bool = false,
        /// Make a repository without a working tree. It follows all branches and tags, unless its history is limited.
        bare: bool = false,
        /// A repository on the host to borrow objects from.
        reference: Option<PathBuf>,
        /// Where the repository is kept, in place of `.git`.
        separate_git_dir: Option<PathBuf>,
        /// Also pack the tree into this file, which ends in `.zip`, `.tar`, `.tar.gz` or `.tgz`.
        archive: Option<PathBuf>,
        /// What each path in `archive` starts with.
        archive_prefix: Option<Line>,
        /// Check out the submodules too.
        recursive: bool = true,
        /// When it updates, take the submodules' newest commits and not the recorded ones.
        track_submodules: bool = false,
        /// Refuse a commit or tag without a valid signature.
        verify_commit: bool = false,
        /// The fingerprints that such a signature may have.
        gpg_allowlist | gpg_whitelist: Vec<Name>,
        /// Accept any key of the SSH server.
        accept_hostkey: bool = false,
        /// Accept the key of an SSH server that is not known yet.
        accept_newhostkey: bool = false,
        /// The private SSH key, on the host.
        key_file: Option<Line>,
        /// More options for ssh.
        ssh_opts: Option<Line>,
        /// The git program.
        executable: PathBuf = "git",
        /// The umask for what is checked out.
        umask: Option<Umask>,
    }
}

struct Task {
    git: Git,
    /// Sets the environment and defines `_git`.
    prelude: Script,
}

/// An address without its password, and the lines that give the password to git.
fn split_login(address: &str) -> (String, Script) {
    let mut url = Url::parse(address).ok().filter(|url| url.scheme().starts_with("http"));
    let Some(((user, password), url)) = url.as_mut().and_then(take_login).zip(url) else {
        return (address.into(), Script::default());
    };
    let helper = r#"!f() { [ "$1" != get ] || printf 'username=%s\npassword=%s\n' "$PUSH_USER" "$PUSH_PASSWORD"; }; f"#;
    let login = sh!(
        "export PUSH_USER={} PUSH_PASSWORD={} GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0={} GIT_CONFIG_VALUE_0={}",
        user,
        password.expose(),
        format!("credential.{}.helper", url.origin().ascii_serialization()),
        helper
    );
    (url.into(), login)
}

impl Module for Git {
    const NAMES: &[&str] = &["ansible.builtin.git"];

    fn prepare(mut self, controller: &Controller<'_>) -> Result<Planner> {
        match (&self.archive, &self.archive_prefix) {
            (Some(archive), _) => _ = export::archive_format(archive)?,
            (None, Some(_)) => bail!("`archive_prefix` needs archive"),
            (None, None) => {}
        }
        let (address, login) = split_login(&self.repo.0);
        self.repo.0 = address;
        self.key_file.take_if(|path| path.0.is_empty());
        self.depth.take_if(|depth| *depth == 0);
        let mut prelude = exports(controller.environment)?;
        prelude.then(login).then(self.ssh());
        prelude.then(sh!(r#"export GIT_TERMINAL_PROMPT=0; _git() { {} "$@"; }"#, tool_path(&self.executable)));
        self.umask.iter().for_each(|mask| _ = prelude.then(sh!("umask {}", mask)));
        let task = Arc::new(Task { git: self, prelude });
        Ok(planner(move |host| task.plan(host)))
    }
}

impl Git {
    fn ssh(&self) -> Script {
        let checking = [("no", self.accept_hostkey), ("accept-new", self.accept_newhostkey)];
        let checking =
            checking.iter().filter(|(_, is_set)| *is_set).map(|(how, _)| format!("-o StrictHostKeyChecking={how}"));
        let key = self.key_file.iter().map(|_| r#"-o IdentitiesOnly=yes -i "$PUSH_KEY""#.to_owned());
        let options: Vec<_> = self.ssh_opts.iter().map(Line::to_string).chain(checking).chain(key).collect();
        if options.is_empty() {
            return Script::default();
        }
        let (key, options) = (tool_path(self.key_file.as_ref().map_or("", |path| &path.0)), options.join(" "));
        sh!(r#"export PUSH_KEY={} GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh} "{}" -o BatchMode=yes""#, key, options)
    }
}
