//! `script` and `raw`.

use std::path::{Path, PathBuf};

use super::command::{Invocation, split_words};
use crate::error::{Error, Result};
use crate::host::Planner;
use crate::remote::Script;
use crate::resource::{Controller, Module};
use crate::sh;

parameters! {
    /// Runs a script from the controller on the host. Check mode reports it as unknown, unless `creates` or `removes`
    /// decides.
    pub struct LocalScript {
        /// The script's path on the controller, and its arguments, which a shell reads. Usually written after the
        /// module's name.
        cmd: String,
        /// The folder to run in.
        chdir: Option<PathBuf>,
        /// A path or glob. If it exists, the script does not run.
        creates: Option<PathBuf>,
        /// A path or glob. Unless it exists, the script does not run.
        removes: Option<PathBuf>,
        /// The interpreter, with any arguments of its own.
        executable: Option<String>,
        /// A vault file stands for what it holds.
        decrypt: bool = true,
    }
}

parameters! {
    /// Runs a command line in the user's shell. Check mode reports it as unknown.
    pub struct Raw {
        /// The command line. Usually written after the module's name.
        cmd: String,
        /// The shell.
        executable: Option<String>,
    }
}

const PLAIN: Invocation = Invocation {
    chdir: None,
    creates: None,
    removes: None,
    stdin: None,
    stdin_add_newline: false,
    strip_empty_ends: false,
};

impl Module for LocalScript {
    const NAMES: &[&str] = &["ansible.builtin.script"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let (name, arguments) =
            first_word(&self.cmd).ok_or("`cmd` names no script, or has a quote that is never closed")?;
        let path = controller.scope.find_file("files", Path::new(&name))?;
        let mut text = std::fs::read(&path).map_err(|error| Error::unreadable(&path, error))?;
        if self.decrypt && crate::vault::is_sealed(&text) {
            text = crate::vault::open_secret_file(text).map_err(|error| error.within(path.display()))?;
        }
        let interpreter = split_words(self.executable.as_deref().unwrap_or_default());
        // The home folder comes first, since a hardened host runs nothing from /tmp.
        let launch = sh!(
            r#"_folder=$(mktemp -d "$HOME/.push.XXXXXXXX" 2>/dev/null || mktemp -d) || exit
            trap 'rm -rf "$_folder"' EXIT; trap 'exit 1' HUP INT TERM; _script="$_folder"/{}
            {} >"$_script" && chmod 700 "$_script" && /bin/sh -c {} sh {} "$_script""#,
            Path::new(path.file_name().unwrap_or_default()),
            Script::printing(&text),
            format!(r#""$@"{arguments}"#),
            Script::words(interpreter.ok_or("`executable` has a quote that is never closed")?)
        );
        let invocation = Invocation { chdir: self.chdir, creates: self.creates, removes: self.removes, ..PLAIN };
        invocation.launching(launch, self.cmd.into(), controller)
    }
}

/// Without its quotes, and then the rest as it is written.
fn first_word(line: &str) -> Option<(String, &str)> {
    let mut ends = line.match_indices(char::is_whitespace).map(|(end, _)| end).chain([line.len()]);
    ends.find_map(|end| Some((split_words(&line[..end])?.pop()?, &line[end..])))
}

impl Module for Raw {
    const NAMES: &[&str] = &["ansible.builtin.raw"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        // The shell of a user whom one becomes may be nologin.
        let own = sh!(r#""$(case ${SHELL-} in *sh) echo "$SHELL" ;; *) echo /bin/sh ;; esac)""#);
        let shell = self.executable.map_or(own, |shell| sh!("{}", shell));
        PLAIN.planner(sh!("{} -c {}", shell, self.cmd), self.cmd.into(), controller)
    }
}
