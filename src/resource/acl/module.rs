use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::entry::{EntryType, NamedEntry};
use super::names::{Names, NamesIn};
use super::rules::{Command, Edit, MaskRule, Rights};
use crate::error::Result;
use crate::host::{Diff, Host, Plan, Planned, Planner, planner};
use crate::remote::Script;
use crate::resource::file::permissions::Tag;
use crate::resource::file::{Alteration, Coverage, Inode, Kind, Located, Tree, locate, sweep};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

choices! {
    pub enum State { Query = "query", Present = "present", Absent = "absent" }
}

parameters! {
    /// Sets, removes or lists entries of a POSIX ACL. Returns the entries as `acl`.
    pub struct AclModule {
        /// The file or folder.
        path | name: PathBuf,
        /// Whether the entries are to be there. It is `present` with `entries` or `exclusive`, and else `query`.
        state: Option<State>,
        /// The kind of entry.
        etype: Option<EntryType>,
        /// The user or group, by name or number. Empty for the owner or the owning group.
        entity: String = "",
        /// Some of `r`, `w`, `x` and `X`.
        permissions: Option<Rights>,
        /// An entry in setfacl's spelling, like `user:alice:rwX`, in place of the three above.
        entry: Option<NamedEntry>,
        /// Several entries in setfacl's spelling, like `default:group:staff:rX`.
        entries: Option<Vec<NamedEntry>>,
        /// Remove the named and default entries that are not listed, and the mask with the last of them.
        exclusive: bool = false,
        /// Work on the default ACL of a folder.
        default: bool = false,
        /// Work on everything under the folder too, except links.
        recursive | recurse: bool = false,
        /// Follow a link that `path` names.
        follow: bool = true,
        /// When the mask is worked out anew: unless it is among the entries, always, or never.
        recalculate_mask: MaskRule = "default",
        /// Must be false: NFSv4 ACLs are not supported.
        use_nfsv4_acls: bool = false,
    }
}

impl Module for AclModule {
    const NAMES: &[&str] = &["ansible.posix.acl"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let implied = if self.entries.is_some() || self.exclusive { State::Present } else { State::Query };
        let state = self.state.unwrap_or(implied);
        let entries = self.checked_entries(state)?;
        Ok(planner(move |host| {
            entries.iter().filter_map(NamedEntry::account).for_each(|account| host.want(&account));
            if self.path.is_absolute() {
                host.want(&NamesIn(self.path.clone()));
                if self.recursive && state != State::Query {
                    host.want(&Tree(self.path.components().collect(), Coverage::Acls));
                }
            }
            let mut target = locate(host, &self.path, self.follow.into())?;
            let is_link = matches!(target.existing()?.kind, Kind::Link(_));
            let names = self.names(host, &target, &entries)?;
            if state != State::Query && !is_link {
                self.change(host, &target, &entries, &names)?;
                target = locate(host, &self.path, self.follow.into())?;
            }
            let permissions = &target.existing()?.permissions;
            let listed = match self.default {
                _ if is_link => Vec::new(),
                true => names.lines("", &permissions.default),
                false => [names.lines("", &permissions.access), names.lines("default:", &permissions.default)].concat(),
            };
            let message = if state == State::Query { "current acl".into() } else { format!("the entries are {state}") };
            Plan::returning(fields! {"acl" => listed, "msg" => message})
        }))
    }
}

impl AclModule {
    fn checked_entries(&self, state: State) -> Result<Vec<NamedEntry>> {
        let has_fields = self.etype.is_some() || self.permissions.is_some() || !self.entity.is_empty();
        let ways = [has_fields, self.entry.is_some(), self.entries.is_some()].into_iter().filter(|&way| way).count();
        let spelled_out = self.etype.map(|kind| NamedEntry {
            default: false,
            kind,
            entity: self.entity.clone(),
            rights: self.permissions,
        });
        let mut entries: Vec<_> = spelled_out.into_iter().chain(self.entry.clone()).collect();
        entries.extend(self.entries.iter().flatten().cloned());
        entries.iter_mut().for_each(|entry| entry.default |= self.default);
        let has_rights = |entry: &NamedEntry| entry.rights.is_some();
        match state {
            _ if self.use_nfsv4_acls => bail!("`use_nfsv4_acls`: only POSIX ACLs are supported"),
            _ if ways > 1 => {
                bail!("give `entries`, or `entry`, or `etype` with `entity` and `permissions`; not several")
            }
            _ if entries.iter().any(|entry| !entry.entity.is_empty() && entry.account().is_none()) => {
                bail!("`entity` is only for a user or a group")
            }
            State::Absent | State::Query if self.exclusive => bail!("`exclusive` is only for `state: present`"),
            State::Absent | State::Query if self.permissions.is_some() || entries.iter().any(has_rights) => {
                bail!("`permissions` are only for `state: present`")
            }
            State::Query => return Ok(Vec::new()),
            _ if entries.is_empty() && self.entries.is_none() => {
                bail!("`state: {state}` needs `etype`, `entry` or `entries`")
            }
            State::Present if !entries.iter().all(has_rights) => {
                bail!("`state: present` needs `permissions` for each entry")
            }
            State::Absent if entries.iter().any(|entry| entry.entity.is_empty()) => {
                bail!("`state: absent` needs an `entity`: only a named entry can be removed")
            }
            _ => {}
        }
        Ok(entries)
    }

    fn names(&self, host: &mut Host<'_>, target: &Located, entries: &[NamedEntry]) -> Planned<Names> {
        let path = if self.path.is_absolute() { &self.path } else { &target.path };
        let mut names = Names::clone(&*host.get(&NamesIn(path.clone()))?);
        for entry in entries {
            let row = entry.account().map(|account| host.get(&account)).transpose()?.flatten();
            let tag = entry.edit(host)?.tag;
            // getfacl's own escapes, so that the listing is the same before and after the change.
            names.0.extend(row.map(|row| (tag, row.name.replace('\\', r"\\").replace(' ', r"\040"))));
        }
        Ok(names)
    }

    fn change(&self, host: &mut Host<'_>, top: &Located, entries: &[NamedEntry], names: &Names) -> Planned<()> {
        let edits = entries.iter().map(|entry| entry.edit(host)).collect::<Planned<Vec<_>>>()?;
        if edits.iter().any(|edit| edit.default) && !self.recursive && !top.existing()?.is_folder() {
            bail!("`default` entries are for folders, and {} is {}", top.path.display(), top.existing()?.kind);
        }
        let (command, exclusive) = (Command { edits, mask: self.recalculate_mask }, self.exclusive);
        let rule = command.clone();
        let alterations = sweep(host, top, self.recursive.then_some(Coverage::Acls), move |inode| {
            if matches!(inode.kind, Kind::Link(_)) {
                return inode.clone();
            }
            let start = if exclusive { rule.without_strangers(&inode.permissions) } else { inode.permissions.clone() };
            Inode { permissions: rule.settle(&start, inode.is_folder()).0, ..inode.clone() }
        })?;
        if !alterations.is_empty() {
            host.write([top.unless_swapped(), self.script(&top.path, &command, &alterations)].into_iter().collect());
            let lines = |inode: &Inode| {
                let permissions = &inode.permissions;
                [
                    names.effective_lines("", &permissions.access),
                    names.effective_lines("default:", &permissions.default),
                ]
                .concat()
            };
            let describe = |path: &Path, before: &Inode, after: &Inode| {
                Diff::new(path.display()).compare(&lines(before), &lines(after), 0)
            };
            Alteration::show(host, &top.path, &alterations, describe);
        }
        Ok(())
    }

    /// One setfacl on the top, since a list of paths could be led astray by a folder that is swapped for a link.
    fn script(&self, top: &Path, command: &Command, alterations: &[Alteration]) -> Script {
        let setfacl = |mask: MaskRule, action: Script| {
            let mask = match mask {
                MaskRule::Default => sh!(""),
                MaskRule::Always => sh!("--mask"),
                MaskRule::Never => sh!("-n"),
            };
            let reach = if self.recursive { "-RP" } else { "-P" };
            // setfacl's status tells only of the last file, so whatever it says is a failure.
            sh!(
                r#"_said=$(setfacl {} {} {} -- {} 2>&1) && [ -z "$_said" ] || { printf '%s\n' "$_said" >&2; exit 1; }"#,
                reach,
                mask,
                action,
                top
            )
        };
        let mut script = Script::default();
        if let Some(action) = self.exclusive.then(|| removal_of_strangers(command, alterations)).flatten() {
            let keeps_mask = command.mask == MaskRule::Never || command.edits.iter().any(|edit| edit.tag == Tag::Mask);
            script.then(setfacl(if keeps_mask { MaskRule::Never } else { MaskRule::Default }, action));
        }
        let calls = |Alteration { before, .. }: &Alteration| {
            let start =
                if self.exclusive { &command.without_strangers(&before.permissions) } else { &before.permissions };
            command.settle(start, before.is_folder()).1
        };
        let Some(first) = command.edits.first() else { return script };
        let arguments = command.edits.iter().map(Edit::argument).collect::<Vec<_>>().join(",");
        for _ in 0..alterations.iter().map(calls).max().unwrap_or(0).max(1) {
            script
                .then(setfacl(command.mask, sh!("{} {}", if first.rights.is_some() { "-m" } else { "-x" }, arguments)));
        }
        script
    }
}

/// setfacl's options for removing every entry that some file has and is to lose.
fn removal_of_strangers(command: &Command, alterations: &[Alteration]) -> Option<Script> {
    let lists_defaults = command.edits.iter().any(|edit| edit.default);
    let (mut strangers, mut options) = (BTreeSet::new(), Vec::new());
    for Alteration { before, after, .. } in alterations {
        let kept: BTreeSet<_> = after.permissions.entries().map(|(default, tag, _)| (default, tag)).collect();
        strangers.extend(
            before.permissions.entries().map(|(default, tag, _)| (default, tag)).filter(|entry| !kept.contains(entry)),
        );
    }
    if !lists_defaults && strangers.iter().any(|(default, _)| *default) {
        options.push(sh!("-k"));
        strangers.retain(|(default, _)| !default);
    }
    let entries: Vec<_> =
        strangers.into_iter().map(|(default, tag)| Edit { default, tag, rights: None }.argument()).collect();
    options.extend((!entries.is_empty()).then(|| sh!("-x {}", entries.join(","))));
    (!options.is_empty()).then(|| Script::words(options))
}
