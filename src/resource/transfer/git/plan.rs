//! From a checkout and its remote to the commands that are needed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::checkout::Checkout;
use super::target::{Target, is_hash};
use super::{Task, split_login};
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, planner};
use crate::remote::Script;
use crate::resource::file::{Follow, Located, locate};
use crate::resource::system::query::Query;
use crate::resource::system::remedy::Remedy;
use crate::{fields, sh};

/// The length of a whole hash.
const HASH_LENGTH: usize = 40;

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

    fn ask_remote(&self, host: &mut Host<'_>, question: Script) -> Planned<String> {
        let mut script = self.prelude.clone();
        if !host.is_check() {
            host.settled("the remote")?;
        } else if self.git.accept_hostkey || self.git.accept_newhostkey {
            // ssh reads all of these files, and adds a new key to the first.
            script.then(sh!(
                r#"GIT_SSH_COMMAND="$GIT_SSH_COMMAND -o 'UserKnownHostsFile=/dev/null ~/.ssh/known_hosts'""#
            ));
        }
        script.then(question);
        // An earlier task may bring the key that it takes.
        Query::<false>(script).text(host).map_err(|stop| stop.within(&self.git.repo).or_missing())
    }

    /// A whole hash is known without asking the remote.
    fn target(&self, host: &mut Host<'_>) -> Planned<Target> {
        let version = &self.git.version.0;
        if version.len() == HASH_LENGTH && is_hash(version) {
            return Ok(Target::Commit(version.to_lowercase()));
        }
        Ok(Target::parse(&self.ask_remote(host, Target::listing(&self.git))?, &self.git)?)
    }

    /// Whether a mirror lacks a branch or a tag as the remote has it.
    fn is_behind(&self, host: &mut Host<'_>, dest: &Path) -> Planned<bool> {
        if !self.git.is_mirror() {
            return Ok(false);
        }
        let list = sh!("_git ls-remote --heads --tags --refs --");
        let printed = self.ask_remote(host, sh!("{} {} && echo && {} {}", list, dest, list, self.git.repo))?;
        let mut lines = printed.lines();
        let own: BTreeSet<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
        Ok(lines.any(|line| !own.contains(line)))
    }

    pub(super) fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        let dest = locate(host, &self.git.dest, Follow::Yes)?;
        let found = self.read(host, &dest)?;
        let before = found.as_ref().map(|checkout| checkout.head.clone());
        let moved = found.as_ref().map(|checkout| self.move_repository(host, &dest.path, checkout)).transpose()?;
        let mut result = moved.unwrap_or_default();
        result.extend(fields! {"before" => before.clone(), "after" => before.clone()});
        if found.is_some() && !self.git.update {
            self.pack(host, &dest.path)?;
            return Plan::returning(result);
        }
        let target = self.target(host)?;
        let is_moved = found.as_ref().is_some_and(|checkout| split_login(&checkout.url).0 != self.git.repo.0);
        result.extend(fields! {"after" => target.commit(), "remote_url_changed" => is_moved});
        let remedy = match &found {
            Some(checkout) => {
                let is_behind = self.is_behind(host, &dest.path)?;
                self.updating(checkout, &dest.path, &target, is_moved, is_behind)?
            }
            None if self.git.clone => self.making(&dest.path, &target),
            None => return Plan::returning(result),
        };
        if !remedy.apply(host) {
            result.extend(fields! {"after" => before});
            self.pack(host, &dest.path)?;
            return Plan::returning(result);
        }
        if host.is_check() {
            return Plan::returning(result);
        }
        let this = self.clone();
        Ok(Plan::Then(planner(move |host| {
            let mut result = result.clone();
            result.extend(fields! {"after" => this.read(host, &dest)?.map(|checkout| checkout.head)});
            this.pack(host, &dest.path)?;
            Plan::returning(result)
        })))
    }

    fn making(&self, dest: &Path, target: &Target) -> Remedy {
        let (git, mut remedy) = (&self.git, Remedy::none(dest.display()));
        remedy.add(self.prelude.clone(), format!("clone {} at {}", git.repo, target.commit()));
        remedy.script.then(git.cloning(dest, target)).then(sh!("cd {}", dest));
        // A clone that is not finished would pass for a modified checkout, or for one that was verified.
        // git clones only into an empty folder, so all that is there is ours.
        let made = if git.bare { sh!("./*") } else { sh!(".git") };
        remedy.script.then(sh!("trap '[ $? = 0 ] || rm -rf {}' EXIT", made));
        if git.bare {
            remedy.script.then(git.naming_remote());
        }
        if git.refspec.is_some() {
            remedy.script.then(git.fetching(target));
        }
        remedy.script.then(git.checking_out(target, true)).then(sh!("trap - EXIT")).then(git.updating_submodules(true));
        remedy
    }

    fn updating(
        &self,
        checkout: &Checkout,
        dest: &Path,
        target: &Target,
        is_moved: bool,
        is_behind: bool,
    ) -> Result<Remedy> {
        let (git, mut remedy) = (&self.git, Remedy::none(dest.display()));
        if checkout.is_modified && !git.force {
            let error = Error::new(format!("{} has local modifications", dest.display()));
            return Err(error.hint("`force: true` discards them"));
        }
        let is_there = match target {
            Target::Branch { name, commit } => checkout.head == *commit && checkout.branch == *name,
            Target::Tag { commit, .. } => checkout.head == *commit,
            Target::Commit(commit) if *commit == git.version.0 => {
                !checkout.named.is_empty() && checkout.head == checkout.named
            }
            Target::Commit(commit) => checkout.head == *commit,
        };
        let needs_checkout = checkout.is_modified || (git.recursive && checkout.lacks_submodules);
        if is_there && !is_moved && !is_behind && !needs_checkout {
            return Ok(remedy);
        }
        remedy.script = sh!("{}\ncd {}", self.prelude, dest);
        if is_moved {
            remedy.add(git.naming_remote(), format!("remote {}", git.repo));
        }
        if checkout.is_modified {
            remedy.note("discard local modifications");
        }
        let note = if is_there { "fetch".into() } else { format!("{} -> {}", checkout.head, target.commit()) };
        remedy.add(git.fetching(target), note);
        remedy.script.then(git.checking_out(target, git.force)).then(git.updating_submodules(git.force));
        Ok(remedy)
    }
}
