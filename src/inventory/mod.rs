//! Hosts, groups and their variables.

mod ini;
mod patterns;
pub mod ranges;
mod script;
mod var_files;
mod yaml;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};

use crate::bail;
use crate::error::{Error, Result};
use crate::source::Source;
use crate::template::{Layer, Value, Vars};
pub use var_files::{VarFiles, load_vars, visible_entries};

/// Indexes the inventory's hosts.
pub type HostId = usize;
type GroupId = usize;

const ALL: GroupId = 0;
const UNGROUPED: GroupId = 1;
const LOCAL_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

#[derive(Clone, Default)]
pub struct Host {
    pub vars: Arc<Vars>,
    /// The groups that list this host themselves.
    groups: IndexSet<GroupId>,
    /// The file that first named it; none for the `localhost` that is always there.
    pub source: Option<Arc<Source>>,
}

#[derive(Clone, Default)]
pub struct Group {
    pub vars: Arc<Vars>,
    pub hosts: IndexSet<HostId>,
    pub children: IndexSet<GroupId>,
    parents: IndexSet<GroupId>,
    /// The longest way up to `all`. Deeper groups have the later word on a variable.
    depth: usize,
}

#[derive(Clone)]
pub struct Inventory {
    pub hosts: IndexMap<Arc<str>, Host>,
    pub groups: IndexMap<Arc<str>, Group>,
    var_files: Vec<Arc<VarFiles>>,
    pub sources: Vec<String>,
    /// Counts the changes that the run has made.
    pub revision: u64,
    groups_variable: OnceLock<Value>,
}

/// What `add_host` and `group_by` do.
#[derive(Clone)]
pub struct Joining {
    /// None for the task's own host.
    pub host: Option<String>,
    pub groups: Vec<String>,
    pub parents: Vec<String>,
    pub vars: Vars,
}

impl Inventory {
    /// Reads each source: a file, a folder, or a list of hosts with a comma in it.
    pub fn load(sources: &[String]) -> Result<Inventory> {
        let groups = ["all", "ungrouped"].map(|name| (name.into(), Group::default())).into();
        let mut inventory = Inventory {
            hosts: IndexMap::new(),
            groups,
            var_files: Vec::new(),
            sources: sources.into(),
            revision: 0,
            groups_variable: OnceLock::new(),
        };
        for source in sources {
            let path = Path::new(source);
            if source.contains(',') && !path.exists() {
                let list = Source::new("-i", source);
                for name in source.split(',').map(str::trim).filter(|name| !name.is_empty()) {
                    inventory.add_hosts(name, UNGROUPED, &Vars::default(), &list)?;
                }
                continue;
            }
            if !path.exists() {
                let error = Error::new(format!("there is no inventory {source}"));
                return Err(error.hint(format!("name a file or a folder; a single host needs a comma: `-i {source},`")));
            }
            inventory.read(path)?;
            let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
            inventory.var_files.push(Arc::new(VarFiles::beside(folder)?));
        }
        inventory.finish();
        Ok(inventory)
    }

    fn read(&mut self, path: &Path) -> Result<()> {
        if path.is_dir() {
            let skipped = ["orig", "bak", "cfg", "retry", "pyc", "pyo", "swp", "rpm", "md", "txt", "rst"];
            let is_inventory = |path: &&std::path::PathBuf| {
                !["group_vars", "host_vars", "vars_plugins"].iter().any(|name| path.ends_with(name))
                    && !path.extension().is_some_and(|ending| skipped.iter().any(|skipped| ending == *skipped))
            };
            return var_files::visible_entries(path)?.iter().filter(is_inventory).try_for_each(|path| self.read(path));
        }
        if script::is_script(path) {
            return script::read(self, path);
        }
        let source = Source::read(path).map_err(|error| Error::unreadable(path, error))?;
        self.read_text(&source)
    }

    /// Adds the hosts of an INI or YAML text.
    pub fn read_text(&mut self, source: &Arc<Source>) -> Result<()> {
        match source.path.extension().and_then(|ending| ending.to_str()) {
            Some("yml" | "yaml" | "json") => yaml::read(self, &crate::yaml::parse(source)?),
            Some("toml") => {
                let error = Error::new(format!("{}: push reads no TOML inventories", source.path.display()));
                Err(error.hint("convert it with `ansible-inventory --list --yaml`"))
            }
            // No INI file starts like that, so a fault in it is one of YAML.
            None if yaml::starts_like_groups(source) => yaml::read(self, &crate::yaml::parse(source)?),
            None if let Some(tree) = crate::yaml::parse(source).ok().filter(yaml::looks_like_groups) => {
                yaml::read(self, &tree)
            }
            _ => ini::read(self, source),
        }
    }

    /// Returns whether anything was new.
    pub fn join(&mut self, own_name: &str, joining: &Joining) -> Result<bool> {
        let name = joining.host.as_deref().unwrap_or(own_name);
        let extent = |inventory: &Inventory| {
            inventory.host_id(name).map(|id| (inventory.groups_of(id), inventory.hosts[id].vars.0.len()))
        };
        let (before, source) = (extent(self), Source::new("add_host", ""));
        let groups: Vec<_> = joining.groups.iter().map(|group| self.group_id(group)).collect();
        for &group in groups.iter().chain(&[UNGROUPED]) {
            self.add_hosts(name, group, &joining.vars, &source)?;
        }
        for parent in joining.parents.iter().map(|parent| self.group_id(parent)).collect::<Vec<_>>() {
            groups.iter().try_for_each(|&group| self.add_child(parent, group))?;
        }
        self.finish();
        Ok(extent(self) != before)
    }

    pub fn replace_with(&mut self, fresh: Inventory) {
        *self = Inventory { revision: self.revision + 1, ..fresh };
    }

    /// The value of `groups`.
    pub fn as_groups_variable(&self) -> Value {
        let members = |id| self.members(id).into_iter().map(|host| self.host_name(host)).collect::<Value>();
        self.groups_variable
            .get_or_init(|| Value::from_pairs(self.groups.keys().enumerate().map(|(id, name)| (name, members(id)))))
            .clone()
    }

    fn group_id(&mut self, name: &str) -> GroupId {
        self.groups.get_index_of(name).unwrap_or_else(|| self.groups.insert_full(name.into(), Group::default()).0)
    }

    /// Adds the hosts of a name such as `web[01:20]:2222`.
    fn add_hosts(&mut self, written: &str, group: GroupId, vars: &Vars, source: &Arc<Source>) -> Result<()> {
        let (pattern, port) = ranges::split_port(written);
        for name in ranges::expand(pattern)? {
            if name.starts_with('-') || name.contains(char::is_control) {
                bail!("`{name}` cannot be a host's name");
            }
            if name.split_once(':').is_some_and(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit())) {
                bail!("`{name}` needs a port from 0 to 65535 after its colon");
            }
            let entry = self.hosts.entry(name.into());
            let id = entry.index();
            let host = entry.or_default();
            host.source.get_or_insert_with(|| source.clone());
            host.groups.insert(group);
            let own = Arc::make_mut(&mut host.vars);
            port.iter().for_each(|&port| own.set("ansible_port", port));
            own.0.extend(vars.0.clone());
            self.groups[group].hosts.insert(id);
        }
        Ok(())
    }

    fn add_child(&mut self, parent: GroupId, child: GroupId) -> Result<()> {
        if child == ALL || self.reach([parent], |group| &group.parents).contains(&child) {
            bail!("the group `{}` would contain itself", self.group_name(child));
        }
        self.groups[parent].children.insert(child);
        self.groups[child].parents.insert(parent);
        Ok(())
    }

    fn add_group_vars(&mut self, group: GroupId, vars: Vars) {
        Arc::make_mut(&mut self.groups[group].vars).0.extend(vars.0);
    }

    /// Puts loose groups under `all` and loose hosts in `ungrouped`, and makes sure of `localhost`.
    fn finish(&mut self) {
        (self.revision, self.groups_variable) = (self.revision + 1, OnceLock::new());
        for id in UNGROUPED..self.groups.len() {
            if self.groups[id].parents.is_empty() {
                self.groups[id].parents.insert(ALL);
                self.groups[ALL].children.insert(id);
            }
        }
        let mut deeper = vec![ALL];
        while let Some(id) = deeper.pop() {
            let depth = self.groups[id].depth + 1;
            for child in self.groups[id].children.clone() {
                if self.groups[child].depth < depth {
                    self.groups[child].depth = depth;
                    deeper.push(child);
                }
            }
        }
        self.groups[UNGROUPED].hosts.clear();
        for (id, host) in self.hosts.values_mut().enumerate().filter(|(_, host)| host.source.is_some()) {
            host.groups.retain(|&group| group > UNGROUPED);
            if host.groups.is_empty() {
                host.groups.insert(UNGROUPED);
                self.groups[UNGROUPED].hosts.insert(id);
            }
        }
        if self.host_id("localhost").is_none() {
            let vars = Arc::new(crate::fields! {"ansible_connection" => "local"}.into());
            self.hosts.insert("localhost".into(), Host { vars, ..Host::default() });
        }
    }

    /// `from` and every group that following `next` leads to, nearest first.
    fn reach(
        &self,
        from: impl IntoIterator<Item = GroupId>,
        next: fn(&Group) -> &IndexSet<GroupId>,
    ) -> IndexSet<GroupId> {
        let mut reached: IndexSet<_> = from.into_iter().collect();
        let mut visited = 0;
        while let Some(&id) = reached.get_index(visited) {
            reached.extend(next(&self.groups[id]));
            visited += 1;
        }
        reached
    }

    pub fn host_name(&self, host: HostId) -> &Arc<str> {
        self.hosts.get_index(host).expect("ids come from this inventory").0
    }

    pub fn group_name(&self, group: usize) -> &Arc<str> {
        self.groups.get_index(group).expect("ids come from this inventory").0
    }

    /// The host of this name. The loopback's names stand for one another.
    pub fn host_id(&self, name: &str) -> Option<HostId> {
        let local = || LOCAL_NAMES.iter().find_map(|name| self.hosts.get_index_of(*name));
        self.hosts.get_index_of(name).or_else(|| LOCAL_NAMES.contains(&name).then(local)?)
    }

    /// The hosts of a group and of all groups under it.
    pub fn members(&self, group: usize) -> IndexSet<HostId> {
        let groups = self.reach([group], |group| &group.children);
        groups.iter().flat_map(|&id| &self.groups[id].hosts).copied().collect()
    }

    /// Every group that a host is in except `all`, in the order in which their variables apply.
    pub fn groups_of(&self, host: HostId) -> Vec<usize> {
        let reached = self.reach(self.hosts[host].groups.iter().copied(), |group| &group.parents);
        let mut groups: Vec<_> = reached.into_iter().filter(|&id| id != ALL).collect();
        let priority = |group: &Group| match group.vars.get("ansible_group_priority") {
            Some(crate::template::Var::Written(node)) => node.literal().to_string().parse().unwrap_or(1),
            _ => 1i64,
        };
        groups
            .sort_by_cached_key(|&id| (self.groups[id].depth, priority(&self.groups[id]), self.group_name(id).clone()));
        groups
    }

    /// A host's variables, lowest precedence first. `playbook` has the files beside the playbook.
    pub fn layers(&self, host: HostId, playbook: &VarFiles) -> Result<Vec<Arc<Vars>>> {
        let groups = self.groups_of(host);
        let places = || self.var_files.iter().map(Arc::as_ref).chain([playbook]);
        let mut layers: Vec<_> = [ALL].iter().chain(&groups).map(|&id| self.groups[id].vars.clone()).collect();
        for level in [&[ALL][..], &groups] {
            for files in places() {
                for &group in level {
                    layers.extend(files.of_group(self.group_name(group))?);
                }
            }
        }
        layers.push(self.hosts[host].vars.clone());
        for files in places() {
            layers.extend(files.of_host(self.host_name(host))?);
        }
        layers.retain(|vars| !vars.0.is_empty());
        Ok(layers)
    }
}
