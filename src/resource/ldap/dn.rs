//! Distinguished names, as RFC 4514 has them and with the blanks and quotes that servers also take.

use std::fmt;

use crate::bail;
use crate::error::Result;

/// The attributes and values of one level.
pub type Rdn = Vec<(String, Vec<u8>)>;

/// The entry's own level comes first.
#[derive(Clone, Debug, PartialEq)]
pub struct Dn(pub Vec<Rdn>);

parameter!(Dn, Text, |value| match Dn::parse(&String::read(value)?)? {
    Dn(levels) if levels.is_empty() => bail!("a DN cannot be empty"),
    dn => Ok(dn),
});

impl Dn {
    pub fn parse(text: &str) -> Result<Dn> {
        levels(text.as_bytes()).map(Dn).map_err(|error| error.within(format_args!("'{text}' is not a DN")))
    }

    pub fn parent(&self) -> Dn {
        Dn(self.0.iter().skip(1).cloned().collect())
    }

    /// What the entry is named by.
    pub fn naming(&self) -> &[(String, Vec<u8>)] {
        self.0.first().map_or(&[], Vec::as_slice)
    }
}

/// A name or an OID, perhaps with options.
pub fn is_attribute(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.;".contains(&byte))
}

fn levels(mut rest: &[u8]) -> Result<Vec<Rdn>> {
    let (mut levels, mut level) = (Vec::new(), Vec::new());
    if rest.trim_ascii().is_empty() {
        return Ok(levels);
    }
    loop {
        let equals = rest.iter().position(|byte| *byte == b'=').ok_or("each part must be like name=value")?;
        let name = String::from_utf8_lossy(rest[..equals].trim_ascii());
        if !is_attribute(&name) {
            bail!("'{name}' is not an attribute; a comma in a value needs a backslash");
        }
        rest = rest[equals + 1..].trim_ascii_start();
        level.push((name.into_owned(), value(&mut rest)?));
        match rest.split_off_first() {
            Some(b'+') => {}
            Some(b',' | b';') => levels.push(std::mem::take(&mut level)),
            Some(_) => bail!("there is text after a closing quote"),
            None => {
                levels.push(level);
                return Ok(levels);
            }
        }
    }
}

fn value(rest: &mut &[u8]) -> Result<Vec<u8>> {
    let is_quoted = rest.starts_with(b"\"");
    *rest = &rest[usize::from(is_quoted)..];
    // Blanks at the end count only where they are escaped.
    let (mut value, mut length) = (Vec::new(), 0);
    loop {
        match (rest.first().copied(), is_quoted) {
            (None, true) => bail!("a quote is never closed"),
            (Some(b'"'), true) => {
                *rest = rest[1..].trim_ascii_start();
                return Ok(value);
            }
            (None | Some(b',' | b';' | b'+'), false) => {
                value.truncate(length);
                return Ok(value);
            }
            (Some(b'\\'), _) => {
                let hex = rest.get(1..3).and_then(|digits| data_encoding::HEXLOWER_PERMISSIVE.decode(digits).ok());
                value
                    .push(*hex.as_ref().and_then(|hex| hex.first()).or(rest.get(1)).ok_or("it ends with a backslash")?);
                *rest = &rest[if hex.is_some() { 3 } else { 2 }..];
                length = value.len();
            }
            (Some(byte), _) => {
                value.push(byte);
                *rest = &rest[1..];
                length = if byte.is_ascii_whitespace() { length } else { value.len() };
            }
        }
    }
}

pub fn escape(value: &[u8], into: &mut String) {
    let hex = |byte: u8, into: &mut String| into.push_str(&format!("\\{byte:02X}"));
    let start = into.len();
    for chunk in value.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                _ if c.is_ascii_control() => hex(c as u8, into),
                ' ' | '#' if into.len() == start => hex(c as u8, into),
                ',' | '+' | '"' | '\\' | '<' | '>' | ';' => into.extend(['\\', c]),
                _ => into.push(c),
            }
        }
        chunk.invalid().iter().for_each(|byte| hex(*byte, into));
    }
    if into.len() > start && into.ends_with(' ') {
        into.pop();
        hex(b' ', into);
    }
}

impl fmt::Display for Dn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for level in &self.0 {
            for (index, (name, value)) in level.iter().enumerate() {
                text.extend((!text.is_empty()).then_some(if index == 0 { ',' } else { '+' }));
                text.extend([name, "="]);
                escape(value, &mut text);
            }
        }
        f.write_str(&text)
    }
}

/// What all spellings of one DN have in common. An entry's key begins with its parent's, so a subtree is a range.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub String);

/// Follows each level. Escaping keeps it out of values.
pub const LEVEL_END: char = '\n';

impl Key {
    pub fn parent(&self) -> Key {
        let end = self.0.trim_end_matches(LEVEL_END).rfind(LEVEL_END).map_or(0, |index| index + 1);
        Key(self.0[..end].into())
    }

    pub fn depth(&self) -> usize {
        self.0.matches(LEVEL_END).count()
    }

    /// It is `top`, or below it.
    pub fn is_within(&self, top: &Key) -> bool {
        self.0.starts_with(&top.0)
    }
}
