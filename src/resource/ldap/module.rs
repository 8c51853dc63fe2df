use super::connection::Connection;
use super::dn::Dn;
use super::item::{Edit, Existence, Item, Verb};
use super::ldif;
use super::plan::Task;
use crate::bail;
use crate::error::Result;
use crate::host::Planner;
use crate::resource::parameters::{Many, Presence};
use crate::resource::{Controller, Module};
use crate::template::value::Fields;

parameters! {
    /// One entry and what it is to hold. The directives apply in the order given here.
    pub struct Entry {
        /// The entry's name. Under cn=config the `{n}` may be left out.
        dn: Dn,
        /// Whether the entry is to be there.
        state: Presence = "present",
        /// Values for attributes that have none.
        default: Option<Fields>,
        /// Values that are to be there, beside any others.
        add: Option<Fields>,
        /// Values that are not to be there. An empty list means the whole attribute.
        delete: Option<Fields>,
        /// Attributes that are to have exactly these values.
        replace: Option<Fields>,
        /// Remove the attributes that no directive names, except objectClass and the naming value.
        delete_others: bool = false,
        /// With `state: absent`, remove all that is under the entry too.
        recursive: bool = false,
        /// Remove the entry's children that the task does not list, with all that is under them.
        exclusive: bool = false,
    }
}

parameters! {
    /// Manages entries of an LDAP server, which is reached through the host.
    pub struct Ldap {
        ..connection: Connection,
        /// The entries, in any order of parents and children.
        entries: Option<Many<Entry>>,
        /// LDIF text, applied after `entries`. A record replaces the attributes that it lists.
        ldif: Option<String>,
    }
}

impl Module for Ldap {
    const NAMES: &[&str] = &["push.builtin.ldap"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.entries.is_none() && self.ldif.is_none() {
            bail!("`entries` or `ldif` is required");
        }
        let item = |(index, entry): (usize, Entry)| {
            entry.into_item().map_err(|error| error.within(format_args!("`entries`: item {}", index + 1)))
        };
        let mut items =
            self.entries.into_iter().flat_map(|entries| entries.0).enumerate().map(item).collect::<Result<Vec<_>>>()?;
        items.extend(ldif::parse(&self.ldif.unwrap_or_default()).map_err(|error| error.within("`ldif`"))?);
        Task::new(self.connection, items).planner()
    }
}

impl Entry {
    fn into_item(self) -> Result<Item> {
        let existence = if self.state == Presence::Present { Existence::Present } else { Existence::Absent };
        let mut item = Item::new(self.dn, existence);
        (item.delete_others, item.recursive) = (self.delete_others, self.recursive);
        item.exclusive = self.exclusive && existence == Existence::Present;
        for (verb, directive) in [
            (Verb::Default, self.default),
            (Verb::Add, self.add),
            (Verb::Delete, self.delete),
            (Verb::Replace, self.replace),
        ] {
            item.edits.extend(Edit::all(verb, &directive.unwrap_or_default())?);
        }
        Ok(item)
    }
}
