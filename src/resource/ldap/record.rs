//! What one entry holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::schema::Schema;
use crate::remote::ldap::{Entry, Values};

#[derive(Clone, Default)]
pub struct Record {
    /// As it is sent to the server.
    pub dn: String,
    /// By [`super::schema::Attribute::name`]. No list is empty, and ordered values have their numbers.
    pub attributes: BTreeMap<Arc<str>, Values>,
    /// Its entryCSN, while it is as it was read.
    pub version: Option<String>,
}

/// None where there is no such entry.
pub type Held = Option<Arc<Record>>;

impl Record {
    pub fn read(entry: Entry, schema: &Schema) -> Record {
        let mut record = Record { dn: entry.dn, ..Record::default() };
        for (name, values) in entry.attributes {
            if name.eq_ignore_ascii_case("entryCSN") {
                record.version = values.into_iter().next().and_then(|version| String::from_utf8(version).ok());
            } else if !values.is_empty() {
                record.attributes.insert(schema.attribute(&name).name, values);
            }
        }
        record
    }

    pub fn values(&self, name: &str) -> &[Vec<u8>] {
        self.attributes.get(name).map_or(&[], Vec::as_slice)
    }

    /// Leaves a shared record shared if nothing changes.
    pub fn set(self: &mut Arc<Record>, name: &Arc<str>, values: Values) {
        if self.values(name) != values {
            let record = Arc::make_mut(self);
            record.version = None;
            if values.is_empty() {
                record.attributes.remove(name)
            } else {
                record.attributes.insert(name.clone(), values)
            };
        }
    }

    /// A value that was dropped and then given again in another spelling would be stored as it was.
    pub fn keep_spellings(self: &mut Arc<Record>, before: &Record, schema: &Schema) {
        for name in before.differing(self).cloned().collect::<Vec<_>>() {
            let attribute = schema.attribute(&name);
            let stored: BTreeMap<_, _> =
                before.values(&name).iter().map(|value| (schema.exact(&attribute, value), value)).collect();
            let spelled =
                |value: &Vec<u8>| stored.get(&schema.exact(&attribute, value)).copied().unwrap_or(value).clone();
            let values = self.values(&name).iter().map(spelled).collect();
            self.set(&name, values);
        }
    }

    /// The attributes whose values are others in `other`, in any order.
    pub fn differing<'a>(&'a self, other: &'a Record) -> impl Iterator<Item = &'a Arc<str>> {
        let added = other.attributes.keys().filter(|name| !self.attributes.contains_key(*name));
        self.attributes.keys().chain(added).filter(|name| {
            let (ours, theirs) = (self.values(name), other.values(name));
            ours != theirs && ours.iter().collect::<BTreeSet<_>>() != theirs.iter().collect()
        })
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Record) -> bool {
        std::ptr::eq(self, other) || self.differing(other).next().is_none()
    }
}
