use std::path::PathBuf;

use super::path_result;
use crate::error::{Error, Result};
use crate::host::{Diff, Host, Plan, Planned, Planner, Stop, planner};
use crate::resource::file::{Attributes, Body, Follow, Inode, Kind, Located, WriteOptions, absolute, edit, locate};
use crate::resource::{Controller, Module};
use crate::{bail, sh};

choices! {
    pub enum State { Absent = "absent", Directory = "directory", File = "file", Link = "link", Touch = "touch" }
}

parameters! {
    /// Makes or removes a folder, a link or an empty file, or sets the attributes of a path.
    pub struct File {
        ..attributes: Attributes,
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
    }
}

impl Module for File {
    const NAMES: &[&str] = &["ansible.builtin.file"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.src.is_some() != (self.state == Some(State::Link)) {
            bail!("`src` and `state: link` go together");
        }
        Ok(planner(move |host| {
            self.attributes.want(host);
            let inode = self.plan(host)?;
            let name = if matches!(self.state, Some(State::Link | State::Touch)) { "dest" } else { "path" };
            Plan::returning(path_result(name, &self.path, inode.as_ref()))
        }))
    }
}

impl File {
    fn plan(&self, host: &mut Host<'_>) -> Planned<Option<Inode>> {
        let follows = self.follow && !matches!(self.state, Some(State::Absent | State::Link));
        let target = locate(host, &self.path, follows.into())?;
        let inode = match (self.state, &target.inode) {
            (Some(State::Absent), _) => return edit::remove(host, &target).map(|()| None),
            (Some(State::Link), _) => self.link(host, &target)?,
            (Some(State::Directory), None) => edit::make_folders(host, &target, &self.attributes)?,
            (Some(State::Touch), None) => {
                let options = WriteOptions { attributes: self.attributes.clone(), validate: None };
                edit::write(host, &target, &Body::of([].into()), Some([].into()), &options)?
            }
            (Some(wanted @ (State::Directory | State::File)), Some(found))
                if found.is_folder() != (wanted == State::Directory) =>
            {
                bail!("{} is {}, not a {wanted}", target.path.display(), found.kind)
            }
            (Some(State::Touch), Some(_)) => {
                host.write(sh!("touch {}", target.path));
                host.show(Diff::new(target.path.display()).note("touched"));
                self.attributes.enforce(host, &target)?
            }
            _ => self.attributes.enforce(host, &target)?,
        };
        Ok(Some(inode))
    }

    fn link(&self, host: &mut Host<'_>, at: &Located) -> Planned<Inode> {
        let source = self.src.clone().unwrap_or_default();
        let source = if source.to_string_lossy().starts_with('~') { absolute(host, &source)? } else { source };
        let pointed_at = locate(host, &at.path.with_file_name("").join(&source), Follow::Yes)?;
        let link = match at.inode.as_ref().map(|inode| &inode.kind) {
            Some(Kind::Link(current)) if current.as_os_str() == source.as_os_str() => at.existing()?.clone(),
            _ if pointed_at.inode.is_none() && !self.force => {
                let error = Error::new(format!("`src`: {} does not exist", pointed_at.path.display()));
                return Err(Stop::Missing(error.hint("set `force: true` to make the link all the same")));
            }
            Some(Kind::Folder) => bail!("{} is a folder, and is not replaced by a link", at.path.display()),
            Some(Kind::File | Kind::Special(_)) if !self.force => {
                bail!("{} exists; `force: true` replaces it", at.path.display())
            }
            _ => edit::link(host, at, &source)?,
        };
        match self.follow {
            true if pointed_at.inode.is_none() => Ok(link),
            true => self.attributes.enforce(host, &pointed_at).map(|_| link),
            false => self.attributes.enforce(host, &Located { inode: Some(link), ..at.clone() }),
        }
    }
}
