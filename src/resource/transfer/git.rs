use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::Url;

use super::checkout::{Checkout, Target, is_hash};
use super::http::take_login;
use crate::error::{Error, Result};
use crate::host::{Host, Outcome, Plan, Planned, Planner, planner};
use crate::remote::Script;
use crate::resource::file::{Follow, Located, absolute, locate};
use crate::resource::system::command::exports;
use crate::resource::system::query::Query;
use crate::resource::system::remedy::Remedy;
use crate::resource::system::values::{Line, Name};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

/// The length of a whole hash.
const HASH_LENGTH: usize = 40;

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
        /// Make a repository without a working tree.
        bare: bool = false,
        /// A repository on the host to borrow objects from.
        reference: Option<PathBuf>,
        /// Where a new clone keeps its repository, in place of `.git`.
        separate_git_dir: Option<PathBuf>,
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
        key_file: Option<PathBuf>,
        /// More options for ssh.
        ssh_opts: Option<Line>,
        /// The git program.
        executable: PathBuf = "git",
        /// The umask for what is checked out.
        umask: Option<crate::resource::file::Mode>,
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
        let (address, login) = split_login(&self.repo.0);
        self.repo.0 = address;
        self.depth.take_if(|depth| *depth == 0);
        let mut prelude = exports(controller.environment)?;
        prelude.then(login).then(self.ssh());
        prelude.then(sh!(r#"export GIT_TERMINAL_PROMPT=0; _git() { {} "$@"; }"#, self.executable));
        match &self.umask {
            Some(crate::resource::file::Mode::Exact(mask)) => _ = prelude.then(sh!("umask {}", format!("{mask:o}"))),
            Some(_) => bail!("`umask` must be octal"),
            None => {}
        }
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
        let key = self.key_file.as_deref().unwrap_or(Path::new(""));
        sh!(r#"export PUSH_KEY={} GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh} "{}"#, key, options.join(" "))
    }

    fn depth(&self) -> Script {
        Script::words(self.depth.map(|depth| sh!("--depth {}", depth)))
    }

    fn cloning(&self, dest: &Path, target: &Target) -> Script {
        let mut options = vec![if self.bare { sh!("--bare") } else { sh!("--no-checkout --origin {}", self.remote) }];
        // A commit that is named by its hash may lie anywhere in the history.
        if let Target::Branch { name, .. } | Target::Tag { name, .. } = target {
            options.push(sh!("--branch {} {}", name, self.depth()));
            options.extend(self.single_branch.then(|| sh!("--single-branch")));
        }
        options.extend(self.reference.iter().map(|path| sh!("--reference {}", path)));
        options.extend(self.separate_git_dir.iter().map(|path| sh!("--separate-git-dir {}", path)));
        sh!("_git clone -q {} -- {} {}", Script::words(options), self.repo, dest)
    }

    fn fetching(&self, target: &Target) -> Script {
        let heads = if self.bare { "refs/heads".into() } else { format!("refs/remotes/{}", self.remote) };
        let (depth, wanted) = match target {
            Target::Branch { name, .. } => (self.depth(), vec![format!("+refs/heads/{name}:{heads}/{name}")]),
            Target::Tag { name, .. } => (self.depth(), vec![format!("+refs/tags/{name}:refs/tags/{name}")]),
            Target::Commit(_) => (sh!("--tags"), vec![format!("+refs/heads/*:{heads}/*")]),
        };
        sh!("_git fetch -q {} {} {} {}", depth, self.remote, Script::words(wanted), Script::words(&self.refspec))
    }

    /// Nothing is checked out before its signature has been accepted.
    fn verifying(&self, target: &Target) -> Script {
        let commit = sh!("_git verify-commit --raw {} 2>&1", target.commit());
        let verify = match target {
            Target::Tag { name, .. } => sh!(
                r#"if [ "$(_git cat-file -t {})" = tag ]; then _git verify-tag --raw {} 2>&1; else {}; fi"#,
                name,
                name,
                commit
            ),
            _ => commit,
        };
        let allowed = Script::words(self.gpg_allowlist.iter().map(|fingerprint| sh!("-e {}", fingerprint)));
        let is_allowed = match allowed.is_empty() {
            true => sh!(":"),
            false => sh!(r#"printf '%s\n' "$_said" | grep '^.GNUPG:. VALIDSIG ' | grep -qiwF {}"#, allowed),
        };
        sh!(
            "_said=$({}) && {} || { echo 'the version has no signature that is accepted' >&2; exit 1; }",
            verify,
            is_allowed
        )
    }

    fn checking_out(&self, target: &Target, discards: bool) -> Script {
        let force = Script::words(discards.then_some("--force"));
        let mut script = match target {
            Target::Branch { name, .. } if self.bare => {
                return sh!("_git symbolic-ref HEAD {}", format!("refs/heads/{name}"));
            }
            _ if self.bare => return sh!("_git update-ref --no-deref HEAD {}", target.commit()),
            Target::Branch { name, .. } => {
                sh!("_git checkout -q {} -B {} {} --", force, name, format!("refs/remotes/{}/{name}", self.remote))
            }
            _ => sh!("_git checkout -q {} --detach {} --", force, target.commit()),
        };
        if self.recursive {
            let newest = Script::words(self.track_submodules.then_some("--remote"));
            script.then(sh!("[ ! -e .gitmodules ] || { _git submodule -q sync; _git submodule -q update --init --recursive {} {}; }", newest, force));
        }
        script
    }
}

impl Task {
    fn read(&self, host: &mut Host<'_>, dest: &Located) -> Planned<Option<Checkout>> {
        let git = &self.git;
        let sign = locate(host, &dest.path.join(if git.bare { "objects" } else { ".git" }), Follow::No)?;
        if sign.inode.is_none() {
            return Ok(None);
        }
        if !host.is_check() {
            host.settled("the checkout")?;
        }
        let reading = Checkout::reading(&git.remote.0, &git.version.0, git.bare);
        let printed = Query::<false>(sh!("{}\ncd {} || exit\n{}", self.prelude, dest.path, reading)).text(host)?;
        Ok(Some(Checkout::parse(&printed, git.track_submodules)))
    }

    /// A whole hash is known without asking the remote.
    fn target(&self, host: &mut Host<'_>) -> Planned<Target> {
        let Git { repo, version: Name(version), refspec, .. } = &self.git;
        if version.len() == HASH_LENGTH && is_hash(version) {
            return Ok(Target::Commit(version.to_lowercase()));
        }
        if !host.is_check() {
            host.settled("the remote")?;
        }
        let listing = Query::<false>(sh!("{}\n{}", self.prelude, Target::listing(&repo.0, version))).text(host);
        let listing = listing.map_err(|stop| match stop {
            // An earlier task may bring the key that it takes.
            crate::host::Stop::Failed(error) => crate::host::Stop::Missing(error.within(repo)),
            stop => stop,
        });
        Ok(Target::parse(&listing?, version, refspec.is_some())?)
    }

    fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        let dest = absolute(host, &self.git.dest)?;
        let dest = locate(host, &dest, Follow::Yes)?;
        let found = self.read(host, &dest)?;
        let before = found.as_ref().map(|checkout| checkout.head.clone());
        if let Some(head) = before.as_ref().filter(|_| !self.git.update) {
            return Plan::returning(fields! {"before" => head, "after" => head});
        }
        let target = self.target(host)?;
        let is_moved = found.as_ref().is_some_and(|checkout| split_login(&checkout.url).0 != self.git.repo.0);
        let mut result =
            fields! {"before" => before.clone(), "after" => target.commit(), "remote_url_changed" => is_moved};
        let remedy = match &found {
            Some(checkout) => self.updating(checkout, &dest.path, &target, is_moved)?,
            None if self.git.clone => self.making(&dest.path, &target),
            None => return Plan::returning(result),
        };
        if !remedy.apply(host) {
            result.extend(fields! {"after" => before});
            return Plan::returning(result);
        }
        if host.is_check() {
            return Plan::returning(result);
        }
        let this = self.clone();
        Ok(Plan::Then(planner(move |host| {
            let mut result = result.clone();
            result.extend(fields! {"after" => this.read(host, &dest)?.map(|checkout| checkout.head)});
            Ok(Plan::Done(Outcome { result, ..Outcome::default() }))
        })))
    }

    fn making(&self, dest: &Path, target: &Target) -> Remedy {
        let (git, mut remedy) = (&self.git, Remedy::none(dest.display()));
        remedy.add(self.prelude.clone(), format!("clone {} at {}", git.repo, target.commit()));
        // A clone without its files would pass for a modified checkout.
        let undo = sh!(r#"trap '[ $? = 0 ] || rm -rf .git' EXIT"#);
        remedy.script.then(git.cloning(dest, target)).then(sh!("cd {}", dest)).then(undo);
        if git.refspec.is_some() {
            remedy.script.then(git.fetching(target));
        }
        self.switch(&mut remedy, target, true);
        remedy
    }

    fn updating(&self, checkout: &Checkout, dest: &Path, target: &Target, is_moved: bool) -> Result<Remedy> {
        let (git, mut remedy) = (&self.git, Remedy::none(dest.display()));
        if checkout.is_modified && !git.force {
            let error = Error::new(format!("{} has local modifications", dest.display()));
            return Err(error.hint("`force: true` discards them"));
        }
        let is_there = match target {
            Target::Branch { name, commit } => checkout.head == *commit && checkout.branch == *name,
            Target::Tag { commit, .. } => checkout.head == *commit,
            Target::Commit(commit) => {
                checkout.head == *commit || (!checkout.named.is_empty() && checkout.head == checkout.named)
            }
        };
        let needs_checkout = checkout.is_modified || (git.recursive && checkout.lacks_submodules);
        if is_there && !is_moved && !needs_checkout {
            return Ok(remedy);
        }
        remedy.script = sh!("{}\ncd {}", self.prelude, dest);
        if is_moved {
            remedy.add(
                sh!("_git config {} {}", format!("remote.{}.url", git.remote), git.repo),
                format!("remote {}", git.repo),
            );
        }
        if checkout.is_modified {
            remedy.note("discard local modifications");
        }
        remedy.add(git.fetching(target), format!("{} -> {}", checkout.head, target.commit()));
        self.switch(&mut remedy, target, git.force);
        Ok(remedy)
    }

    fn switch(&self, remedy: &mut Remedy, target: &Target, discards: bool) {
        if self.git.verify_commit {
            remedy.script.then(self.git.verifying(target));
        }
        remedy.script.then(self.git.checking_out(target, discards));
    }
}
