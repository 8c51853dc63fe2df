use std::path::PathBuf;

use super::rules::{Edit, MaskRule, Rights};
use super::tree::{Tree, members};
use crate::error::Result;
use crate::host::{Diff, Host, Plan, Planned, Planner, planner};
use crate::resource::file::permissions::{Permissions, Tag, rwx};
use crate::resource::file::{Entry, Inode, Kind, Located, locate};
use crate::resource::system::accounts::{Account, Database};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

const MAX_FILES_SHOWN: usize = 5;

choices! {
    pub enum State { Query = "query", Present = "present", Absent = "absent" }
}

choices! {
    pub enum EntryType { User = "user", Group = "group", Mask = "mask", Other = "other" }
}

parameters! {
    /// Sets, removes or lists entries of a POSIX ACL. Returns the entries as `acl`.
    pub struct AclModule {
        /// The file or folder.
        path | name: PathBuf,
        /// Whether the entry is to be there.
        state: State = "query",
        /// The kind of entry.
        etype: Option<EntryType>,
        /// The user or group, by name or number. Empty for the owner or the owning group.
        entity: String = "",
        /// Some of `r`, `w`, `x` and `X`.
        permissions: Option<Rights>,
        /// Work on the default ACL of a folder.
        default: bool = false,
        /// Work on everything under the folder too, except links.
        recursive | recurse: bool = false,
        /// Follow a link that `path` names.
        follow: bool = true,
        /// When the mask is worked out anew: unless it is the entry being set, always, or never.
        recalculate_mask: MaskRule = "default",
    }
}

impl Module for AclModule {
    const NAMES: &[&str] = &["ansible.posix.acl"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        match self.state {
            State::Present if self.etype.is_none() || self.permissions.is_none() => {
                bail!("`state: present` needs `etype` and `permissions`")
            }
            State::Absent if self.etype.is_none() || self.entity.is_empty() => {
                bail!("`state: absent` needs `etype` and `entity`")
            }
            State::Absent | State::Query if self.permissions.is_some() => {
                bail!("`permissions` is only for `state: present`")
            }
            _ => {}
        }
        Ok(planner(move |host| {
            self.account().iter().for_each(|account| account.want(host));
            if self.recursive && self.state != State::Query && self.path.is_absolute() {
                host.want(&Tree(self.path.clone()));
            }
            let mut target = locate(host, &self.path, self.follow.into())?;
            if self.state != State::Query && !matches!(target.existing()?.kind, Kind::Link(_)) {
                self.change(host, &target)?;
                target = locate(host, &self.path, self.follow.into())?;
            }
            Plan::returning(fields! {"acl" => self.listing(host, &target.existing()?.permissions)?})
        }))
    }
}

impl AclModule {
    fn account(&self) -> Option<Account> {
        match self.etype {
            _ if self.entity.is_empty() => None,
            Some(EntryType::User) => Some(Account(Database::Users, self.entity.clone())),
            Some(EntryType::Group) => Some(Account(Database::Groups, self.entity.clone())),
            _ => None,
        }
    }

    fn change(&self, host: &mut Host<'_>, top: &Located) -> Planned<()> {
        let id = self.account().map(|account| account.id(host)).transpose()?;
        let tag = match self.etype {
            Some(EntryType::User) => id.map_or(Tag::Owner, Tag::User),
            Some(EntryType::Group) => id.map_or(Tag::OwningGroup, Tag::Group),
            Some(EntryType::Mask) => Tag::Mask,
            _ => Tag::Other,
        };
        let (edit, inode) = (Edit { default: self.default, tag, rights: self.permissions }, top.existing()?);
        if self.default && !self.recursive && !inode.is_folder() {
            bail!("`default` entries are for folders, and {} is {}", top.path.display(), inode.kind);
        }
        let files = if self.recursive && inode.is_folder() {
            members(host, top)?
        } else {
            [(top.path.clone(), inode.clone())].into()
        };
        let mut changed = 0;
        for (path, before) in files {
            let permissions = edit.apply(&before.permissions, before.is_folder(), self.recalculate_mask);
            if permissions != before.permissions {
                changed += 1;
                if changed <= MAX_FILES_SHOWN {
                    host.show(Diff::new(path.display()).compare(&before.permissions.lines(), &permissions.lines(), 0));
                }
                host.predict(Entry(path), Some(before.clone()), Some(Inode { permissions, ..before }));
            }
        }
        if changed > MAX_FILES_SHOWN {
            host.show(Diff::new(top.path.display()).note(format!("and {} more under it", changed - MAX_FILES_SHOWN)));
        }
        if changed > 0 {
            let mask = match self.recalculate_mask {
                MaskRule::Default => sh!(""),
                MaskRule::Always => sh!("--mask"),
                MaskRule::Never => sh!("-n"),
            };
            let (reach, action) =
                (if self.recursive { "-RP" } else { "-P" }, if edit.rights.is_some() { "-m" } else { "-x" });
            host.write(sh!("setfacl {} {} {} {} -- {}", reach, mask, action, edit.argument(), top.path));
        }
        Ok(())
    }

    /// The entries as getfacl lists them, with names.
    fn listing(&self, host: &mut Host<'_>, permissions: &Permissions) -> Planned<Vec<String>> {
        let own = self.account().filter(|account| account.1.parse::<u32>().is_err());
        let mut name = |database, id: u32| match &own {
            Some(own) if own.0 == database && own.id(host)? == id => Ok(own.1.clone()),
            // Looking up other names would cost a change a second request.
            _ if self.state != State::Query => Ok(id.to_string()),
            _ => Account::name_of(database, id, host).map(|name| name.unwrap_or_else(|| id.to_string())),
        };
        let lines = permissions.entries().filter(|(is_default, ..)| *is_default || !self.default).map(
            |(is_default, tag, bits)| {
                let who = match tag {
                    Tag::User(id) => format!("user:{}", name(Database::Users, id)?),
                    Tag::Group(id) => format!("group:{}", name(Database::Groups, id)?),
                    _ => tag.to_string(),
                };
                Ok(format!("{}{who}:{}", if is_default && !self.default { "default:" } else { "" }, rwx(bits)))
            },
        );
        lines.collect::<Vec<_>>().into_iter().collect()
    }
}
