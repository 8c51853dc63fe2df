//! The git commands that change a repository. They run with `_git` defined.

use std::path::Path;

use super::Git;
use super::target::Target;
use crate::remote::Script;
use crate::resource::system::values::tool_path;
use crate::sh;

impl Git {
    /// Whether the repository is to have all of the remote's branches and tags.
    pub(super) fn is_mirror(&self) -> bool {
        self.bare && self.depth.is_none() && !self.single_branch
    }

    fn depth(&self) -> Script {
        Script::words(self.depth.map(|depth| sh!("--depth {}", depth)))
    }

    pub(super) fn cloning(&self, dest: &Path, target: &Target) -> Script {
        let mut options = vec![if self.bare { sh!("--bare") } else { sh!("--no-checkout --origin {}", self.remote) }];
        // A commit that is named by its hash may lie anywhere in the history.
        if let Target::Branch { name, .. } | Target::Tag { name, .. } = target {
            options.push(sh!("--branch {} {}", name, self.depth()));
            options.extend(self.single_branch.then(|| sh!("--single-branch")));
        }
        options.extend(self.reference.iter().map(|path| sh!("--reference {}", tool_path(path))));
        options.extend(self.separate_git_dir.iter().map(|path| sh!("--separate-git-dir {}", tool_path(path))));
        sh!("_git clone -q {} -- {} {}", Script::words(options), self.repo, dest)
    }

    pub(super) fn naming_remote(&self) -> Script {
        sh!("_git config {} {}", format!("remote.{}.url", self.remote), self.repo)
    }

    /// Where the remote's branches are kept.
    fn branches(&self) -> String {
        if self.bare { "refs/heads".into() } else { format!("refs/remotes/{}", self.remote) }
    }

    /// What was fetched for the target. The remote may have moved on since it was asked.
    fn fetched(&self, target: &Target) -> String {
        match target {
            Target::Branch { name, .. } => format!("{}/{name}", self.branches()),
            Target::Tag { name, .. } => format!("refs/tags/{name}"),
            Target::Commit(commit) => commit.clone(),
        }
    }

    pub(super) fn fetching(&self, target: &Target) -> Script {
        let fetch = |option: Script, wanted: &[String]| {
            sh!("_git fetch -q {} {} {} {}", option, self.remote, Script::words(wanted), Script::words(&self.refspec))
        };
        let all = [format!("+refs/heads/*:{}/*", self.branches()), "+refs/tags/*:refs/tags/*".into()];
        let one = |source: String| fetch(self.depth(), &[format!("+{source}:{}", self.fetched(target))]);
        match target {
            Target::Commit(commit) => sh!(
                r#"{}
                _git cat-file -e {} 2>/dev/null || [ "$(_git rev-parse --is-shallow-repository)" != true ] || {}"#,
                fetch(Script::default(), &all),
                commit,
                fetch(sh!("--unshallow"), &all)
            ),
            _ if self.is_mirror() => fetch(Script::default(), &all),
            Target::Branch { name, .. } => one(format!("refs/heads/{name}")),
            Target::Tag { name, .. } => one(format!("refs/tags/{name}")),
        }
    }

    fn verifying(&self, target: &Target) -> Script {
        let name = self.fetched(target);
        let commit = sh!("_git verify-commit --raw {} 2>&1", name);
        let verify = match target {
            Target::Tag { .. } => sh!(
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

    /// Nothing is checked out before its signature has been accepted.
    pub(super) fn checking_out(&self, target: &Target, discards: bool) -> Script {
        let (force, fetched) = (Script::words(discards.then_some("--force")), self.fetched(target));
        let switch = match target {
            Target::Branch { .. } if self.bare => sh!("_git symbolic-ref HEAD {}", fetched),
            _ if self.bare => sh!("_git update-ref --no-deref HEAD {}", format!("{fetched}^{{commit}}")),
            Target::Branch { name, .. } => sh!("_git checkout -q {} -B {} {} --", force, name, fetched),
            _ => sh!("_git checkout -q {} --detach {} --", force, fetched),
        };
        self.verify_commit.then(|| self.verifying(target)).into_iter().chain([switch]).collect()
    }

    pub(super) fn updating_submodules(&self, discards: bool) -> Script {
        if self.bare || !self.recursive {
            return Script::default();
        }
        let options = [self.track_submodules.then_some("--remote"), discards.then_some("--force")];
        sh!(
            "[ ! -e .gitmodules ] || { _git submodule -q sync; _git submodule -q update --init --recursive {}; }",
            Script::words(options.into_iter().flatten())
        )
    }
}
