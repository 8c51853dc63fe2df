//! The usual refusals, foreseen in check mode. A real run leaves it to the server to refuse in its own words.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::dn::Dn;
use super::facts::{Pending, Touch};
use super::picture::{Frame, Picture};
use super::schema::Schema;
use crate::error::Error;
use crate::host::{Host, Planned, Stop};

pub fn check(host: &mut Host<'_>, picture: &mut Picture) -> Planned<()> {
    // Then the schema and the suffixes that were read are not those that the entries will meet.
    if Pending::all(host).iter().any(|pending| pending.0 == Touch::Structure) {
        return Ok(());
    }
    let refusal =
        |dn: &str, fault: &str| Stop::Missing(Error::new(format!("the LDAP server would refuse `{dn}`: {fault}")));
    let (directory, mut parents) = (picture.directory.clone(), Vec::new());
    for (key, frame) in picture.changes().into_iter().filter(|(_, frame)| frame.after.is_some()) {
        let is_data = directory.contexts.iter().any(|top| key.is_within(top));
        if let Some(fault) = violation(&directory.schema, frame).filter(|_| is_data) {
            return Err(refusal(&frame.dn, &fault));
        }
        if frame.before.is_none() && is_data && !directory.contexts.contains(key) {
            parents.push((key.parent(), Dn::parse(&frame.dn)?));
        }
    }
    for (parent, dn) in parents.iter().filter(|(parent, _)| !picture.frames.contains_key(parent)) {
        host.want(&picture.named(parent, &dn.parent()));
    }
    for (parent, dn) in parents {
        if picture.frame(host, &parent, &dn.parent())?.after.is_none() {
            return Err(refusal(&dn.to_string(), "its parent does not exist (no such object)"));
        }
    }
    Ok(())
}

/// Only what the change brings about counts, since the entry may have attributes that cannot be read.
fn violation(schema: &Schema, frame: &Frame) -> Option<String> {
    let (before, after) = frame.records();
    let names = after.values("objectClass");
    if schema.is_empty() || names.is_empty() {
        return None;
    }
    if let Some(unknown) = names.iter().find(|name| schema.class(name).is_none()) {
        return Some(format!("the objectClass '{}' is not defined", unknown.as_bstr()));
    }
    let classes = schema.lineage(names);
    for class in &classes {
        let is_lost = |name: &&String| {
            let name = schema.attribute(name).name;
            let is_held = after.attributes.keys().any(|held| held.split(';').next() == Some(&name));
            !is_held && (frame.before.is_none() || !before.values(&name).is_empty())
        };
        if let Some(name) = class.required.iter().find(is_lost) {
            return Some(format!("the object class '{}' requires the attribute '{name}'", class.name));
        }
    }
    let is_open = classes.iter().any(|class| class.name == "extensibleObject");
    let allowed: HashSet<_> = classes
        .iter()
        .flat_map(|class| class.required.iter().chain(&class.allowed))
        .map(|name| name.to_lowercase())
        .collect();
    before.differing(after).filter(|name| !after.values(name).is_empty()).find_map(|name| {
        match schema.attribute(name) {
            it if !it.is_known && (schema.is_openldap || !is_open) => {
                Some(format!("the attribute type {name} is undefined"))
            }
            it if it.is_single && after.values(name).len() > 1 => Some(format!("{name} cannot have multiple values")),
            it if !is_open
                && !it.is_operational
                && !allowed.contains(&it.base().to_lowercase())
                && !allowed.iter().any(|other| schema.attribute(other).is(it.base())) =>
            {
                Some(format!("the attribute '{name}' is not allowed by its object classes"))
            }
            _ => None,
        }
    })
}
