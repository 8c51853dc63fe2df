//! Inventories in YAML form.

use std::sync::Arc;

use super::{GroupId, Inventory};
use crate::error::Result;
use crate::source::Source;
use crate::template::Vars;
use crate::yaml::{Data, Node};

/// Whether a file with no ending is YAML: almost any INI file also parses, but as something else.
pub fn looks_like_groups(tree: &Node) -> bool {
    matches!(tree.data(), Data::Map(groups) if groups.values().all(|(_, group)| group.pairs("").is_ok()))
}

pub fn starts_like_groups(source: &Arc<Source>) -> bool {
    let first = source.lines().map(|(_, line)| line).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.and_then(|line| line.strip_suffix(':')).is_some_and(|name| !name.contains([':', ' ', ';']))
}

pub fn read(inventory: &mut Inventory, tree: &Node) -> Result<()> {
    if let Some(plugin) = tree.get("plugin").filter(|plugin| plugin.as_str().is_some()) {
        let error = plugin.error("inventory plugins are written in Python, so push cannot run them");
        return Err(error.hint("save the hosts with `ansible-inventory --list --yaml`, or use an inventory script"));
    }
    tree.pairs("an inventory")?.try_for_each(|(name, body)| group(inventory, name, body).map(drop))
}

/// The entries of `hosts` or `children`, which may also be one bare name.
fn named_entries(node: &Node, what: &str) -> Result<Vec<(Node, Node)>> {
    match node.as_str() {
        Some(_) => Ok(vec![(node.clone(), Node::scalar((), node.place()))]),
        None => Ok(node
            .pairs(what)
            .map_err(|error| error.hint("write each as `name:` on a line of its own"))?
            .cloned()
            .collect()),
    }
}

fn group(inventory: &mut Inventory, name: &Node, body: &Node) -> Result<GroupId> {
    let id = inventory.group_id(&name.text("a group's name")?);
    for (key, value) in body.pairs("a group")? {
        match key.text("a key")?.as_str() {
            "vars" => inventory.add_group_vars(id, Vars::written(value, "`vars`")?),
            "hosts" => {
                for (host, vars) in named_entries(value, "`hosts`")? {
                    let vars = Vars::written(&vars, "a host's variables")?;
                    let added = inventory.add_hosts(&host.text("a host's name")?, id, &vars, &host.place().source);
                    added.map_err(|error| error.at(host.place()))?;
                }
            }
            "children" => {
                for (name, body) in named_entries(value, "`children`")? {
                    let child = group(inventory, &name, &body)?;
                    inventory.add_child(id, child).map_err(|error| error.at(name.place()))?;
                }
            }
            other => {
                let error = key.error(format!("a group has `hosts`, `vars` and `children`, but no `{other}`"));
                return Err(error.nearest(other, ["hosts", "vars", "children"]));
            }
        }
    }
    Ok(id)
}
