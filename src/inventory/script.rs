//! Inventories that a program prints as JSON.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use bstr::ByteSlice;

use super::{Inventory, UNGROUPED};
use crate::bail;
use crate::error::Result;
use crate::source::Source;
use crate::template::Vars;
use crate::yaml::{self, Node};

/// Some file systems mark every file executable, so a script must also look like a program.
pub fn is_script(path: &Path) -> bool {
    let is_executable = path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0);
    is_executable
        && Source::bytes_of(path)
            .is_ok_and(|bytes| bytes.starts_with(b"#!") || bytes[..bytes.len().min(16)].contains(&0))
}

fn run(path: &Path, arguments: &[&str]) -> Result<(Arc<Source>, Node)> {
    let output = Command::new(Path::new(".").join(path)).args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", path.display()))?;
    if !output.status.success() {
        bail!("{} failed with {}: {}", path.display(), output.status, output.stderr.trim().as_bstr());
    }
    let source = Source::new(path, &output.stdout.to_str_lossy());
    Ok((source.clone(), yaml::parse(&source)?))
}

/// A script passes on what others have written, such as a cloud's tags, so none of it is a template.
fn data(node: Option<&Node>) -> Result<Vars> {
    let pairs = node.map(|node| node.pairs("the variables")).transpose()?.into_iter().flatten();
    Ok(pairs
        .map(|(name, value)| (name.literal().to_string().into(), value.literal()))
        .collect::<crate::template::value::Fields>()
        .into())
}

pub fn read(inventory: &mut Inventory, path: &Path) -> Result<()> {
    let (source, tree) = run(path, &["--list"])?;
    if tree.is_null() {
        bail!("{} --list printed nothing; an empty inventory is `{{}}`", path.display());
    }
    let mut hosts = indexmap::IndexSet::new();
    for (name, group) in tree.pairs("an inventory script's output")?.filter(|(name, _)| name.as_str() != Some("_meta"))
    {
        let id = inventory.group_id(&name.text("a group's name")?);
        for host in group.get("hosts").unwrap_or(group).items("").unwrap_or_default() {
            inventory.add_hosts(&host.text("a host's name")?, id, &Vars::default(), &source)?;
            hosts.insert(host.text("a host's name")?);
        }
        for child in group.get("children").map_or(&[][..], Node::one_or_many) {
            let child = inventory.group_id(&child.text("a group's name")?);
            inventory.add_child(id, child)?;
        }
        inventory.add_group_vars(id, data(group.get("vars"))?);
    }
    for host in hosts {
        let vars = match tree.get("_meta").and_then(|meta| meta.get("hostvars")) {
            Some(all) => data(all.get(&host))?,
            None => data(Some(&run(path, &["--host", &host])?.1))?,
        };
        inventory.add_hosts(&host, UNGROUPED, &vars, &source)?;
    }
    Ok(())
}
