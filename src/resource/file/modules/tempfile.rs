use std::path::PathBuf;

use bstr::ByteSlice;

use crate::error::Result;
use crate::host::{Outcome, Plan, Planner, Stop, planner};
use crate::resource::file::{Follow, locate};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

choices! {
    pub enum State { File = "file", Directory = "directory" }
}

parameters! {
    /// Makes a private file or folder with a name of its own, and returns that as `path`.
    pub struct TempFile {
        /// What to make.
        state: State = "file",
        /// The folder to make it in. By default that is the host's `$TMPDIR`, or `/tmp`.
        path: Option<PathBuf>,
        /// The start of the name.
        prefix: String = "ansible.",
        /// The end of the name.
        suffix: String = "",
    }
}

impl Module for TempFile {
    const NAMES: &[&str] = &["ansible.builtin.tempfile"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.prefix.contains('/') || self.suffix.contains('/') {
            bail!("`prefix` and `suffix` cannot hold a slash; the folder goes in `path`");
        }
        Ok(planner(move |host| {
            if host.is_check() {
                return Err(Stop::Unknown("a temporary file gets its name when it is made".into()));
            }
            let folder = self.path.as_ref().map(|path| locate(host, path, Follow::Yes)).transpose()?;
            let folder = folder.map_or(sh!(r#""${TMPDIR:-/tmp}""#), |folder| sh!("{}", folder.path));
            // BusyBox's mktemp has no suffix, so it only picks the name. Neither way of making it takes over a file.
            let make = match self.state {
                State::File => sh!(r#"set -C; : >"$_name""#),
                State::Directory => sh!(r#"mkdir -m 700 "$_name""#),
            };
            let script = sh!(
                r#"set -e; umask 077; _name=$(mktemp -u {}/{}XXXXXXXX){}; {}; printf %s "$_name""#,
                folder,
                self.prefix,
                self.suffix,
                make
            );
            let (state, mode) = (self.state.to_string(), if self.state == State::File { "0600" } else { "0700" });
            Ok(Plan::Run(
                script,
                Box::new(move |output| {
                    let result = fields! {"path" => output.stdout.to_str_lossy(), "state" => state, "mode" => mode};
                    Outcome {
                        result,
                        changed: output.status == 0,
                        failure: output.success().err(),
                        ..Outcome::default()
                    }
                    .into()
                }),
            ))
        }))
    }
}
