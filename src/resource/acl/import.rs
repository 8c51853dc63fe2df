//! The ACLs of a path and of all under it, as `acl` tasks.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::names::NamesIn;
use crate::error::Result;
use crate::fields;
use crate::host::{Host, Planned};
use crate::resource::file::permissions::Permissions;
use crate::resource::file::{Coverage, Follow, Inode, Tree, locate};
use crate::resource::import::{Imported, literal};
use crate::template::Value;
use crate::template::value::Fields;

fn has_acl(permissions: &Permissions) -> bool {
    permissions.access.len() > 3 || !permissions.default.is_empty()
}

fn path_text(path: &Path) -> Result<Value> {
    Ok(literal(path.to_str().ok_or_else(|| format!("the name of {} is not UTF-8", path.display()))?))
}

fn entries(host: &mut Host<'_>, path: &Path, permissions: &Permissions) -> Planned<Value> {
    let names = host.get(&NamesIn(path.into()))?;
    let lines = [names.lines("", &permissions.access), names.lines("default:", &permissions.default)].concat();
    Ok(lines.iter().map(|line| literal(&line.replace(r"\040", " ").replace(r"\\", r"\"))).collect())
}

fn folder(path: Value, inode: &Inode) -> Fields {
    let [owner, group] = inode.names().map(|name| literal(&name));
    fields! {"path" => path, "state" => "directory", "owner" => owner, "group" => group, "mode" => inode.octal_mode()}
}

pub fn import(host: &mut Host<'_>, path: &Path) -> Planned<Imported> {
    let top = locate(host, path, Follow::Yes)?;
    let (inode, mut imported) = (top.existing()?, Imported::default());
    let (mut alike, mut has_files) = (IndexMap::<Permissions, Vec<PathBuf>>::new(), false);
    let mut folders = IndexMap::<_, Vec<PathBuf>>::new();
    if inode.is_folder() {
        let census = host.get(&Tree(top.path.clone(), Coverage::Acls))?;
        let mut members: Vec<_> = census.members().map(|(name, class)| (name, &census.classes[class])).collect();
        members.sort_by_key(|(name, _)| *name);
        for (name, member) in members.into_iter().filter(|(_, member)| has_acl(&member.permissions)) {
            let permissions = Permissions { special: 0, ..member.permissions.clone() };
            alike.entry(permissions).or_default().push(top.path.join(name));
            match member.is_folder() {
                true => folders
                    .entry((member.permissions.mode(), member.uid, member.gid))
                    .or_default()
                    .push(top.path.join(name)),
                false => has_files = true,
            }
        }
        imported.task(&format!("Folder {}", top.path.display()), "file", folder(path_text(&top.path)?, inode));
    }
    let listed = |paths: &[PathBuf]| paths.iter().map(|path| path_text(path)).collect::<Result<Value>>();
    for paths in folders.into_values() {
        let first = locate(host, &paths[0], Follow::No)?;
        let name = format!("Folders like {}", paths[0].display());
        imported.task(&name, "file", folder("{{ item }}".into(), first.existing()?));
        imported.repeat_for(listed(&paths)?);
    }
    alike.values().for_each(|paths| host.want(&NamesIn(paths[0].clone())));
    for (permissions, paths) in [(inode.permissions.clone(), vec![top.path.clone()])].into_iter().chain(alike) {
        let path = if let [only] = &paths[..] { path_text(only)? } else { "{{ item }}".into() };
        let arguments =
            fields! {"path" => path, "exclusive" => true, "entries" => entries(host, &paths[0], &permissions)?};
        let others = if paths.len() > 1 { " and its like" } else { "" };
        imported.task(&format!("ACL of {}{others}", paths[0].display()), "acl", arguments);
        if paths.len() > 1 {
            imported.repeat_for(listed(&paths)?);
        }
    }
    if has_files || !inode.is_folder() {
        imported.note("Left out the content of files: those that are named here must exist.");
    }
    Ok(imported)
}
