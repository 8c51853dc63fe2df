//! A subtree as one `ldap` task, without its secrets.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::connection::Connection;
use super::dn::Dn;
use super::facts::{Listing, Reach, Stored};
use super::masking::masked;
use super::record::Record;
use super::schema::Schema;
use crate::host::{Host, Planned};
use crate::resource::import::{BIND_PASSWORD, Imported, literal};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{bail, fields};

/// Bytes that a playbook would not show as they are go in base64.
fn value(bytes: &[u8]) -> Value {
    let is_plain = |c: char| c.is_alphanumeric() || c.is_ascii_graphic() || c == ' ';
    match std::str::from_utf8(bytes) {
        Ok(text) if text.chars().all(is_plain) => literal(text),
        _ => Value::from_pairs(fields! {"base64" => data_encoding::BASE64.encode(bytes)}),
    }
}

fn entry<'a>(record: &'a Record, schema: &Schema, secret: &mut BTreeSet<&'a str>) -> Value {
    let mut attributes = Fields::new();
    for (name, values) in record.attributes.iter().sorted_by_key(|(name, _)| &***name != "objectClass") {
        if values.iter().any(|value| masked(name, value) != *value) {
            secret.insert(name);
        } else if !schema.attribute(name).is_read_only {
            let values =
                if let [only] = &values[..] { value(only) } else { values.iter().map(|it| value(it)).collect() };
            attributes.insert(name.clone(), values);
        }
    }
    Value::from_pairs(fields! {"dn" => literal(&record.dn), "replace" => Value::from_pairs(attributes)})
}

pub fn import(host: &mut Host<'_>, connection: &Connection, base: &str) -> Planned<Imported> {
    connection.validate()?;
    let directory = connection.open(host)?;
    let top = Stored { directory: directory.clone(), key: directory.schema.key(&Dn::parse(base)?), dn: base.into() };
    let listed = host.get(&Listing(top, Reach::Subtree))?;
    if listed.is_cut {
        bail!("the server's size limit keeps entries back; bind as someone who has none, with --bind-dn");
    }
    if listed.entries.is_empty() {
        bail!("there is no entry {base}, or it may not be read");
    }
    let (mut imported, mut secret) = (Imported::default(), BTreeSet::new());
    let entries: Value = listed.entries.values().map(|record| entry(record, &directory.schema, &mut secret)).collect();
    let password = connection.bind_pw.as_ref().map(|_| format!("{{{{ {BIND_PASSWORD} }}}}"));
    let arguments = fields! {
        "server_uri" => Some(connection.server_uri.text.as_str()).filter(|uri| *uri != "ldapi:///").map(literal),
        "start_tls" => connection.start_tls.then_some(true),
        "bind_dn" => connection.bind_dn.as_deref().map(literal),
        "bind_pw" => password.clone(),
        "entries" => entries,
    };
    imported.task(&format!("Entries of {base}"), "ldap", arguments);
    let found = if secret.is_empty() { "none could be read".into() } else { secret.iter().join(", ") };
    imported.note(format!("Left out passwords and other secret values: {found}."));
    if password.is_some() {
        imported.note(format!("Set {BIND_PASSWORD}, as from a vault, before running this."));
    }
    Ok(imported)
}
