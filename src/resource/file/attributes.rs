//! Owner, group and mode, which every file module sets in the same way.

use std::path::Path;

use super::{Inode, Kind, Located, Mode};
use crate::host::{Diff, Host, Planned};
use crate::remote::{Script, Word};
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::login::WhoAmI;
use crate::sh;

parameters! {
    /// What is not given stays as it is, or is what the host gives a new file.
    pub struct Attributes {
        /// The owner's name or number.
        owner: Option<String>,
        /// The group's name or number.
        group: Option<String>,
        /// Octal, like `"0644"`, or symbolic, like `u=rw,go=r`.
        mode: Option<Mode>,
    }
}

impl Attributes {
    pub const NONE: Attributes = Attributes { owner: None, group: None, mode: None };

    fn accounts(&self) -> [Option<Account>; 2] {
        let account = |database, name: &Option<String>| {
            name.clone().filter(|name| !name.is_empty()).map(|name| Account(database, name))
        };
        [account(Database::Users, &self.owner), account(Database::Groups, &self.group)]
    }

    /// Has the names looked up with the next read.
    pub fn want(&self, host: &mut Host<'_>) {
        self.accounts().iter().flatten().for_each(|account| account.want(host));
    }

    /// The inode with these attributes.
    pub fn applied_to(&self, host: &mut Host<'_>, before: &Inode) -> Planned<Inode> {
        let [owner, group] = self.accounts().map(|account| account.map(|account| account.id(host)).transpose());
        let mut after =
            Inode { uid: owner?.unwrap_or(before.uid), gid: group?.unwrap_or(before.gid), ..before.clone() };
        if (after.uid, after.gid) != (before.uid, before.gid) && !before.is_folder() {
            // chown clears setuid, and setgid where the group may execute.
            after.permissions.special &= if before.permissions.mode() & 0o010 == 0 { 0o3000 } else { 0o1000 };
        }
        if let Some(mode) = self.mode.as_ref().filter(|_| !matches!(before.kind, Kind::Link(_))) {
            let umask = if mode.needs_umask() { host.get(&WhoAmI)?.umask } else { 0 };
            after.permissions.chmod(mode.apply(after.permissions.mode(), before.is_folder(), umask));
        }
        Ok(after)
    }

    /// Plans whatever it takes for something that exists to have these attributes.
    pub fn enforce(&self, host: &mut Host<'_>, target: &Located) -> Planned<Inode> {
        let before = target.existing()?;
        let after = self.applied_to(host, before)?;
        if after != *before {
            // The model does not follow a change to the other names of a hard link.
            if before.details.links > 1 && !before.is_folder() {
                host.reach_unknown();
            }
            host.write(adjust(&target.path, before, &after));
            host.show(describe(&target.path, before, &after));
            host.predict(target.entry(), Some(before.clone()), Some(after.clone()));
        }
        Ok(after)
    }
}

/// The commands that take what `name` names from one owner and mode to another.
pub(super) fn adjust(name: &dyn Word, before: &Inode, after: &Inode) -> Script {
    let (mode, mut script) = (after.permissions.mode(), Script::default());
    let changes_hands = (before.uid, before.gid) != (after.uid, after.gid);
    if changes_hands {
        script.then(sh!("chown -h {}:{} {}", after.uid, after.gid, name));
    }
    if before.permissions.mode() != mode || (changes_hands && after.permissions.special != 0) {
        // With fewer than five digits, chmod leaves a folder's setgid bit alone.
        script.then(sh!("chmod {} {}", format!("{mode:05o}"), name));
    }
    script
}

pub(super) fn describe(path: &Path, before: &Inode, after: &Inode) -> Diff {
    let diff = Diff::new(path.display()).field("owner", before.uid, after.uid).field("group", before.gid, after.gid);
    diff.field("mode", before.octal_mode(), after.octal_mode())
}
