use super::records::{flag, imagine, look_up, overrides, planned_row, tool};
use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner};
use crate::remote::Script;
use crate::resource::parameters::Presence;
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::remedy::{Remedied, Remedy};
use crate::resource::system::values::Name;
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

parameters! {
    /// Makes, renumbers or removes a group.
    pub struct Group {
        /// The group's name.
        name: Name,
        /// Whether it is to be there.
        state: Presence = "present",
        /// Its number.
        gid: Option<u32>,
        /// Allow a `gid` that another group has.
        non_unique: bool = false,
        /// Give a new group a number from the system's range.
        system: bool = false,
        /// The lowest number for a new group.
        gid_min: Option<u32>,
        /// The highest number for a new group.
        gid_max: Option<u32>,
        /// Remove it even if it is a user's primary group.
        force: bool = false,
        /// Go by /etc/group alone, whatever a directory service knows.
        local: bool = false,
    }
}

impl Module for Group {
    const NAMES: &[&str] = &["ansible.builtin.group"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.non_unique && self.gid.is_none() {
            bail!("`non_unique` needs `gid`");
        }
        Ok(self.into_planner())
    }
}

impl Group {
    fn account(&self) -> Account {
        Account(Database::Groups, self.name.0.clone())
    }
}

impl Remedied for Group {
    fn remedy(&self, host: &mut Host<'_>) -> Planned<Remedy> {
        let (name, mut remedy) = (&self.name, Remedy::none(format!("group {}", self.name)));
        let before = look_up(host, &self.account(), self.local)?;
        let number = Script::words(self.gid.map(|gid| sh!("-g {} {}", gid, flag("-o", self.non_unique))));
        let after = match (self.state, &before, self.gid) {
            (Presence::Absent, Some(_), _) => {
                remedy.add(sh!("{} {} {}", tool("groupdel", self.local), flag("-f", self.force), name), "remove");
                None
            }
            (Presence::Present, None, _) => {
                let range = [("GID_MIN", self.gid_min), ("GID_MAX", self.gid_max)];
                let range = overrides(range.map(|(name, limit)| (name, limit.map(|limit| limit.to_string()))));
                let system = flag("-r", self.system);
                remedy.add(sh!("{} {} {} {} {}", tool("groupadd", self.local), number, system, range, name), "new");
                Some(planned_row(&name.0, self.gid, &[""]))
            }
            (Presence::Present, Some(row), Some(gid)) if row.id != gid => {
                let note = format!("gid {} -> {gid}", row.field(2));
                remedy.add(sh!("{} {} {}", tool("groupmod", self.local), number, name), note);
                Some(planned_row(&name.0, self.gid, &[row.field(3)]))
            }
            _ => before.clone(),
        };
        imagine(host, &self.account(), before.as_ref(), after);
        Ok(remedy)
    }

    fn finish(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let mut result = fields! {"name" => &self.name.0, "state" => self.state.to_string()};
        if self.state == Presence::Present {
            result.extend(fields! {"gid" => self.account().row(host)?.id, "system" => self.system});
        }
        Plan::returning(result)
    }
}
