use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::description::path_result;
use super::saving::Destination;
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::file::bundle::{self, Item, Member, Members, Policy};
use crate::resource::file::{
    Attributes, Body, Digest, Entry, Follow, Inode, Kind, Located, Mode, WriteOptions, listing, local, locate,
    make_folders,
};
use crate::resource::{Controller, Module};
use crate::template::value::{is_list, is_mapping};
use crate::template::{Value, json};
use crate::{bail, fields};

/// Deeper than this, links on the controller are taken to lead in a circle.
const MAX_DEPTH: usize = 200;

parameters! {
    /// Puts a file or a folder on the host.
    pub struct Copy {
        ..destination: Destination,
        /// A file or folder, looked for under `files/`. With a final `/`, what a folder holds is copied without it.
        src: Option<PathBuf>,
        /// The text of the file, in place of `src`. A list or a mapping is written as JSON.
        content: Option<Value>,
        /// `src` is on the host.
        remote_src: bool = false,
        /// The mode of the folders that are made.
        directory_mode: Option<Mode>,
        /// Copy what the links in a source folder point to. By default that is so, except with `remote_src`.
        local_follow: Option<bool>,
        /// Copy what a vault file holds, and not the file as it is.
        decrypt: bool = true,
        /// The SHA-1 that the content must have.
        checksum: Option<String>,
    }
}

impl Module for Copy {
    const NAMES: &[&str] = &["ansible.builtin.copy"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let source = match (self.src.clone(), &self.content) {
            (Some(source), None) if self.remote_src => return Ok(planner(move |host| self.within_host(host, &source))),
            (Some(source), None) => {
                controller.scope.find_file("files", &source).map_err(|error| error.within("`src`"))?
            }
            (None, Some(content)) => {
                let text = if is_list(content) || is_mapping(content) {
                    json::dumps(content, &json::Style::default()).into_bytes()
                } else {
                    content.as_bytes().map_or_else(|| content.to_string().into_bytes(), <[u8]>::to_vec)
                };
                let body = Body::of(text.into());
                return Ok(planner(move |host| self.put_file(host, &self.destination, &body, None)));
            }
            _ => bail!("exactly one of `src` and `content` is needed"),
        };
        let found = source.metadata().map_err(|error| Error::unreadable(&source, error))?;
        if found.is_dir() {
            let mut members = Members::new();
            self.gather(&source, &self.top_name(), &mut members)?;
            return Ok(planner(move |host| self.put_folder(host, &members)));
        }
        let (body, destination) =
            (local::body(&source, self.decrypt)?, self.destination.clone().preserving(found.mode()));
        Ok(planner(move |host| self.put_file(host, &destination, &body, Some(&source))))
    }
}

impl Copy {
    fn put_file(
        &self,
        host: &mut Host<'_>,
        destination: &Destination,
        body: &Body,
        source: Option<&Path>,
    ) -> Planned<Plan> {
        if let Some((wanted, found)) = self.checksum.as_ref().zip(body.checksum.as_ref())
            && !wanted.eq_ignore_ascii_case(found)
        {
            bail!("`checksum` is {wanted}, but the content has {found}");
        }
        destination.put(host, body, source, &destination.folders(self.directory_mode.clone()))
    }

    /// The folder under `dest` that takes what the source holds. It is empty if that is `dest` itself.
    fn top_name(&self) -> PathBuf {
        let source =
            self.src.as_ref().filter(|source| !["/", "/."].iter().any(|end| source.to_string_lossy().ends_with(end)));
        source.and_then(|source| source.file_name()).unwrap_or_default().into()
    }

    fn gather(&self, path: &Path, name: &Path, members: &mut Members) -> Result<()> {
        let unreadable = |error| Error::unreadable(path, error);
        let follows = self.local_follow.unwrap_or(true) || members.is_empty() && name == self.top_name();
        let followed = path.metadata().ok().filter(|_| follows);
        let found = followed.map_or_else(|| path.symlink_metadata(), Ok).map_err(unreadable)?;
        let item = match () {
            () if found.is_symlink() => Item::Link(path.read_link().map_err(unreadable)?),
            () if found.is_dir() => Item::Folder,
            () => Item::File(local::body(path, self.decrypt)?),
        };
        if name.iter().count() > MAX_DEPTH {
            bail!("`src` is more than {MAX_DEPTH} folders deep at {}", path.display());
        }
        if !name.as_os_str().is_empty() {
            members.insert(name.into(), Member { item, mode: found.mode(), modified: None, owners: None });
        }
        for child in if found.is_dir() { local::children(path)? } else { Vec::new() } {
            let name = name.join(child.file_name().unwrap_or_default());
            // A link back to a folder on the way here stays a link.
            let leads_back =
                |real: PathBuf| path.ancestors().any(|above| above.canonicalize().is_ok_and(|above| above == real));
            match child.read_link().ok().filter(|_| child.canonicalize().is_ok_and(leads_back)) {
                Some(target) => {
                    _ = members
                        .insert(name, Member { item: Item::Link(target), mode: 0o777, modified: None, owners: None })
                }
                None => self.gather(&child, &name, members)?,
            }
        }
        Ok(())
    }

    fn put_folder(&self, host: &mut Host<'_>, members: &Members) -> Planned<Plan> {
        let dest = &self.destination.dest;
        self.destination.saving.want(host, dest);
        let mut top = locate(host, dest, Follow::Yes).inspect_err(|_| bundle::want(host, dest, members))?;
        top.inode = Some(make_folders(host, &top, &self.destination.folders(self.directory_mode.clone()))?);
        bundle::unfold(host, &top, members, self)?;
        let mut result = path_result("dest", dest, top.inode.as_ref());
        result.extend(fields! {"src" => self.src.clone().unwrap_or_default().to_string_lossy()});
        Plan::returning(result)
    }

    fn within_host(&self, host: &mut Host<'_>, path: &Path) -> Planned<Plan> {
        self.destination.want(host, Some(path));
        if path.is_absolute() {
            host.want(&Digest(path.into()));
        }
        let [source, dest] = [path, &self.destination.dest].map(|path| locate(host, path, Follow::Yes));
        let source = source?;
        if source.existing()?.is_folder() {
            let mut members = Members::new();
            self.gather_on_host(host, &source, &self.top_name(), &mut members)?;
            members.remove(Path::new(""));
            // A copy inside its own source must not grow by itself on each run.
            if let Ok(inside) = dest?.path.join(self.top_name()).strip_prefix(&source.path)
                && !inside.as_os_str().is_empty()
            {
                let copy = self.top_name().join(inside);
                members.retain(|name, _| !name.starts_with(&copy));
            }
            return self.put_folder(host, &members);
        }
        let destination = self.destination.clone().preserving(source.existing()?.permissions.mode());
        let body = Body::on_host(host, &source)?;
        self.put_file(host, &destination, &body, Some(path))
    }

    fn gather_on_host(&self, host: &mut Host<'_>, folder: &Located, name: &Path, members: &mut Members) -> Planned<()> {
        let member =
            |item, inode: &Inode| Member { item, mode: inode.permissions.mode(), modified: None, owners: None };
        members.insert(name.into(), member(Item::Folder, folder.existing()?));
        let found = listing::members(host, folder, None)?;
        for path in found.keys() {
            host.want(&Entry(path.clone()));
            host.want(&Digest(path.clone()));
        }
        for path in found.keys() {
            let name = name.join(path.strip_prefix(&folder.path).unwrap_or(path));
            let source = locate(host, path, self.local_follow.unwrap_or(false).into())?;
            let item = match &source.existing()?.kind {
                Kind::Folder if source.path == *path => Item::Folder,
                Kind::Folder if path.starts_with(&source.path) || name.iter().count() > MAX_DEPTH => {
                    bail!("the link {} leads in a circle", path.display())
                }
                Kind::Folder => self.gather_on_host(host, &source, &name, members).map(|()| Item::Folder)?,
                Kind::Link(target) => Item::Link(target.clone()),
                _ => Item::File(Body::on_host(host, &source)?),
            };
            members.insert(name, member(item, source.existing()?));
        }
        Ok(())
    }
}

impl Policy for Copy {
    fn options(&self, _: &mut Host<'_>, member: &Member, exists: bool) -> Planned<WriteOptions> {
        let options = &self.destination.saving.options;
        let mut attributes = options.attributes.preserving(member.mode);
        if self.remote_src && attributes.mode.is_none() && !exists {
            attributes.mode = Some(Mode::Exact(member.mode & 0o777));
        }
        if matches!(member.item, Item::Folder) {
            let keeps_mode = options.attributes.mode.as_ref().map_or(self.remote_src, |mode| *mode == Mode::Preserve);
            let mode =
                self.directory_mode.clone().filter(|_| !exists).or(attributes.mode.filter(|_| keeps_mode && !exists));
            attributes = Attributes { mode, ..attributes }.preserving(member.mode);
        }
        Ok(WriteOptions { attributes, validate: options.validate.clone() })
    }

    fn spares(&self, _: &Member, _: &Inode) -> bool {
        !self.destination.force
    }

    fn before_replacing(&self, host: &mut Host<'_>, file: &Located) {
        self.destination.saving.back_up(host, file);
    }
}
