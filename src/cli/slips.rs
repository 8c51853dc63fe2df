//! Any word that is not a command in first place is taken for a playbook. This says what was likely meant.

use std::path::Path;

use clap::CommandFactory;

use super::CommandLine;
use crate::error::Error;
use crate::inventory::visible_entries;

fn commands() -> Vec<String> {
    CommandLine::command().get_subcommands().map(|command| command.get_name().to_owned()).collect()
}

/// A command that flags stand before.
pub fn misplaced_command() -> Option<Error> {
    let playbooks = CommandLine::command().ignore_errors(true).try_get_matches().ok()?;
    let first = playbooks.try_get_raw("playbooks").ok()??.next()?.to_str()?;
    let error = Error::new(format!("`{first}` is taken for a playbook here"));
    match commands() {
        _ if Path::new(first).is_file() => None,
        known if known.iter().any(|name| name == first) => {
            Some(error.hint(format!("a command comes before its flags: `push {first} ...`")))
        }
        known => Some(error.nearest(first, known)).filter(|error| error.hint.is_some()),
    }
}

/// Adds a hint to the error of a playbook that is not there.
pub fn about_playbook(path: &Path, error: Error) -> Error {
    if path.is_file() || error.place.is_some() {
        return error;
    }
    let beside = visible_entries(&path.with_file_name(".")).unwrap_or_default();
    let files = beside.iter().filter_map(|file| Some(path.with_file_name(file.file_name()?).display().to_string()));
    let error = error.hint("name a playbook's file, or begin with one of the commands in `push --help`");
    error.nearest(&path.to_string_lossy(), files.chain(commands()))
}
