//! `push inventory`

use std::path::PathBuf;

use indexmap::IndexSet;

use super::project::{Project, ProjectFlags};
use crate::error::{Error, Result};
use crate::inventory::{HostId, Inventory, VarFiles};
use crate::report::{print_text, print_warning};
use crate::template::value::Fields;
use crate::template::{Value, Var, json, yaml_writer};
use crate::{bail, fields};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("view").required(true))]
pub struct InventoryFlags {
    /// All groups, hosts and variables, as JSON
    #[arg(long, group = "view")]
    list: bool,
    /// The tree of groups and hosts under this group
    #[arg(long, group = "view", value_name = "GROUP", num_args = 0..=1, default_missing_value = "all")]
    graph: Option<String>,
    /// One host's variables, as JSON
    #[arg(long, group = "view")]
    host: Option<String>,
    /// YAML in place of JSON
    #[arg(short, long)]
    yaml: bool,
    /// Also read the group_vars and host_vars in this folder
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
}

struct View {
    inventory: Inventory,
    files: VarFiles,
    shown: IndexSet<HostId>,
}

pub fn run(flags: &InventoryFlags) -> Result<()> {
    let Project { inventory, limit, .. } = flags.project.load()?;
    if let Some(folder) = flags.playbook_dir.as_ref().filter(|folder| !folder.is_dir()) {
        bail!("--playbook-dir: there is no folder {}", folder.display());
    }
    let files = flags.playbook_dir.as_deref().map(VarFiles::beside).transpose()?.unwrap_or_default();
    let selection = inventory.select(limit.as_deref().unwrap_or("all"))?;
    selection.unmatched.iter().for_each(print_warning);
    let view = View { shown: selection.hosts, inventory, files };
    let (groups, hosts) = (&view.inventory.groups, &view.inventory.hosts);
    let data = match (&flags.graph, &flags.host) {
        (Some(group), _) => {
            let id = groups
                .get_index_of(group.as_str())
                .ok_or_else(|| Error::new(format!("there is no group `{group}`")).nearest(group, groups.keys()))?;
            print_text(&view.graph(id, 0));
            return Ok(());
        }
        (_, Some(host)) => view.variables(
            view.inventory
                .host_id(host)
                .ok_or_else(|| Error::new(format!("there is no host `{host}`")).nearest(host, hosts.keys()))?,
        )?,
        _ => view.list()?,
    };
    let style = json::Style { indent: Some("    ".into()), sort_keys: true, ensure_ascii: false, separators: None };
    print_text(&if flags.yaml {
        yaml_writer::dump(&data, &yaml_writer::Style::READABLE)
    } else {
        json::dumps(&data, &style) + "\n"
    });
    Ok(())
}

impl View {
    /// As they are written: templates are not rendered, and encrypted values stay so.
    fn variables(&self, host: HostId) -> Result<Value> {
        let layers = self.inventory.layers(host, &self.files)?;
        let written = layers.iter().flat_map(|vars| &vars.0).filter_map(|(name, var)| match var {
            Var::Written(node) => Some((name, node.literal())),
            Var::Value(value) => Some((name, value.clone())),
            Var::Blocked(_) => None,
        });
        Ok(Value::from_pairs(written))
    }

    fn hosts_in(&self, group: usize) -> impl Iterator<Item = &std::sync::Arc<str>> {
        let own =
            self.inventory.groups[group].hosts.iter().filter(move |host| group != 0 && self.shown.contains(*host));
        own.map(|&host| self.inventory.host_name(host))
    }

    fn list(&self) -> Result<Value> {
        let variables = self.shown.iter().map(|&host| Ok((self.inventory.host_name(host), self.variables(host)?)));
        let variables = variables.collect::<Result<Vec<_>>>()?.into_iter().filter(|(_, variables)| variables.is_true());
        let mut list: Fields = fields! {"_meta" => Value::from_pairs([("hostvars", Value::from_pairs(variables))])};
        for (id, (name, group)) in self.inventory.groups.iter().enumerate() {
            let children: Value = group.children.iter().map(|&child| self.inventory.group_name(child)).collect();
            let mut entry = fields! {"hosts" => Value::from_iter(self.hosts_in(id)), "children" => children};
            entry.retain(|_, names| names.is_true());
            list.extend((!entry.is_empty()).then(|| (name.clone(), Value::from_pairs(entry))));
        }
        Ok(Value::from_pairs(list))
    }

    fn graph(&self, group: usize, depth: usize) -> String {
        let margin = |depth: usize| if depth == 0 { String::new() } else { "  |".repeat(depth) + "--" };
        let mut text = format!("{}@{}:\n", margin(depth), self.inventory.group_name(group));
        text.extend(self.inventory.groups[group].children.iter().map(|&child| self.graph(child, depth + 1)));
        text.extend(self.hosts_in(group).map(|host| format!("{}{host}\n", margin(depth + 1))));
        text
    }
}
