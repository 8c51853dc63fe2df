use std::path::PathBuf;

use super::description::path_result;
use super::times::{self, Moment, Times};
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, Stop, planner};
use crate::resource::file::paths::observe;
use crate::resource::file::{
    Attributes, Body, Coverage, Follow, Inode, Kind, Located, Tree, WriteOptions, absolute, edit, listing, locate,
    remove, write,
};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

choices! {
    pub enum State { Absent = "absent", Directory = "directory", File = "file", Hard = "hard", Link = "link", Touch = "touch" }
}

parameters! {
    /// Makes or removes a folder, a link or an empty file, or sets the attributes of a path.
    pub struct File {
        ..attributes: Attributes,
        ..times: Times,
        /// The path on the host.
        path | dest | name: PathBuf,
        /// What is to be there. Without it, only the attributes of what exists are set.
        state: Option<State>,
        /// What a link points to.
        src: Option<PathBuf>,
        /// Make a link over a file, or to something that does not exist.
        force: bool = false,
        /// Set the attributes of what a link points to, and not of the link.
        follow: bool = true,
        /// Set the attributes of all under a folder too. Links in it are never followed.
        recurse: bool = false,
    }
}

impl Module for File {
    const NAMES: &[&str] = &["ansible.builtin.file"];

    fn prepare(mut self, _: &Controller<'_>) -> Result<Planner> {
        self.state = self.state.or(self.recurse.then_some(State::Directory));
        match self.state {
            Some(State::Hard) if self.src.is_none() => bail!("`state: hard` needs `src`"),
            Some(State::Absent) if self.path.ends_with("..") => {
                bail!("`path` ends in `..`; name the folder that is to go")
            }
            Some(State::Link | State::Hard | State::Absent) | None => {}
            Some(_) if self.src.is_some() => bail!("`src` is only for `state: link` and `state: hard`"),
            Some(_) => {}
        }
        if self.recurse && self.state != Some(State::Directory) {
            bail!("`recurse` is only for `state: directory`");
        }
        let moments = self.times.moments(self.state == Some(State::Touch))?;
        Ok(planner(move |host| {
            self.want(host);
            times::want(host, &moments);
            let inode = self.plan(host)?;
            if inode.is_some() && !matches!(moments, [Moment::Preserve, Moment::Preserve]) {
                self.set_times(host, &moments)?;
            }
            let name =
                if matches!(self.state, Some(State::Link | State::Hard | State::Touch)) { "dest" } else { "path" };
            let mut result = path_result(name, &self.path, inode.as_ref());
            result.extend(self.src.iter().flat_map(|source| fields! {"src" => source.to_string_lossy()}));
            Plan::returning(result)
        }))
    }
}

impl File {
    fn recurses(&self) -> bool {
        self.recurse && !self.attributes.is_empty()
    }

    fn want(&self, host: &mut Host<'_>) {
        self.attributes.want(host);
        if self.path.is_absolute() {
            self.attributes.marks.want(host, &self.path);
            if self.recurses() {
                host.want(&Tree(self.path.components().collect(), Coverage::Everything));
            }
        }
        if let Some(source) = self.src.as_ref().filter(|_| self.path.is_absolute()) {
            _ = observe(host, &self.path.with_file_name("").join(source), Follow::Yes);
        }
    }

    fn plan(&self, host: &mut Host<'_>) -> Planned<Option<Inode>> {
        let is_link = self.state == Some(State::Link) || (self.state.is_none() && self.src.is_some());
        let follows = self.follow && !is_link && !matches!(self.state, Some(State::Absent | State::Hard));
        let target = locate(host, &self.path, follows.into())?;
        let inode = match (self.state, &target.inode) {
            (Some(State::Absent), _) => return remove(host, &target).map(|()| None),
            (None, found) if is_link && !matches!(found, Some(Inode { kind: Kind::Link(_), .. })) => {
                bail!("`src` is only for `state: link` and `state: hard`")
            }
            _ if is_link => self.link(host, &target)?,
            (Some(State::Hard), _) => self.hard_link(host, &target)?,
            (Some(State::Directory), None) => edit::make_folders(host, &target, &self.attributes)?,
            (Some(State::Touch), None) => {
                let options = WriteOptions { attributes: self.attributes.clone(), validate: None };
                write(host, &target, &Body::of([].into()), Some([].into()), &options)?
            }
            (Some(wanted @ (State::Directory | State::File)), Some(found))
                if found.is_folder() != (wanted == State::Directory) =>
            {
                bail!("{} is {}, not a {wanted}", target.path.display(), found.kind)
            }
            _ if self.recurses() => self.attributes.enforce_throughout(host, &target)?,
            _ => self.attributes.enforce(host, &target)?,
        };
        Ok(Some(inode))
    }

    fn set_times(&self, host: &mut Host<'_>, moments: &[Moment; 2]) -> Planned<()> {
        let target = locate(host, &self.path, self.follow.into())?;
        let Some(inode) = &target.inode else { return Ok(()) };
        for (path, inode) in if self.recurse { listing::members(host, &target, None)? } else { Default::default() } {
            times::enforce(host, &path, &inode, moments)?;
        }
        let is_fresh = inode.identity.is_none()
            && self.state == Some(State::Touch)
            && matches!(moments, [Moment::Now, Moment::Now]);
        if is_fresh { Ok(()) } else { times::enforce(host, &target.path, inode, moments) }
    }

    fn link(&self, host: &mut Host<'_>, at: &Located) -> Planned<Inode> {
        let found = at.inode.as_ref().map(|inode| &inode.kind);
        let source = match (&self.src, found) {
            (Some(source), _) if source.to_string_lossy().starts_with('~') => absolute(host, source)?,
            (Some(source), _) | (None, Some(Kind::Link(source))) => source.clone(),
            (None, _) => bail!("`src` is needed to make a link"),
        };
        let pointed_at = observe(host, &at.path.with_file_name("").join(&source), Follow::Yes)?;
        let link = match found {
            Some(Kind::Link(current)) if current.as_os_str() == source.as_os_str() => at.existing()?.clone(),
            Some(Kind::Folder | Kind::File | Kind::Special(_)) if pointed_at.path == at.path => {
                bail!("`src` leads to {} itself, which the link would destroy", at.path.display())
            }
            _ if pointed_at.inode.is_none() && !self.force => {
                let error = Error::new(format!("`src`: {} does not exist", pointed_at.path.display()));
                return Err(Stop::Missing(error.hint("set `force: true` to make the link all the same")));
            }
            Some(Kind::Folder | Kind::File | Kind::Special(_)) if !self.force => {
                bail!("{} exists; `force: true` replaces it", at.path.display())
            }
            Some(Kind::Folder) if !listing::members(host, at, Some(1))?.is_empty() => {
                bail!("{} is a folder that holds files, and is not replaced by a link", at.path.display())
            }
            Some(Kind::Folder) => {
                host.write(sh!("rmdir {}", at.path));
                edit::link(host, at, &source)?
            }
            _ => edit::link(host, at, &source)?,
        };
        match self.follow {
            true if pointed_at.inode.is_none() || self.attributes.is_empty() => Ok(link),
            true => {
                let pointed_at = locate(host, &at.path, Follow::Yes)?;
                self.attributes.enforce(host, &pointed_at).map(|_| link)
            }
            false => self.attributes.enforce(host, &Located { inode: Some(link), ..at.clone() }),
        }
    }

    fn hard_link(&self, host: &mut Host<'_>, at: &Located) -> Planned<Inode> {
        let source = locate(host, self.src.as_ref().unwrap_or(&self.path), Follow::Yes)?;
        let identity = source.regular()?.identity;
        if identity.is_none() && !host.is_check() {
            return Err(Stop::Flush);
        }
        let inode = match &at.inode {
            Some(found) if found.identity == identity && identity.is_some() => found.clone(),
            Some(found) if found.is_folder() => {
                bail!("{} is a folder, and is not replaced by a link", at.path.display())
            }
            Some(_) if !self.force => bail!("{} exists; `force: true` replaces it", at.path.display()),
            _ => edit::hard_link(host, at, &source)?,
        };
        self.attributes.enforce(host, &Located { inode: Some(inode), ..at.clone() })
    }
}
