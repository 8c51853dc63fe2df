//! The modules of community.general that change entries.

#![expect(non_snake_case, reason = "`objectClass` is the name of a parameter")]

use bstr::ByteSlice;

use super::connection::Connection;
use super::dn::Dn;
use super::item::{Edit, Existence, Item, Verb};
use super::masking::masked;
use super::numbering::{numbered, split_number};
use super::plan::Task;
use crate::error::Result;
use crate::host::Planner;
use crate::remote::ldap::{Action, Modification, Update, Values};
use crate::resource::parameters::Presence;
use crate::resource::{Controller, Module};
use crate::secret::Secret;
use crate::template::Value;
use crate::template::value::Fields;
use crate::{bail, fields};

choices! {
    pub enum SaslClass { External = "external" }
}

choices! {
    pub enum Referrals { Disabled = "disabled", Anonymous = "anonymous" }
}

choices! {
    pub enum Discovery { Enable = "enable", Auto = "auto", Disable = "disable" }
}

choices! {
    pub enum ValuesState { Present = "present", Absent = "absent", Exact = "exact" }
}

parameters! {
    /// What all of these modules take.
    pub struct Common {
        ..connection: Connection,
        /// The SASL mechanism, where there is no `bind_dn`.
        sasl_class: SaslClass = "external",
        /// A referral is never followed, but reported.
        referrals_chasing: Referrals = "anonymous",
        /// Entries under cn=config are always found with or without their `{n}`.
        xorder_discovery: Discovery = "auto",
    }
}

impl Common {
    /// The other parameters have one meaning here, so they are only checked.
    pub fn connection(self) -> Connection {
        let Common { mut connection, sasl_class: SaslClass::External, referrals_chasing, xorder_discovery } = self;
        _ = (referrals_chasing, xorder_discovery);
        // Roles pass a password whether or not they pass a name.
        connection.bind_pw.take_if(|_| connection.bind_dn.is_none());
        connection
    }
}

parameters! {
    /// Makes or removes an entry. One that exists is not edited.
    pub struct LdapEntry {
        ..common: Common,
        /// The entry's name.
        dn: Dn,
        /// Whether it is to be there.
        state: Presence = "present",
        /// The classes of a new entry.
        objectClass: Vec<String>,
        /// The attributes of a new entry.
        attributes: Option<Fields>,
        /// With `state: absent`, remove all that is under it too.
        recursive: bool = false,
    }
}

impl Module for LdapEntry {
    const NAMES: &[&str] = &["community.general.ldap_entry"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let mut item =
            Item::new(self.dn, if self.state == Presence::Present { Existence::Created } else { Existence::Absent });
        item.recursive = self.recursive;
        item.edits = Edit::all(Verb::Add, &self.attributes.unwrap_or_default())?;
        item.edits.push(Edit::new(
            Verb::Add,
            "objectClass",
            self.objectClass.into_iter().map(String::into_bytes).collect(),
        )?);
        Task::new(self.common.connection(), vec![item]).planner()
    }
}

parameters! {
    /// Adds, removes or replaces values of an entry that exists.
    pub struct LdapAttrs {
        ..common: Common,
        /// The entry's name.
        dn: Dn,
        /// Each attribute's value or values.
        attributes: Fields,
        /// Whether the values are to be there, not there, or the only ones.
        state: ValuesState = "present",
        /// Number the values from `{0}`, in the order of the list.
        ordered: bool = false,
    }
}

impl Module for LdapAttrs {
    const NAMES: &[&str] = &["community.general.ldap_attrs"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let verb = match self.state {
            ValuesState::Present => Verb::Add,
            ValuesState::Absent => Verb::Delete,
            ValuesState::Exact => Verb::Replace,
        };
        let mut item = Item::new(self.dn, Existence::Required);
        item.edits = Edit::all(verb, &self.attributes)?;
        // Here an empty list removes no value, and not all of them.
        item.edits.retain(|edit| verb != Verb::Delete || !edit.values.is_empty());
        for edit in item.edits.iter_mut().filter(|_| self.ordered) {
            edit.values =
                edit.values.iter().enumerate().map(|(index, value)| numbered(index, split_number(value).1)).collect();
        }
        Task { report: modlist, ..Task::new(self.common.connection(), vec![item]) }.planner()
    }
}

fn modlist(updates: &[Update]) -> Fields {
    let change = |(kind, name, values): &(Modification, String, Values)| {
        let values: Value = values.iter().map(|value| masked(name, value).to_str_lossy().into_owned()).collect();
        Value::from_iter([Value::from(*kind as u8), name.as_str().into(), values])
    };
    let changes =
        updates.iter().flat_map(|update| if let Action::Modify(changes) = &update.action { &changes[..] } else { &[] });
    fields! {"modlist" => changes.map(change).collect::<Value>()}
}

parameters! {
    /// Sets an entry's password, unless it has that one already. The server hashes it.
    pub struct LdapPasswd {
        ..common: Common,
        /// The entry's name.
        dn: Dn,
        /// The password, in the clear.
        passwd: Secret,
    }
}

impl Module for LdapPasswd {
    const NAMES: &[&str] = &["community.general.ldap_passwd"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.passwd.expose().is_empty() {
            bail!("`passwd` cannot be empty");
        }
        let mut item = Item::new(self.dn, Existence::Required);
        item.edits.push(Edit::new(Verb::Password, "userPassword", vec![self.passwd.expose().into()])?);
        Task { has_password_hashed: true, ..Task::new(self.common.connection(), vec![item]) }.planner()
    }
}
