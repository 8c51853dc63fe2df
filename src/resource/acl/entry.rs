//! An ACL entry as a user writes it, with names in place of numbers.

use super::rules::{Edit, Rights};
use crate::error::{Error, Result};
use crate::host::{Host, Planned};
use crate::resource::file::permissions::Tag;
use crate::resource::system::accounts::{Account, Database};

choices! {
    pub enum EntryType { User = "user", Group = "group", Mask = "mask", Other = "other" }
}

#[derive(Clone)]
pub struct NamedEntry {
    pub default: bool,
    pub kind: EntryType,
    /// Empty for the owner, the owning group, the mask and others.
    pub entity: String,
    pub rights: Option<Rights>,
}

parameter!(NamedEntry, Text, |value| NamedEntry::parse(&value.to_string()));

impl NamedEntry {
    /// Reads setfacl's spelling.
    fn parse(text: &str) -> Result<NamedEntry> {
        let invalid = || Error::new(format!("'{text}' is not an ACL entry")).hint("write it like user:alice:rwX");
        let parts: Vec<_> = text.split(':').map(str::trim).collect();
        let default = matches!(parts[0], "d" | "default");
        let (kind, rest) = parts[usize::from(default)..].split_first().ok_or_else(invalid)?;
        let kind = match *kind {
            "u" | "user" => EntryType::User,
            "g" | "group" => EntryType::Group,
            "m" | "mask" => EntryType::Mask,
            "o" | "other" => EntryType::Other,
            _ => return Err(invalid()),
        };
        let (entity, rights) = match (matches!(kind, EntryType::User | EntryType::Group), rest) {
            (true, [entity]) => (*entity, ""),
            (true, [entity, rights]) => (*entity, *rights),
            (false, [rights] | ["", rights]) => ("", *rights),
            _ => return Err(invalid()),
        };
        let rights = (!rights.is_empty()).then(|| Rights::parse(rights)).transpose()?;
        Ok(NamedEntry { default, kind, entity: entity.into(), rights })
    }

    pub fn account(&self) -> Option<Account> {
        let database = match self.kind {
            EntryType::User => Database::Users,
            EntryType::Group => Database::Groups,
            _ => return None,
        };
        (!self.entity.is_empty()).then(|| Account(database, self.entity.clone()))
    }

    pub fn edit(&self, host: &mut Host<'_>) -> Planned<Edit> {
        let id = self.account().map(|account| account.id(host)).transpose()?;
        let tag = match self.kind {
            EntryType::User => id.map_or(Tag::Owner, Tag::User),
            EntryType::Group => id.map_or(Tag::OwningGroup, Tag::Group),
            EntryType::Mask => Tag::Mask,
            EntryType::Other => Tag::Other,
        };
        Ok(Edit { default: self.default, tag, rights: self.rights })
    }
}
