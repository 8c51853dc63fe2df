//! What the modules that write a file have in common: the backup, and the ways to the file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::description::path_result;
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Stop};
use crate::resource::file::{
    Attributes, Body, Digest, Follow, Inode, Kind, Located, WriteOptions, locate, make_folders, read, want_text, write,
};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{fields, sh};

parameters! {
    /// How a file is saved.
    pub struct Saving {
        ..options: WriteOptions,
        /// Keep a dated copy beside a file whose content changes, and return its name as `backup_file`.
        backup: bool = false,
    }
}

parameters! {
    /// Where a whole file goes.
    pub struct Destination {
        ..saving: Saving,
        /// The path on the host, or a folder to put the file in.
        dest: PathBuf,
        /// Replace a file whose content differs.
        force: bool = true,
        /// Write to what a link points to, and do not replace the link.
        follow: bool = false,
    }
}

/// What an edit does when its file is not there.
#[derive(Clone, Copy)]
pub enum IfMissing {
    Create,
    Fail,
    Leave,
}

impl IfMissing {
    pub fn new(is_removal: bool, create: bool) -> IfMissing {
        match (is_removal, create) {
            (true, _) => IfMissing::Leave,
            (_, true) => IfMissing::Create,
            _ => IfMissing::Fail,
        }
    }
}

impl Saving {
    pub fn want(&self, host: &mut Host<'_>, path: &Path) {
        self.options.attributes.want(host);
        if path.is_absolute() {
            self.options.attributes.marks.want(host, path);
        }
    }

    pub fn back_up(&self, host: &mut Host<'_>, file: &Located) -> Option<PathBuf> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        if !self.backup || host.is_check() {
            return None;
        }
        let number = format!("{}{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let mut name = file.path.clone().into_os_string();
        name.push(format!(".{number}.{}~", jiff::ZonedDateTime::now().strftime("%Y-%m-%d@%H:%M:%S")));
        let name = PathBuf::from(name);
        // Until it has the mode of the original, no one else may read it.
        host.write(sh!("umask 077; cp -a {} {}", file.path, name));
        Some(name)
    }

    /// Writes a file, and returns the inode and `backup_file`.
    pub fn save(
        &self,
        host: &mut Host<'_>,
        file: &Located,
        new: &Body,
        old: Option<Arc<[u8]>>,
    ) -> Planned<(Inode, Fields)> {
        let mut backup = None;
        if self.backup && file.inode.as_ref().is_some_and(|inode| inode.kind == Kind::File) {
            let before =
                old.clone().map_or_else(|| host.get(&Digest(file.path.clone())), |old| Ok(Some(Body::of(old))))?;
            if before.as_ref() != Some(new) {
                backup = self.back_up(host, file);
            }
        }
        let result = backup.map(|name| fields! {"backup_file" => name.to_string_lossy()});
        Ok((write(host, file, new, old, &self.options)?, result.unwrap_or_default()))
    }

    /// Changes a file by a function from its bytes to the new bytes and the return values.
    pub fn edit(
        &self,
        host: &mut Host<'_>,
        (path, follow): (&Path, Follow),
        if_missing: IfMissing,
        change: impl Fn(&[u8]) -> Result<(Vec<u8>, Fields)>,
    ) -> Planned<Plan> {
        self.want(host, path);
        want_text(host, path);
        let source = locate(host, path, Follow::Yes)?;
        let old = match (&source.inode, if_missing) {
            (Some(_), _) => read(host, &source)?,
            (None, IfMissing::Leave) => return Plan::returning(fields! {"msg" => "file not present"}),
            (None, IfMissing::Create) => {
                let parent = source.parent(host)?;
                make_folders(host, &parent, &Attributes::NONE).map(|_| [].into())?
            }
            (None, IfMissing::Fail) => {
                return Err(Stop::Missing(Error::new(format!("{} does not exist", source.path.display()))));
            }
        };
        let (new, mut result) = change(&old)?;
        let target =
            if follow == Follow::Yes || new == *old { source.clone() } else { locate(host, path, Follow::No)? };
        let based_on = (target.path == source.path).then_some(old);
        let (inode, backup) = self.save(host, &target, &Body::of(new.into()), based_on)?;
        result.extend(fields! {"backup" => backup.get("backup_file").cloned().unwrap_or(Value::from(""))});
        result.extend(backup.into_iter().chain(path_result("path", path, Some(&inode))));
        Plan::returning(result)
    }
}

impl Destination {
    /// These settings, with `mode: preserve` standing for the mode of a source.
    pub fn preserving(mut self, source_mode: u32) -> Destination {
        self.saving.options.attributes = self.saving.options.attributes.preserving(source_mode);
        self
    }

    pub fn want(&self, host: &mut Host<'_>, source: Option<&Path>) {
        self.saving.want(host, &self.dest);
        if self.force && self.dest.is_absolute() {
            host.want(&Digest(self.dest.clone()));
            if let Some(inside) =
                source.and_then(Path::file_name).filter(|_| self.names_folder()).map(|name| self.dest.join(name))
            {
                host.want(&crate::resource::file::Entry(inside.clone()));
                host.want(&Digest(inside));
            }
        }
    }

    fn names_folder(&self) -> bool {
        self.dest.to_string_lossy().ends_with('/')
    }

    /// `source` gives the file its name if `dest` is a folder, and `folders` are the attributes of any that are made.
    pub fn put(&self, host: &mut Host<'_>, body: &Body, source: Option<&Path>, folders: &Attributes) -> Planned<Plan> {
        self.want(host, source);
        let mut path = self.dest.clone();
        let named = crate::resource::file::paths::observe(host, &self.dest, Follow::Yes)?;
        if named.inode.as_ref().is_some_and(Inode::is_folder) || self.names_folder() {
            path.push(
                source.and_then(Path::file_name).ok_or("`dest` is a folder, and `content` has no name to go by")?,
            );
            let folder = locate(host, &self.dest, Follow::Yes)?;
            make_folders(host, &folder, folders)?;
        }
        let target = locate(host, &path, self.follow.into())?;
        let (inode, mut result) = match &target.inode {
            Some(existing) if !self.force => (existing.clone(), Fields::new()),
            _ => self.saving.save(host, &target, body, None)?,
        };
        result.extend(path_result("dest", &path, Some(&inode)));
        result.extend(fields! {
            "checksum" => Value::from(body.checksum.clone()),
            "md5sum" => Value::from(body.bytes.as_ref().map(|bytes| format!("{:x}", md5::compute(bytes)))),
            "src" => Value::from(source.map(|source| source.to_string_lossy().into_owned())),
        });
        Plan::returning(result)
    }

    /// The attributes of a folder that is made on the way.
    pub fn folders(&self, mode: Option<crate::resource::file::Mode>) -> Attributes {
        Attributes { mode, ..self.saving.options.attributes.clone() }
    }
}
