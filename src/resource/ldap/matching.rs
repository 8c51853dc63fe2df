//! When two values are the same: by the attribute's matching rule, or as the server stores them.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use icu_normalizer::ComposingNormalizerBorrowed;

use super::dn::{self, Dn, Key, LEVEL_END};
use super::numbering::split_number;
use super::schema::{Attribute, Schema};

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// The server cannot compare values, so it can only replace them all.
    None,
    Bytes,
    Boolean,
    CaseExact,
    CaseIgnore,
    /// Lines with `$` between them.
    CaseIgnoreList,
    Numeric,
    Telephone,
    Time,
    Dn,
    Oid,
}

impl Rule {
    /// `syntax` is the last part of a standard syntax's OID.
    pub fn of(equality: Option<&str>, syntax: Option<&str>) -> Rule {
        match (equality.map(str::to_lowercase).as_deref(), syntax) {
            (_, Some("7")) => Rule::Boolean,
            (_, Some("12" | "34")) | (Some("distinguishednamematch" | "uniquemembermatch"), _) => Rule::Dn,
            (None, _) => Rule::None,
            (
                Some(
                    "caseignorematch" | "caseignoreia5match" | "uuidmatch" | "2.5.13.2" | "1.3.6.1.4.1.1466.109.114.2",
                ),
                _,
            ) => Rule::CaseIgnore,
            (Some("caseexactmatch" | "caseexactia5match" | "2.5.13.5" | "1.3.6.1.4.1.1466.109.114.1"), _) => {
                Rule::CaseExact
            }
            (Some("caseignorelistmatch" | "2.5.13.11"), _) => Rule::CaseIgnoreList,
            (Some("numericstringmatch" | "2.5.13.8"), _) => Rule::Numeric,
            (Some("telephonenumbermatch" | "2.5.13.20"), _) => Rule::Telephone,
            (Some("generalizedtimematch" | "2.5.13.27"), _) => Rule::Time,
            (Some("objectidentifiermatch" | "2.5.13.0"), _) => Rule::Oid,
            _ => Rule::Bytes,
        }
    }
}

/// In Unicode's compatibility form, with single blanks between words and none outside.
fn prepared(text: &str, ignores_case: bool) -> String {
    let text = if text.is_ascii() { text.into() } else { ComposingNormalizerBorrowed::new_nfkc().normalize(text) };
    let mut words = String::with_capacity(text.len());
    for word in text.split(' ').filter(|word| !word.is_empty()) {
        words.extend((!words.is_empty()).then_some(' '));
        words.push_str(word);
    }
    if ignores_case { words.to_lowercase() } else { words }
}

fn instant(text: &str) -> Option<String> {
    let text = text.replace('Z', "+0000");
    let patterns = ["%Y%m%d%H%M%S%.f%z", "%Y%m%d%H%M%z", "%Y%m%d%H%z"];
    patterns.iter().find_map(|pattern| jiff::Timestamp::strptime(pattern, &text).ok()).map(|time| time.to_string())
}

/// `/usr/lib/ldap/memberof.la` and `memberof` load the same.
fn module_name(text: &str) -> String {
    let (file, arguments) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    let name = file.rsplit('/').next().unwrap_or(file);
    format!("{} {arguments}", name.strip_suffix(".la").or(name.strip_suffix(".so")).unwrap_or(name))
}

/// A DN can hold DNs, but not without end.
const MAX_NESTED_DNS: usize = 4;

impl Schema {
    /// The form that the matching rule compares.
    pub fn normal(&self, attribute: &Attribute, value: &[u8]) -> Vec<u8> {
        self.normal_within(attribute, value, 0)
    }

    fn normal_within(&self, attribute: &Attribute, value: &[u8], depth: usize) -> Vec<u8> {
        let Ok(text) = value.to_str() else { return value.into() };
        let normal = match attribute.rule {
            _ if attribute.is("olcModuleLoad") => module_name(text),
            Rule::None | Rule::Bytes | Rule::Boolean => text.into(),
            Rule::CaseExact => prepared(text, false),
            Rule::CaseIgnore => prepared(text, true),
            Rule::CaseIgnoreList => text.split('$').map(|line| prepared(line, true)).collect::<Vec<_>>().join("$"),
            Rule::Numeric => text.replace(' ', ""),
            Rule::Telephone => text.replace([' ', '-'], ""),
            Rule::Time => instant(text).unwrap_or_else(|| text.into()),
            Rule::Dn
                if depth < MAX_NESTED_DNS
                    && let Ok(dn) = Dn::parse(text) =>
            {
                self.key_within(&dn, depth + 1).0
            }
            Rule::Dn => text.into(),
            Rule::Oid if let Some(class) = self.class(value) => class.name.to_lowercase(),
            Rule::Oid => self.attribute(text.trim()).name.to_lowercase(),
        };
        normal.into_bytes()
    }

    /// With each attribute's first name, since not every server resolves an alias in a DN.
    pub fn spelled(&self, dn: &Dn) -> String {
        let part = |(name, value): &(String, Vec<u8>)| (self.attribute(name).name.to_string(), value.clone());
        Dn(dn.0.iter().map(|level| level.iter().map(part).collect()).collect()).to_string()
    }

    pub fn key(&self, dn: &Dn) -> Key {
        self.key_within(dn, 0)
    }

    fn key_within(&self, dn: &Dn, depth: usize) -> Key {
        let part = |(name, value): &(String, Vec<u8>)| {
            let attribute = self.attribute(name);
            let mut part = attribute.name.to_ascii_lowercase() + "=";
            dn::escape(&self.normal_within(&attribute, value, depth), &mut part);
            part
        };
        let mut key = String::new();
        for level in dn.0.iter().rev() {
            let mut parts: Vec<_> = level.iter().map(part).collect();
            parts.sort();
            key.push_str(&parts.join("+"));
            key.push(LEVEL_END);
        }
        Key(key)
    }

    /// The form that `replace` compares: the bytes, except where a server respells what it is sent.
    pub fn exact(&self, attribute: &Attribute, value: &[u8]) -> Vec<u8> {
        let is_respelled = matches!(attribute.rule, Rule::Dn | Rule::Oid)
            || attribute.is("olcModuleLoad")
            || !attribute.is_known && attribute.is("objectClass");
        if is_respelled { self.normal(attribute, value) } else { value.into() }
    }

    /// Whether a server that was sent one list would hold the other.
    pub fn stores_alike(&self, attribute: &Attribute, sent: &[Vec<u8>], found: &[Vec<u8>]) -> bool {
        let form = |value: &Vec<u8>| match split_number(value) {
            (number, bare) if attribute.is_ordered => (number, self.exact(attribute, bare)),
            _ => (None, self.exact(attribute, value)),
        };
        sent == found || sent.iter().map(form).collect::<BTreeSet<_>>() == found.iter().map(form).collect()
    }
}
