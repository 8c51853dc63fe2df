//! What a task asks of one entry, and how that edits a picture of it.

use std::sync::Arc;

use bstr::ByteSlice;
use minijinja::value::ValueKind;

use super::dn::{Dn, is_attribute};
use super::ldif::from_base64;
use super::list::List;
use super::matching::Rule;
use super::numbering::split_name;
use super::password::holds_passwords;
use super::record::Record;
use super::schema::{Attribute, Schema};
use crate::bail;
use crate::error::Result;
use crate::host::Planned;
use crate::remote::ldap::Values;
use crate::template::Value;
use crate::template::value::{Fields, field, is_list, is_mapping, one_or_many, type_name};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Existence {
    /// It is made if it is missing, and edited either way.
    Present,
    /// It is edited only as it is made.
    Created,
    /// It is an error if it is missing.
    Required,
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Default,
    Add,
    Delete,
    Replace,
    /// Replaces the passwords with this one, unless it is among them.
    Password,
}

#[derive(Clone, Debug)]
pub struct Edit {
    pub verb: Verb,
    pub attribute: String,
    pub values: Values,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub dn: Dn,
    pub existence: Existence,
    pub edits: Vec<Edit>,
    pub delete_others: bool,
    pub recursive: bool,
    pub exclusive: bool,
    /// A `replace` that lacks the naming value leaves it, and is no error.
    pub implies_naming_values: bool,
}

/// What only the server can say about the entry's passwords.
pub trait Witness {
    fn is_hidden(&mut self, attribute: &Attribute) -> Planned<bool>;
    fn admits(&mut self, attribute: &Attribute, password: &[u8]) -> Planned<bool>;
}

impl Edit {
    pub fn new(verb: Verb, attribute: &str, values: Values) -> Result<Edit> {
        if !is_attribute(attribute) {
            bail!("'{attribute}' is not the name of an attribute");
        }
        Ok(Edit { verb, attribute: attribute.into(), values })
    }

    /// One for each attribute of a directive.
    pub fn all(verb: Verb, directive: &Fields) -> Result<Vec<Edit>> {
        let edit = |(name, values): (&Arc<str>, &Value)| {
            let values = one_or_many(values).iter().map(bytes_of).collect::<Result<_>>();
            Edit::new(verb, name, values.map_err(|error| error.within(name))?)
        };
        directive.iter().map(edit).collect()
    }
}

fn bytes_of(value: &Value) -> Result<Vec<u8>> {
    match value.kind() {
        ValueKind::String | ValueKind::Bytes => Ok(value.as_bytes().unwrap_or_default().into()),
        ValueKind::Bool => Ok(if value.is_true() { "TRUE" } else { "FALSE" }.into()),
        ValueKind::Map if let Some(encoded) = field(value, "base64").filter(|_| value.len() == Some(1)) => {
            from_base64(&encoded.to_string())
        }
        _ if is_mapping(value) || is_list(value) || value.is_none() => {
            bail!("a value must be text, a number, a boolean or {{base64: ...}}, not {}", type_name(value))
        }
        _ => Ok(value.to_string().into()),
    }
}

impl Item {
    pub fn new(dn: Dn, existence: Existence) -> Item {
        Item {
            dn,
            existence,
            edits: Vec::new(),
            delete_others: false,
            recursive: false,
            exclusive: false,
            implies_naming_values: existence == Existence::Created,
        }
    }

    /// `dn` is the entry's real name, which under cn=config may have a number that the task's lacks.
    pub fn apply(
        &self,
        record: &mut Arc<Record>,
        dn: &Dn,
        is_new: bool,
        schema: &Schema,
        witness: &mut dyn Witness,
    ) -> Planned<()> {
        let naming: Vec<_> = dn.naming().iter().map(|(name, value)| (schema.attribute(name), value)).collect();
        let edits = self.edits_by_attribute(schema);
        for (verb, attribute, values) in &edits {
            if is_untouched(*verb, attribute, values, record.values(&attribute.name)) {
                continue;
            }
            let own =
                naming.iter().find(|(naming, _)| naming.name == attribute.name).map(|(_, value)| value.as_slice());
            let values = values.iter().map(|value| respelled(attribute, value, own)).collect();
            let mut list = List::of(record, attribute, schema);
            list.edit(*verb, values, witness)?;
            record.set(&attribute.name, list.stored());
        }
        let is_named = |name: &str| edits.iter().any(|(_, attribute, _)| &*attribute.name == name);
        if self.delete_others {
            let others: Vec<_> =
                record.attributes.keys().filter(|name| !is_named(name)).map(|name| schema.attribute(name)).collect();
            for other in
                others.iter().filter(|other| !other.is("objectClass") && !other.is_operational && !other.is_read_only)
            {
                let names_it = |value: &&Vec<u8>| {
                    naming.iter().any(|(attribute, own)| {
                        attribute.name == other.name && schema.normal(other, own) == schema.normal(other, value)
                    })
                };
                record.set(&other.name, record.values(&other.name).iter().filter(names_it).cloned().collect());
            }
        }
        for (attribute, own) in naming.iter().filter(|(attribute, _)| is_new || is_named(&attribute.name)) {
            let values = record.values(&attribute.name);
            if values.contains(own)
                || values.iter().any(|value| schema.normal(attribute, value) == schema.normal(attribute, own))
            {
                continue;
            }
            let drops_it = |(verb, edited, _): &(Verb, Attribute, _)| {
                edited.name == attribute.name && matches!(verb, Verb::Replace | Verb::Delete)
            };
            if !self.implies_naming_values && edits.iter().any(drops_it) {
                bail!(
                    "naming violation: {} of `{dn}` must keep the value '{}' that names the entry",
                    attribute.name,
                    own.as_bstr()
                );
            }
            record.set(&attribute.name, [values, &[own.to_vec()]].concat());
        }
        Ok(())
    }

    /// Two spellings of one attribute in one directive are one list.
    fn edits_by_attribute(&self, schema: &Schema) -> Vec<(Verb, Attribute, Vec<&[u8]>)> {
        let mut merged: Vec<(Verb, Attribute, Vec<&[u8]>)> = Vec::with_capacity(self.edits.len());
        for edit in &self.edits {
            let (attribute, values) = (schema.attribute(&edit.attribute), edit.values.iter().map(Vec::as_slice));
            match merged.iter_mut().rfind(|(_, earlier, _)| earlier.name == attribute.name) {
                Some((verb, _, earlier))
                    if *verb == edit.verb && *verb != Verb::Delete && self.existence != Existence::Required =>
                {
                    earlier.extend(values)
                }
                _ => merged.push((edit.verb, attribute, values.collect())),
            }
        }
        merged
    }
}

/// The usual case on a converged server, which needs no matching rule.
fn is_untouched(verb: Verb, attribute: &Attribute, values: &[&[u8]], stored: &[Vec<u8>]) -> bool {
    match verb {
        Verb::Default => !stored.is_empty(),
        Verb::Add | Verb::Replace | Verb::Password => {
            values == stored && (!values.is_empty() || !holds_passwords(attribute))
        }
        Verb::Delete => false,
    }
}

fn respelled(attribute: &Attribute, value: &[u8], naming_value: Option<&[u8]>) -> Vec<u8> {
    match naming_value {
        Some(own) if split_name(own).0.is_some() && split_name(own).1 == split_name(value).1 => own.into(),
        _ if attribute.rule == Rule::Boolean
            && let Some(flag) = crate::yaml::boolean(&value.to_str_lossy().into()) =>
        {
            if flag { "TRUE" } else { "FALSE" }.into()
        }
        _ => value.into(),
    }
}
