//! The variables that push itself defines.

use std::path::PathBuf;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object};

use super::variables::Viewpoint;
use crate::config::{self, Config};
use crate::error::{Blocker, Error};
use crate::fields;
use crate::playbook::{Keyword, Role};
use crate::template::{Layer, Value, Var, Vars, outcome_in_template};

/// Roles compare this, so it is the release whose language push follows.
const ANSIBLE_VERSION: (u32, u32, u32) = (2, 19, 0);

const OF_HOSTS: &str = "inventory_hostname inventory_hostname_short inventory_file inventory_dir group_names groups playbook_dir \
    ansible_check_mode ansible_diff_mode ansible_verbosity ansible_forks ansible_version ansible_run_tags ansible_skip_tags \
    ansible_limit ansible_config_file ansible_inventory_sources";

const OF_PLAYS: &str = "ansible_play_name ansible_play_hosts_all ansible_play_hosts ansible_play_batch play_hosts role_name role_path \
    ansible_role_name role_names ansible_role_names ansible_play_role_names ansible_parent_role_names ansible_parent_role_paths \
    ansible_dependent_role_names ansible_search_path";

pub struct Magic {
    pub view: Viewpoint,
    pub roles: Vec<Arc<Role>>,
    pub search: Arc<[PathBuf]>,
    /// False inside `hostvars`.
    pub in_play: bool,
}

/// What a project may set for itself, and otherwise has these values. They are the lowest layer.
pub fn defaults() -> Vars {
    let managed = Config::current().text(config::MANAGED).unwrap_or("Ansible managed".into());
    fields! {"ansible_managed" => managed}.into()
}

impl Magic {
    fn of_host(&self, name: &str) -> Option<Value> {
        let (fleet, host) = (&self.view.stage.fleet, self.view.host.as_ref().map(|host| &host.name));
        let options = &fleet.options;
        let file = || {
            let inventory = fleet.inventory();
            std::path::absolute(&inventory.hosts[inventory.host_id(host?)?].source.as_ref()?.path).ok()
        };
        Some(match name {
            "inventory_hostname" => host?.into(),
            "inventory_hostname_short" if host?.parse::<std::net::IpAddr>().is_ok() => host?.into(),
            "inventory_hostname_short" => host?.split('.').next().into(),
            "inventory_file" => file()?.to_string_lossy().into(),
            "inventory_dir" => file()?.parent()?.to_string_lossy().into(),
            "group_names" => {
                let inventory = fleet.inventory();
                let groups =
                    inventory.groups_of(inventory.host_id(host?)?).into_iter().map(|id| inventory.group_name(id));
                groups.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
            }
            "groups" => fleet.inventory().as_groups_variable(),
            "playbook_dir" => self.view.stage.play.folder.to_string_lossy().into(),
            "ansible_check_mode" => options.check.into(),
            "ansible_diff_mode" => options.diff.into(),
            "ansible_verbosity" => options.verbosity.into(),
            "ansible_forks" => options.forks.into(),
            "ansible_run_tags" if options.tags.only.is_empty() => vec!["all"].into(),
            "ansible_run_tags" => options.tags.only.clone().into(),
            "ansible_skip_tags" => options.tags.skip.clone().into(),
            "ansible_limit" => options.limit.as_ref()?.into(),
            "ansible_config_file" => Config::current().path.as_ref().map(|path| path.to_string_lossy()).into(),
            "ansible_inventory_sources" => fleet.inventory().sources.clone().into(),
            "ansible_version" => {
                let (major, minor, revision) = ANSIBLE_VERSION;
                let full = format!("{major}.{minor}.{revision}");
                Value::from_pairs(
                    fields! {"string" => &full, "full" => full, "major" => major, "minor" => minor, "revision" => revision},
                )
            }
            _ => return None,
        })
    }

    fn of_play(&self, name: &str) -> Option<Value> {
        let stage = &self.view.stage;
        let parents = || {
            self.roles.split_last().filter(|(_, parents)| !parents.is_empty()).map(|(_, parents)| parents.iter().rev())
        };
        let role_names = |of_dependencies: bool| {
            let roles = stage.play.gathered.roles.iter().filter(|role| role.is_dependency == of_dependencies);
            roles.map(|role| &role.name).collect::<Value>()
        };
        Some(match name {
            "hostvars" => Value::from_object(HostVars(self.view.clone())),
            "ansible_play_name" => stage.play.keywords.get(Keyword::Name).unwrap_or(&stage.play.hosts).literal(),
            "ansible_play_hosts_all" => stage.all_hosts.iter().collect(),
            "ansible_play_hosts" => stage.fleet.still_running(&stage.all_hosts).iter().collect(),
            "ansible_play_batch" | "play_hosts" => stage.fleet.still_running(&stage.hosts).iter().collect(),
            "role_name" => self.roles.last()?.path.file_name()?.to_string_lossy().into(),
            "ansible_role_name" => self.roles.last()?.name.as_str().into(),
            "role_path" => self.roles.last()?.path.to_string_lossy().into(),
            "ansible_role_names" => stage.play.gathered.roles.iter().map(|role| &role.name).collect(),
            "role_names" | "ansible_play_role_names" => role_names(false),
            "ansible_dependent_role_names" => role_names(true),
            "ansible_parent_role_names" => parents()?.map(|role| &role.name).collect(),
            "ansible_parent_role_paths" => parents()?.map(|role| role.path.to_string_lossy()).collect(),
            "ansible_search_path" => self.search.iter().map(|path| path.to_string_lossy()).collect(),
            _ => return None,
        })
    }
}

impl Layer for Magic {
    fn get(&self, name: &str) -> Option<Var> {
        let view = &self.view;
        // Another host may yet fail in a task that this one has left behind.
        if matches!(name, "ansible_play_hosts" | "ansible_play_batch" | "play_hosts")
            && (self.in_play && view.host.is_some() && view.stage.hosts.len() > 1)
            && !(view.in_step || view.preview)
        {
            return Some(Var::Blocked(Blocker::OtherHosts));
        }
        let sees_play = self.in_play || name == "hostvars";
        self.of_host(name).or_else(|| sees_play.then(|| self.of_play(name))?).map(Var::Value)
    }

    fn names(&self) -> Vec<Arc<str>> {
        let names = OF_HOSTS.split_whitespace().chain(OF_PLAYS.split_whitespace().filter(|_| self.in_play));
        names.map(Into::into).collect()
    }
}

struct HostVars(Viewpoint);

impl std::fmt::Debug for HostVars {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("hostvars")
    }
}

impl Object for HostVars {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (view, name) = (&self.0, key.as_str()?);
        view.stage.fleet.inventory().host_id(name)?;
        Some(match &view.host {
            Some(own) if *own.name == *name => view.host_scope(true).as_value(),
            Some(_) if !view.in_step && !view.preview && view.stage.pace.has(name) => {
                outcome_in_template(Err(Error::blocked(Blocker::OtherHosts)))
            }
            _ => outcome_in_template(view.of_host(name).map(|other| other.host_scope(false).as_value())),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let inventory = self.0.stage.fleet.inventory();
        Enumerator::Values(
            inventory.hosts.iter().filter(|(_, host)| host.source.is_some()).map(|(name, _)| name.into()).collect(),
        )
    }
}
