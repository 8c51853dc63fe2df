use std::ffi::OsString;
use std::path::PathBuf;

use super::path_result;
use crate::error::{Error, Result};
use crate::host::{Plan, Planner, planner};
use crate::resource::file::{Attributes, Body, Digest, Follow, Inode, WriteOptions, edit, locate};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields};

parameters! {
    /// Where a file goes.
    pub struct Destination {
        ..options: WriteOptions,
        /// The path on the host, or a folder to put the file in.
        dest: PathBuf,
        /// Replace a file whose content differs.
        force: bool = true,
        /// Write to what a link points to, and do not replace the link.
        follow: bool = false,
    }
}

parameters! {
    /// Puts a file on the host.
    pub struct Copy {
        ..destination: Destination,
        /// A file on the controller, looked for under `files/`.
        src: Option<PathBuf>,
        /// The text of the file, in place of `src`.
        content: Option<String>,
    }
}

impl Module for Copy {
    const NAMES: &[&str] = &["ansible.builtin.copy"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let (bytes, name) = match (self.src, self.content) {
            (Some(source), None) => {
                let path = controller.scope.find_file("files", &source).map_err(|error| error.within("`src`"))?;
                (
                    std::fs::read(&path).map_err(|error| Error::unreadable(&path, error))?,
                    path.file_name().map(Into::into),
                )
            }
            (None, Some(text)) => (text.into_bytes(), None),
            _ => bail!("exactly one of `src` and `content` is needed"),
        };
        Ok(self.destination.planner(Body::of(bytes.into()), name))
    }
}

impl Destination {
    /// `name` is what the file is called if `dest` is a folder.
    pub fn planner(self, body: Body, name: Option<OsString>) -> Planner {
        planner(move |host| {
            self.options.attributes.want(host);
            if self.force && self.dest.is_absolute() {
                host.want(&Digest(self.dest.clone()));
            }
            let (mut path, named) = (self.dest.clone(), locate(host, &self.dest, Follow::Yes)?);
            if named.inode.as_ref().is_some_and(Inode::is_folder) || self.dest.to_string_lossy().ends_with('/') {
                path.push(name.as_ref().ok_or("`dest` is a folder, and `content` has no name to go by")?);
                edit::make_folders(host, &named, &Attributes { mode: None, ..self.options.attributes.clone() })?;
            }
            let target = locate(host, &path, self.follow.into())?;
            let inode = match &target.inode {
                Some(existing) if !self.force => existing.clone(),
                _ => edit::write(host, &target, &body, None, &self.options)?,
            };
            let mut result = path_result("dest", &path, Some(&inode));
            result.extend(fields! {"checksum" => Value::from(body.checksum.clone())});
            Plan::returning(result)
        })
    }
}
