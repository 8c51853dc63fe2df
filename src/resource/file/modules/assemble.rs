use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::saving::{Destination, Saving};
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::file::listing::{self, Listing};
use crate::resource::file::{Attributes, Body, Digest, Entry, Follow, Kind, local, locate, read, want_text};
use crate::resource::{Controller, Module};
use crate::template::pattern::Pattern;

parameters! {
    /// Joins the files of a folder into one, in the order of their names.
    pub struct Assemble {
        ..saving: Saving,
        /// The folder of fragments.
        src: PathBuf,
        /// The file on the host.
        dest: PathBuf,
        /// `src` is on the host. If not, it is looked for under `files/`.
        remote_src: bool = true,
        /// Take only the files whose names this matches.
        regexp: Option<Pattern>,
        /// Leave out the files whose names start with a dot.
        ignore_hidden: bool = false,
        /// A line between the fragments. `\n` and `\t` are understood.
        delimiter: String = "",
        /// Take what a vault file on the controller holds, and not the file as it is.
        decrypt: bool = true,
    }
}

impl Module for Assemble {
    const NAMES: &[&str] = &["ansible.builtin.assemble"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        if self.remote_src {
            return Ok(planner(move |host| {
                let fragments = self.fragments_on_host(host)?;
                self.put(host, &self.join(&fragments))
            }));
        }
        let folder = controller.scope.find_file("files", &self.src).map_err(|error| error.within("`src`"))?;
        let mut fragments = Vec::new();
        for path in local::children(&folder)? {
            if path.is_file() && self.takes(&path)? {
                let whole = || std::fs::read(&path).map(Arc::from).map_err(|error| Error::unreadable(&path, error));
                fragments.push(local::body(&path, self.decrypt)?.bytes.map_or_else(whole, Ok)?);
            }
        }
        let body = self.join(&fragments);
        Ok(planner(move |host| self.put(host, &body)))
    }
}

impl Assemble {
    fn takes(&self, path: &Path) -> Result<bool> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let matches = self.regexp.as_ref().map_or(Ok(true), |pattern| pattern.is_match(&name))?;
        Ok(matches && !(self.ignore_hidden && name.starts_with('.')))
    }

    fn fragments_on_host(&self, host: &mut Host<'_>) -> Planned<Vec<Arc<[u8]>>> {
        self.saving.want(host, &self.dest);
        if self.src.is_absolute() {
            host.want(&Listing(self.src.components().collect(), Some(1)));
        }
        let [folder, dest] = [&self.src, &self.dest].map(|path| locate(host, path, Follow::Yes));
        let (folder, dest) = (folder?, dest?);
        folder.folder()?;
        host.want(&Digest(dest.path.clone()));
        let mut paths = Vec::new();
        // The result may lie among the fragments, and must not grow by itself on each run.
        for path in listing::members(host, &folder, Some(1))?.into_keys().filter(|path| *path != dest.path) {
            if self.takes(&path)? {
                host.want(&Entry(path.clone()));
                want_text(host, &path);
                paths.push(path);
            }
        }
        let mut fragments = Vec::new();
        for path in paths {
            let fragment = locate(host, &path, Follow::Yes)?;
            if fragment.inode.as_ref().is_some_and(|inode| inode.kind == Kind::File) {
                fragments.push(read(host, &fragment)?);
            }
        }
        Ok(fragments)
    }

    fn join(&self, fragments: &[Arc<[u8]>]) -> Body {
        let delimiter = self.delimiter.replace("\\n", "\n").replace("\\t", "\t");
        let mut whole = Vec::new();
        let end_line =
            |whole: &mut Vec<u8>| whole.extend(whole.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        for (index, fragment) in fragments.iter().enumerate() {
            if index > 0 {
                end_line(&mut whole);
                whole.extend(delimiter.as_bytes());
                end_line(&mut whole);
            }
            whole.extend(fragment.iter());
        }
        Body::of(whole.into())
    }

    fn put(&self, host: &mut Host<'_>, body: &Body) -> Planned<Plan> {
        let destination =
            Destination { saving: self.saving.clone(), dest: self.dest.clone(), force: true, follow: false };
        destination.put(host, body, None, &Attributes::NONE)
    }
}
