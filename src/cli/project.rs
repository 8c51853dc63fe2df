//! The flags that say what the project is: its inventory, extra variables and vault passwords.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::passwords::VaultFlags;
use super::slips;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::inventory::{Inventory, load_vars};
use crate::playbook::{self, Play, key_values};
use crate::source::{Secrecy, Source, expand_path};
use crate::template::Vars;
use crate::timing::Stopwatch;
use crate::yaml::{self, Node};

#[derive(clap::Args)]
#[command(next_help_heading = "Hosts and variables")]
pub struct ProjectFlags {
    /// A file, folder, script, or hosts with commas [default: inventory/]
    #[arg(short, long, alias = "inventory-file", value_name = "SOURCE")]
    inventory: Vec<String>,
    /// Only the hosts that match this pattern, or that @FILE lists
    #[arg(short, long, value_name = "PATTERN")]
    limit: Option<String>,
    /// Variables that win over all others: NAME=VALUE, YAML, or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,
    #[command(flatten)]
    vault: VaultFlags,
}

pub struct Project {
    pub inventory: Inventory,
    pub limit: Option<String>,
    pub extra_vars: Vars,
}

impl ProjectFlags {
    pub fn load(&self) -> Result<Project> {
        let _stopwatch = Stopwatch::phase("reading the inventory");
        crate::vault::unlock(self.vault.passwords()?);
        let mut extra_vars = Vars::default();
        for given in &self.extra_vars {
            extra_vars.0.extend(read_extra_vars(given.trim())?.0);
        }
        Ok(Project {
            inventory: Inventory::load(&self.sources())?,
            limit: self.limit.as_deref().map(read_limit).transpose()?,
            extra_vars,
        })
    }

    fn sources(&self) -> Vec<String> {
        let configured =
            Config::current().paths(config::INVENTORY, ',').iter().map(|path| path.to_string_lossy().into()).collect();
        let usual =
            ["inventory", "/etc/ansible/hosts"].into_iter().find(|path| Path::new(path).exists()).map(str::to_owned);
        [self.inventory.clone(), configured, Vec::from_iter(usual)]
            .into_iter()
            .find(|sources| !sources.is_empty())
            .unwrap_or_default()
    }
}

pub fn load_plays(playbooks: &[PathBuf], extra_vars: &Arc<Vars>) -> Result<Vec<Arc<Play>>> {
    let load = |path: &PathBuf| playbook::load(path, extra_vars).map_err(|error| slips::about_playbook(path, error));
    Ok(playbooks.iter().map(load).collect::<Result<Vec<_>>>()?.concat())
}

fn read_extra_vars(given: &str) -> Result<Vars> {
    // What is typed here may be a password, so errors do not quote it.
    let source = Arc::new(Source { path: "--extra-vars".into(), text: given.into(), secrecy: Secrecy::Unquoted });
    match given.strip_prefix('@') {
        Some(path) => load_vars(&expand_path(path)),
        None if given.starts_with(['{', '[']) => Vars::written(&yaml::parse(&source)?, "--extra-vars"),
        None => Vars::written(&key_values(&Node::written(given, &source.line(1)))?, "--extra-vars"),
    }
}

/// Puts the lines of each `@FILE` in its place.
fn read_limit(limit: &str) -> Result<String> {
    let expand = |term: &str| match term.trim().strip_prefix('@').map(Path::new) {
        Some(path) => {
            let source = Source::read(path).map_err(|error| Error::unreadable(path, error))?;
            Ok(source.lines().map(|(_, line)| format!("{line},")).collect())
        }
        None => Ok(term.to_owned()),
    };
    Ok(limit.split(',').map(expand).collect::<Result<Vec<_>>>()?.join(","))
}
