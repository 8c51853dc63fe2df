//! Subjects: as users write them, as DER, and as they are compared.

use std::fmt;

use bstr::ByteSlice;

use super::der;
use crate::bail;
use crate::error::{Error, Result};
use crate::resource::parameters::{Many, Parameter};
use crate::template::Value;
use crate::template::value::{is_list, is_mapping, one_or_many, pairs};

pub const COMMON_NAME: &str = "2.5.4.3";
pub const EMAIL_ADDRESS: &str = "1.2.840.113549.1.9.1";
const COUNTRY: &str = "2.5.4.6";
pub const UTF8: u8 = 0x0c;
const PRINTABLE: u8 = 0x13;
const TELETEX: u8 = 0x14;
const IA5: u8 = 0x16;
const BMP: u8 = 0x1e;

/// The OID, short name, long name and string type of each attribute.
const ATTRIBUTES: &[(&str, &str, &str, u8)] = &[
    (COMMON_NAME, "CN", "commonName", UTF8),
    (COUNTRY, "C", "countryName", PRINTABLE),
    (EMAIL_ADDRESS, "E", "emailAddress", IA5),
    ("2.5.4.4", "SN", "surname", UTF8),
    ("2.5.4.5", "serialNumber", "serialNumber", PRINTABLE),
    ("2.5.4.7", "L", "localityName", UTF8),
    ("2.5.4.8", "ST", "stateOrProvinceName", UTF8),
    ("2.5.4.9", "street", "streetAddress", UTF8),
    ("2.5.4.10", "O", "organizationName", UTF8),
    ("2.5.4.11", "OU", "organizationalUnitName", UTF8),
    ("2.5.4.12", "title", "title", UTF8),
    ("2.5.4.13", "description", "description", UTF8),
    ("2.5.4.15", "businessCategory", "businessCategory", UTF8),
    ("2.5.4.17", "postalCode", "postalCode", UTF8),
    ("2.5.4.42", "GN", "givenName", UTF8),
    ("2.5.4.43", "initials", "initials", UTF8),
    ("2.5.4.44", "generationQualifier", "generationQualifier", UTF8),
    ("2.5.4.46", "dnQualifier", "dnQualifier", PRINTABLE),
    ("2.5.4.65", "pseudonym", "pseudonym", UTF8),
    ("2.5.4.97", "organizationIdentifier", "organizationIdentifier", UTF8),
    ("0.9.2342.19200300.100.1.1", "UID", "userId", UTF8),
    ("0.9.2342.19200300.100.1.25", "DC", "domainComponent", IA5),
];

/// A distinguished name. String types are no part of it.
#[derive(Clone, Default)]
pub struct Name {
    /// Each attribute's OID and value.
    pub parts: Vec<(String, String)>,
    /// The order was given, and so counts.
    pub is_ordered: bool,
}

parameter!(Name, Any, |value| {
    let mut name = Name { parts: Vec::new(), is_ordered: !is_mapping(value) };
    match value.as_str() {
        Some(text) => name.add_text(text)?,
        None if is_list(value) => one_or_many(value).iter().try_for_each(|item| name.add_item(item))?,
        None => name.add_item(value)?,
    }
    Ok(name)
});

impl Name {
    fn add_item(&mut self, item: &Value) -> Result<()> {
        if !is_mapping(item) {
            return self.add_assignment(&item.to_string());
        }
        for (key, values) in pairs(item) {
            Many::<String>::read(&values)?.0.iter().try_for_each(|value| self.add(&key.to_string(), value))?;
        }
        Ok(())
    }

    /// `/O=a/CN=b` or `O=a, CN=b`, in the order written. A backslash escapes the next character.
    fn add_text(&mut self, text: &str) -> Result<()> {
        let (separator, text) = text.trim().strip_prefix('/').map_or((',', text), |rest| ('/', rest));
        let (mut part, mut characters) = (String::new(), text.chars());
        while let Some(character) = characters.next() {
            match character {
                '\\' => part.extend(characters.next()),
                _ if character == separator => self.add_assignment(&std::mem::take(&mut part))?,
                _ => part.push(character),
            }
        }
        if part.trim().is_empty() { Ok(()) } else { self.add_assignment(&part) }
    }

    fn add_assignment(&mut self, text: &str) -> Result<()> {
        let (key, value) = text.split_once('=').ok_or_else(|| format!("'{text}' is not like CN=name"))?;
        self.add(key.trim(), value.trim())
    }

    pub fn add(&mut self, key: &str, value: &str) -> Result<()> {
        let is_it =
            |oid: &str, short: &str, long: &str| [oid, short, long].iter().any(|name| name.eq_ignore_ascii_case(key));
        let (oid, kind) = match ATTRIBUTES.iter().find(|(oid, short, long, _)| is_it(oid, short, long)) {
            Some((oid, .., kind)) => (*oid, *kind),
            None if der::parse_oid(key).is_some() => (key, UTF8),
            None => {
                let error = Error::new(format!("'{key}' is not an attribute of a subject"));
                return Err(error.nearest(key, ATTRIBUTES.iter().map(|attribute| attribute.2)));
            }
        };
        let is_printable = |c: char| c.is_ascii_alphanumeric() || " '()+,-./:=?".contains(c);
        match (oid, kind) {
            _ if value.is_empty() => bail!("{key} cannot be empty"),
            (COUNTRY, _) if value.len() != 2 => bail!("a country has two letters, unlike '{value}'; quote \"NO\""),
            (COMMON_NAME, _) if value.chars().count() > 64 => bail!("a common name has at most 64 characters"),
            (_, IA5) if !value.is_ascii() => bail!("{key} must be ASCII"),
            (_, PRINTABLE) if !value.chars().all(is_printable) => bail!("{key} cannot hold '{value}'"),
            _ => self.parts.push((oid.into(), value.into())),
        }
        Ok(())
    }

    pub fn parse(name: &[u8]) -> Name {
        let part = |pair: der::Element<'_>| match der::inside(pair.whole)[..] {
            [oid, value] => Some((der::dotted(oid.content), decode_string(value))),
            _ => None,
        };
        let parts = der::inside(name).into_iter().flat_map(|set| der::inside(set.whole)).filter_map(part);
        Name { parts: parts.collect(), is_ordered: true }
    }

    pub fn der(&self) -> Vec<u8> {
        der::sequence(self.parts.iter().map(|(oid, value)| {
            let kind = ATTRIBUTES.iter().find(|known| known.0 == oid).map_or(UTF8, |known| known.3);
            der::element(der::SET, der::sequence([der::oid(oid), der::element(kind, value)]))
        }))
    }

    pub fn is_met_by(&self, found: &Name) -> bool {
        let [mut wanted, mut found] = [self.parts.clone(), found.parts.clone()];
        if !self.is_ordered {
            wanted.sort();
            found.sort();
        }
        wanted == found
    }

    pub fn values<'a>(&'a self, oid: &'a str) -> impl Iterator<Item = &'a str> {
        self.parts.iter().filter(move |part| part.0 == oid).map(|part| part.1.as_str())
    }

    pub fn with_long_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parts.iter().map(|(oid, value)| {
            (ATTRIBUTES.iter().find(|known| known.0 == oid).map_or(oid.as_str(), |known| known.2), value.as_str())
        })
    }
}

fn decode_string(value: der::Element<'_>) -> String {
    match value.tag {
        BMP => {
            let units: Vec<_> = value.content.as_chunks().0.iter().map(|pair| u16::from_be_bytes(*pair)).collect();
            String::from_utf16_lossy(&units)
        }
        TELETEX => value.content.iter().copied().map(char::from).collect(),
        _ => value.content.to_str_lossy().into_owned(),
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |(oid, value): &(String, String)| {
            let short = ATTRIBUTES.iter().find(|known| known.0 == oid).map_or(oid.as_str(), |known| known.1);
            format!("{short}={}", value.replace('\\', r"\\").replace(',', r"\,"))
        };
        f.write_str(&self.parts.iter().map(part).collect::<Vec<_>>().join(", "))
    }
}
