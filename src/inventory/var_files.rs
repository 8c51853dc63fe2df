//! The `group_vars` and `host_vars` folders. A file is read when a host first needs it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::template::Vars;

const ENDINGS: [&str; 3] = [".yml", ".yaml", ".json"];

#[derive(Default)]
pub struct VarFiles {
    groups: ByName,
    hosts: ByName,
}

/// The file or folder of each group or host, and its variables once they are read.
#[derive(Default)]
struct ByName(HashMap<String, (PathBuf, Loaded)>);

type Loaded = OnceLock<Result<Arc<Vars>>>;

impl VarFiles {
    pub fn beside(folder: &Path) -> Result<VarFiles> {
        Ok(VarFiles {
            groups: ByName::list(&folder.join("group_vars"))?,
            hosts: ByName::list(&folder.join("host_vars"))?,
        })
    }

    pub(super) fn of_group(&self, name: &str) -> Result<Option<Arc<Vars>>> {
        self.groups.get(name)
    }

    pub(super) fn of_host(&self, name: &str) -> Result<Option<Arc<Vars>>> {
        self.hosts.get(name)
    }
}

impl ByName {
    fn list(folder: &Path) -> Result<ByName> {
        let entries = if folder.is_dir() { visible_entries(folder)? } else { Vec::new() };
        let named = entries
            .into_iter()
            .filter_map(|path| Some((path.file_name()?.to_str()?.to_owned(), (path, OnceLock::new()))));
        Ok(ByName(named.collect()))
    }

    fn get(&self, name: &str) -> Result<Option<Arc<Vars>>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let found = [""].iter().chain(&ENDINGS).find_map(|ending| self.0.get(&format!("{name}{ending}")));
        found.map(|(path, vars)| vars.get_or_init(|| load_vars(path).map(Arc::new)).clone()).transpose()
    }
}

/// The variables of a file, or of every variables file under a folder, in the order of their names.
pub fn load_vars(path: &Path) -> Result<Vars> {
    if !path.is_dir() {
        return Vars::written(&crate::yaml::load(path)?, "a variables file");
    }
    let mut vars = Vars::default();
    for entry in visible_entries(path)? {
        if entry.extension().is_none() || ENDINGS.iter().any(|ending| entry.to_string_lossy().ends_with(ending)) {
            vars.0.extend(load_vars(&entry)?.0);
        }
    }
    Ok(vars)
}

/// A folder's entries by name, without hidden files and editors' backups.
pub fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = std::fs::read_dir(folder).and_then(|entries| entries.collect::<std::io::Result<Vec<_>>>());
    let mut entries = listing.map_err(|error| Error::unreadable(folder, error))?;
    entries
        .retain(|entry| entry.file_name().to_str().is_some_and(|name| !name.starts_with('.') && !name.ends_with('~')));
    entries.sort_by_key(std::fs::DirEntry::file_name);
    Ok(entries.iter().map(std::fs::DirEntry::path).collect())
}
