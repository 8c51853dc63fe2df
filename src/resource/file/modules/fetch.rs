use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::error::Result;
use crate::host::{Diff, Host, Plan, Planned, Planner, planner};
use crate::remote::{Operation, Transfer};
use crate::resource::file::{Body, Digest, Follow, local, locate};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields, sh};

parameters! {
    /// Copies a file from the host to the controller.
    pub struct Fetch {
        /// The file on the host.
        src: PathBuf,
        /// The folder under which it is kept as `HOST/PATH`. A relative one starts at the playbook.
        dest: PathBuf,
        /// Keep it as `dest` itself, or under its own name if `dest` ends in `/`.
        flat: bool = false,
        /// Fail if there is no such file.
        fail_on_missing: bool = true,
        /// Fail if what arrives is not what was hashed, as when the file is still being written.
        validate_checksum: bool = true,
    }
}

impl Module for Fetch {
    const NAMES: &[&str] = &["ansible.builtin.fetch"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let variable = |name| {
            controller.scope.variable(name).map(|value| value.map(|value| value.to_string()).unwrap_or_default())
        };
        let mut copy = match (self.dest.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => Path::new(&variable("playbook_dir")?).join(&self.dest),
        };
        // The name comes from the task alone, never from where the host says that the path leads.
        if !self.flat {
            let under = PathBuf::from(format!("{}/{}", variable("inventory_hostname")?, self.src.display()));
            if under.components().any(|part| part == Component::ParentDir) {
                bail!("`src` has `..` in it, which would lead out of `dest`");
            }
            copy.extend(under.components().filter(|part| matches!(part, Component::Normal(_))));
        } else if self.dest.to_string_lossy().ends_with('/') {
            copy.push(self.src.file_name().ok_or("`src` names no file")?);
        }
        if copy.is_dir() {
            bail!("`dest`: {} is a folder; end `dest` with a slash to fetch into it", copy.display());
        }
        Ok(planner(move |host| self.plan(host, &copy)))
    }
}

impl Fetch {
    fn plan(&self, host: &mut Host<'_>, copy: &Path) -> Planned<Plan> {
        if self.src.is_absolute() {
            host.want(&Digest(self.src.clone()));
        }
        let source = locate(host, &self.src, Follow::Yes)?;
        let mut result = fields! {"file" => self.src.to_string_lossy()};
        if !self.fail_on_missing && source.regular().is_err() {
            result.extend(fields! {"msg" => "the host has no such file"});
            return Plan::returning(result);
        }
        let checksum = Body::on_host(host, &source)?.checksum;
        if !copy.exists() || local::body(copy, false)?.checksum != checksum {
            let (path, expected) = (copy.to_owned(), checksum.clone().filter(|_| self.validate_checksum));
            let is_private = source.existing()?.permissions.mode() & 0o004 == 0;
            let keep = move |stream: &mut dyn Read| keep(stream, &path, expected.as_deref(), is_private);
            host.queue(Operation::Transfer(Transfer::Down(sh!("cat {}", source.path), Arc::new(keep))));
            // Later tasks may read the copy, so it cannot wait in the queue.
            if !host.is_check() {
                host.reach_unknown();
            }
            host.show(Diff::new(source.path.display()).note(format!("fetched to {}", copy.display())));
        }
        let checksum = Value::from(checksum);
        result.extend(
            fields! {"dest" => copy.to_string_lossy(), "checksum" => checksum.clone(), "remote_checksum" => checksum},
        );
        Plan::returning(result)
    }
}

/// Replaces the copy in one step. What not everyone may read on the host, only its fetcher may read here.
fn keep(stream: &mut dyn Read, path: &Path, expected: Option<&str>, is_private: bool) -> io::Result<()> {
    let mut write = || {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let usual = std::fs::Permissions::from_mode(if is_private { 0o600 } else { 0o666 });
        let permissions = path.metadata().map_or(usual, |old| old.permissions());
        let mut new = tempfile::Builder::new().prefix(".push.").permissions(permissions).tempfile_in(folder)?;
        let checksum = local::copy_and_hash(stream, &mut new)?;
        if expected.is_some_and(|expected| expected != checksum) {
            return Err(io::Error::other("the file changed on the host while it was being fetched"));
        }
        new.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}
