//! Stacks up the variables of a host and a task in Ansible's order of precedence.

use std::sync::{Arc, OnceLock};

use rpds::HashTrieMapSync;

use super::fleet::Fleet;
use crate::error::Result;
use crate::inventory::VarFiles;
use crate::playbook::{Keywords, Play};
use crate::template::{Layer, Scope, Surroundings, Value, Var, Vars};

/// What `set_fact` and `register` have given a host. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Learned(HashTrieMapSync<Arc<str>, Var>);

impl Learned {
    pub fn set(&mut self, name: Arc<str>, var: Var) {
        self.0.insert_mut(name, var);
    }

    pub fn extend(&mut self, vars: &Vars) {
        vars.0.iter().for_each(|(name, var)| self.set(name.clone(), var.clone()));
    }
}

impl Layer for Learned {
    fn get(&self, name: &str) -> Option<Var> {
        self.0.get(name).cloned()
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.0.keys().cloned().collect()
    }
}

/// A play as it runs on some hosts.
#[derive(Clone)]
pub struct Stage {
    pub fleet: Arc<Fleet>,
    pub play: Arc<Play>,
    pub var_files: Arc<VarFiles>,
    pub hosts: Arc<[Arc<str>]>,
    pub groups: OnceLock<Value>,
}

/// A host with its inventory variables.
#[derive(Clone)]
pub struct Standing {
    pub name: Arc<str>,
    layers: Arc<[Arc<Vars>]>,
}

impl Stage {
    pub fn new(fleet: Arc<Fleet>, play: Arc<Play>, var_files: Arc<VarFiles>) -> Stage {
        Stage { fleet, play, var_files, hosts: Arc::default(), groups: OnceLock::new() }
    }

    /// A name that the inventory lacks is a host with no variables.
    pub fn standing(&self, name: &str) -> Result<Standing> {
        let inventory = self.fleet.inventory();
        Ok(match inventory.host_id(name) {
            Some(id) => Standing {
                name: inventory.host_name(id).clone(),
                layers: inventory.layers(id, &self.var_files)?.into(),
            },
            None => Standing { name: name.into(), layers: Arc::default() },
        })
    }

    /// What a play's own keywords see, before there is a host.
    pub fn play_scope(self: &Arc<Self>) -> Scope {
        self.stack(None, &self.play.keywords, false)
    }

    pub fn scope(self: &Arc<Self>, host: &Standing, learned: &Learned, keywords: &Keywords, preview: bool) -> Scope {
        self.stack(Some((host, learned)), keywords, preview)
    }

    fn stack(self: &Arc<Self>, host: Option<(&Standing, &Learned)>, keywords: &Keywords, preview: bool) -> Scope {
        let written = host.iter().flat_map(|(host, _)| host.layers.iter()).chain(&self.play.vars).chain(&keywords.vars);
        let mut layers: Vec<_> = written.map(|vars| vars.clone() as Arc<dyn Layer>).collect();
        layers.extend(host.map(|(_, learned)| Arc::new(learned.clone()) as Arc<dyn Layer>));
        layers.push(self.fleet.options.extra_vars.clone());
        layers.push(Arc::new(Magic { stage: self.clone(), host: host.map(|(host, _)| host.name.clone()) }));
        Scope::new(layers, Surroundings { search: keywords.search.clone(), preview })
    }
}

/// The variables that push itself defines.
struct Magic {
    stage: Arc<Stage>,
    host: Option<Arc<str>>,
}

impl Layer for Magic {
    fn get(&self, name: &str) -> Option<Var> {
        let fleet = &self.stage.fleet;
        Some(Var::Value(match name {
            "inventory_hostname" => self.host.as_ref()?.into(),
            "playbook_dir" => self.stage.play.folder.to_string_lossy().into(),
            "ansible_check_mode" => fleet.options.check.into(),
            "group_names" => {
                let inventory = fleet.inventory();
                let groups = inventory.groups_of(inventory.host_id(self.host.as_ref()?)?);
                let names: std::collections::BTreeSet<_> =
                    groups.into_iter().map(|id| inventory.group_name(id)).collect();
                names.into_iter().collect()
            }
            "groups" => {
                let inventory = fleet.inventory();
                let members =
                    |id| inventory.members(id).into_iter().map(|host| inventory.host_name(host)).collect::<Value>();
                let list =
                    || Value::from_pairs(inventory.groups.keys().enumerate().map(|(id, name)| (name, members(id))));
                self.stage.groups.get_or_init(list).clone()
            }
            _ => return None,
        }))
    }

    fn names(&self) -> Vec<Arc<str>> {
        ["inventory_hostname", "playbook_dir", "ansible_check_mode", "group_names", "groups"].map(Into::into).into()
    }
}
