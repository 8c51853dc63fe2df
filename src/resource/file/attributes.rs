//! Owner, group and mode, which every file module sets in the same way.

use std::collections::BTreeSet;
use std::path::Path;

use super::marks::Marks;
use super::{Alteration, Coverage, Inode, Kind, Located, Mode, listing, sweep};
use crate::host::{Diff, Host, Planned};
use crate::remote::{Script, Word};
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::login::WhoAmI;
use crate::sh;

parameters! {
    /// What is not given stays as it is, or is what the host gives a new file.
    pub struct Attributes {
        ..marks: Marks,
        /// The owner's name or number.
        owner: Option<String>,
        /// The group's name or number.
        group: Option<String>,
        /// Octal, like `"0644"`, or symbolic, like `u=rw,go=r`. `copy` and `template` also take `preserve`.
        mode: Option<Mode>,
        /// Write in place if the file cannot be replaced in one step, as when it is mounted into a container.
        unsafe_writes: bool = false,
    }
}

/// Attributes with everything looked up that they need from the host.
#[derive(Clone)]
struct Wanted {
    /// The owner's and the group's numbers and names.
    accounts: [Option<(u32, String)>; 2],
    mode: Option<Mode>,
    umask: u32,
}

impl Wanted {
    fn apply(&self, before: &Inode) -> Inode {
        let mut after = before.clone();
        let fields = [&mut after.uid, &mut after.gid].into_iter().zip(&mut after.details.names);
        for ((id, name), account) in fields.zip(&self.accounts) {
            if let Some(account) = account.as_ref().filter(|account| account.0 != *id) {
                (*id, *name) = (account.0, Some(account.1.as_str().into()));
            }
        }
        if (after.uid, after.gid) != (before.uid, before.gid) && !before.is_folder() {
            // chown clears setuid, and setgid where the group may execute.
            after.permissions.special &= if before.permissions.mode() & 0o010 == 0 { 0o3000 } else { 0o1000 };
        }
        if let Some(mode) = self.mode.as_ref().filter(|_| !matches!(before.kind, Kind::Link(_))) {
            after.permissions.chmod(mode.apply(after.permissions.mode(), before.is_folder(), self.umask));
        }
        after
    }
}

impl Attributes {
    pub const NONE: Attributes =
        Attributes { marks: Marks::NONE, owner: None, group: None, mode: None, unsafe_writes: false };

    /// This mode, and whichever owner there is.
    pub fn with_mode(mode: u32) -> Attributes {
        Attributes { mode: Some(Mode::Exact(mode)), ..Attributes::NONE }
    }

    pub fn is_empty(&self) -> bool {
        self.accounts() == [None, None] && self.mode.is_none() && self.marks.is_empty()
    }

    fn accounts(&self) -> [Option<Account>; 2] {
        let account = |database, name: &Option<String>| {
            name.clone().filter(|name| !name.is_empty()).map(|name| Account(database, name))
        };
        [account(Database::Users, &self.owner), account(Database::Groups, &self.group)]
    }

    /// Has the names looked up with the next read.
    pub fn want(&self, host: &mut Host<'_>) {
        self.accounts().iter().flatten().for_each(|account| host.want(account));
        if self.mode.as_ref().is_some_and(Mode::needs_umask) {
            host.want(&WhoAmI);
        }
    }

    fn looked_up(&self, host: &mut Host<'_>) -> Planned<Wanted> {
        if self.mode == Some(Mode::Preserve) {
            return Err("`mode`: only `copy` and `template` have a source whose mode they could preserve".into());
        }
        let look_up = |account: Account, host: &mut Host<'_>| -> Planned<_> {
            Ok((account.id(host)?, host.get(&account)?.map_or(account.1, |row| row.name)))
        };
        let [owner, group] = self.accounts().map(|account| account.map(|account| look_up(account, host)).transpose());
        let umask = if self.mode.as_ref().is_some_and(Mode::needs_umask) { host.get(&WhoAmI)?.umask } else { 0 };
        Ok(Wanted { accounts: [owner?, group?], mode: self.mode.clone(), umask })
    }

    /// These attributes, with `preserve` standing for the mode of a source.
    pub(super) fn preserving(&self, source_mode: u32) -> Attributes {
        let resolve = |mode| if mode == Mode::Preserve { Mode::Exact(source_mode & 0o7777) } else { mode };
        Attributes { mode: self.mode.clone().map(resolve), ..self.clone() }
    }

    /// The inode with these attributes.
    pub fn applied_to(&self, host: &mut Host<'_>, before: &Inode) -> Planned<Inode> {
        Ok(self.looked_up(host)?.apply(before))
    }

    /// Plans whatever it takes for something that exists to have these attributes.
    pub fn enforce(&self, host: &mut Host<'_>, target: &Located) -> Planned<Inode> {
        let before = target.existing()?;
        let after = self.applied_to(host, before)?;
        if after != *before {
            if !matches!(before.kind, Kind::Link(_)) {
                host.write(target.unless_swapped());
            }
            host.write(adjust(&target.path, before, &after));
            host.show(describe(&target.path, before, &after));
            sweep::single_out(host, target)?;
            sweep::predict_change(host, &target.path, before, &after);
        }
        self.marks.enforce(host, &target.path, false)?;
        Ok(after)
    }

    /// The same for a folder and all under it. Links in it are not followed.
    pub(super) fn enforce_throughout(&self, host: &mut Host<'_>, top: &Located) -> Planned<Inode> {
        let wanted = self.looked_up(host)?;
        let (after, rule) = (wanted.apply(top.existing()?), wanted.clone());
        let alterations = sweep::sweep(host, top, Some(Coverage::Everything), move |inode| rule.apply(inode))?;
        if !alterations.is_empty() {
            host.write([top.unless_swapped(), adjust_tree(&top.path, &wanted, &alterations)].into_iter().collect());
            Alteration::show(host, &top.path, &alterations, describe);
        }
        if !self.marks.is_empty() {
            let members = listing::members(host, top, None)?;
            let marked = members.iter().filter(|(_, inode)| matches!(inode.kind, Kind::File | Kind::Folder));
            let paths: Vec<_> = marked.map(|(path, _)| path).chain([&top.path]).collect();
            paths.iter().for_each(|path| self.marks.want(host, path));
            paths.iter().try_for_each(|path| self.marks.enforce(host, path, false))?;
        }
        Ok(after)
    }
}

impl Alteration {
    /// Sums up the changes to a tree: the first few kinds, each with one file that it befalls.
    pub fn show(host: &mut Host<'_>, top: &Path, all: &[Alteration], describe: impl Fn(&Path, &Inode, &Inode) -> Diff) {
        const MAX_KINDS_SHOWN: usize = 4;
        let (shown, rest) = all.split_at(all.len().min(MAX_KINDS_SHOWN));
        for Alteration { example, count, before, after } in shown {
            let diff = describe(example, before, after);
            host.show(if *count > 1 { diff.note(format!("and {} more like it", count - 1)) } else { diff });
        }
        if !rest.is_empty() {
            let count: usize = rest.iter().map(|alteration| alteration.count).sum();
            host.show(Diff::new(top.display()).note(format!("and {count} more under it")));
        }
    }
}

/// With fewer than five digits, chmod leaves a folder's setgid bit alone.
fn exact(mode: u32) -> String {
    format!("{mode:05o}")
}

/// The commands that take what `name` names from one owner and mode to another.
pub(super) fn adjust(name: &dyn Word, before: &Inode, after: &Inode) -> Script {
    let (mode, mut script) = (after.permissions.mode(), sh!(":"));
    let changes_hands = (before.uid, before.gid) != (after.uid, after.gid);
    if changes_hands {
        script.then(sh!("chown -h {}:{} {}", after.uid, after.gid, name));
    }
    if before.permissions.mode() != mode || (changes_hands && after.permissions.special != 0) {
        script.then(sh!("chmod {} {}", exact(mode), name));
    }
    script
}

/// Touches only what differs: `chown -R` would also clear the setuid bit of a file whose owner is right.
fn adjust_tree(top: &Path, wanted: &Wanted, alterations: &[Alteration]) -> Script {
    let mut script = Script::default();
    for (account, (test, tool)) in wanted.accounts.iter().zip([("-user", "chown"), ("-group", "chgrp")]) {
        if let Some((id, _)) = account {
            script.then(sh!("find {} ! {} {} -exec {} -h {} {} +", top, test, id, tool, id, "{}"));
        }
    }
    let chown = Wanted { mode: None, ..wanted.clone() };
    let step = |Alteration { before, after, .. }: &Alteration| {
        (before.is_folder(), chown.apply(before).permissions.mode(), after.permissions.mode())
    };
    let steps: BTreeSet<_> = alterations.iter().map(step).filter(|(_, old, new)| old != new).collect();
    let branches = steps.iter().map(|&(is_folder, old, new)| {
        let kind = if is_folder { sh!("-type d") } else { sh!("! -type d") };
        sh!("-o {} -perm {} -exec chmod {} {} +", kind, format!("{old:04o}"), exact(new), "{}")
    });
    if !steps.is_empty() {
        script.then(sh!("find {} -type l {}", top, Script::words(branches)));
    }
    script
}

pub(super) fn describe(path: &Path, before: &Inode, after: &Inode) -> Diff {
    let ([old_owner, old_group], [owner, group]) = (before.names(), after.names());
    let diff = Diff::new(path.display()).field("owner", old_owner, owner).field("group", old_group, group);
    diff.field("mode", before.octal_mode(), after.octal_mode())
}
