//! The `{n}` that OpenLDAP puts on ordered values, and in the names of entries under cn=config.

use bstr::ByteSlice;

use super::dn::{Dn, Key, Rdn};
use crate::bail;
use crate::error::Result;

pub fn config_key() -> Key {
    Key("cn=config\n".into())
}

pub fn split_number(value: &[u8]) -> (Option<i64>, &[u8]) {
    let split = || {
        let (digits, rest) = value.strip_prefix(b"{")?.split_once_str("}")?;
        Some((Some(digits.to_str().ok()?.parse().ok()?), rest))
    };
    split().unwrap_or((None, value))
}

pub fn numbered(number: impl std::fmt::Display, bare: &[u8]) -> Vec<u8> {
    [format!("{{{number}}}").as_bytes(), bare].concat()
}

/// The number, wherever it stands, and the rest in lower case: `{1}mdb` and `module{0}` both have one.
pub fn split_name(value: &[u8]) -> (Option<i64>, Vec<u8>) {
    let (before, from_brace) = value.split_at(value.find_byte(b'{').unwrap_or(0));
    let (number, after) = split_number(from_brace);
    (number, [before, after].concat().to_ascii_lowercase())
}

/// The level that `wanted` means among its siblings. One that is new gets the number that the server would give it.
pub fn resolve(wanted: &Rdn, parent: &Dn, siblings: &[Rdn]) -> Result<Rdn> {
    let [(attribute, value)] = &wanted[..] else { return Ok(wanted.clone()) };
    let (number, bare) = split_name(value);
    let kin =
        siblings.iter().filter_map(|sibling| sibling.first()).filter(|(name, _)| name.eq_ignore_ascii_case(attribute));
    let kin: Vec<_> = kin.map(|sibling| (split_name(&sibling.1), sibling)).collect();
    let is = |name: &str| attribute.eq_ignore_ascii_case(name);
    let in_schemas = parent.to_string().eq_ignore_ascii_case("cn=schema,cn=config");
    // There can be several databases of one kind, but an overlay or a schema with another number is the same one.
    let is_unique = is("olcOverlay") || in_schemas;
    let mut namesakes: Vec<_> = kin.iter().filter(|((_, name), _)| *name == bare).collect();
    if number.is_some() && (!is_unique || namesakes.iter().any(|((theirs, _), _)| *theirs == number)) {
        namesakes.retain(|((theirs, _), _)| *theirs == number);
    }
    let next = kin.iter().filter_map(|((number, _), _)| *number).max().map_or(0, |last| last.saturating_add(1));
    let value = match namesakes[..] {
        [(_, only)] => only.1.clone(),
        [(_, first), (_, second), ..] => {
            bail!(
                "`{attribute}={},{parent}` could be {} or {}; give its number",
                value.as_bstr(),
                first.1.as_bstr(),
                second.1.as_bstr()
            )
        }
        [] if number.is_some() => value.clone(),
        [] if is("cn") && bare == b"module" => [&value[..], &numbered(next, b"")].concat(),
        [] if is_unique || is("olcDatabase") => numbered(next, value),
        [] => value.clone(),
    };
    Ok(vec![(attribute.clone(), value)])
}
