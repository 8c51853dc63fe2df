//! Texts that must never be shown. Whoever learns one registers it, and the report masks it everywhere.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use data_encoding::BASE64;
use parking_lot::RwLock;

pub const MASK: &str = "********";

/// Masking a shorter text would garble every message and give the secret away by doing so.
const SHORTEST_MASKED: usize = 4;

/// A shorter piece of base64 would turn up by chance, as in a certificate.
const SHORTEST_IN_BASE64: usize = 8;

/// By their first bytes, so that masking costs little more with a large vault than with one password.
static KNOWN: RwLock<BTreeMap<[u8; SHORTEST_MASKED], BTreeSet<String>>> = RwLock::new(BTreeMap::new());

/// Has `text` masked in all later output, line by line, since a diff shows lines apart.
pub fn register(text: &str) {
    let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_MASKED);
    let mut known = KNOWN.write();
    for spelling in lines.flat_map(|line| spellings(line).into_iter().chain(in_base64(line))) {
        if let Some(&start) = spelling.as_bytes().first_chunk() {
            known.entry(start).or_default().insert(spelling);
        }
    }
}

/// A line as it is, and as it looks between the quotes of JSON, Python, YAML and the shell.
fn spellings(line: &str) -> [String; 6] {
    let escaped = line.replace('\\', r"\\").replace('\t', r"\t");
    let in_json = escaped.replace('"', r#"\""#);
    let ascii = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!(r"\u{unit:04x}"),
    };
    let in_ascii_json = in_json.encode_utf16().map(ascii).collect();
    [
        line.into(),
        in_json,
        in_ascii_json,
        escaped.replace('\'', r"\'"),
        line.replace('\'', "''"),
        line.replace('\'', r#"'"'"'"#),
    ]
}

/// A line encoded by itself, and the characters that it alone decides inside a longer text, at each of the three offsets.
fn in_base64(line: &str) -> impl Iterator<Item = String> {
    let inside = (0..3usize).map(|offset| {
        let encoded = BASE64.encode(&[&[0; 2][..offset], line.as_bytes()].concat());
        encoded[(offset * 8).div_ceil(6)..(offset + line.len()) * 8 / 6].to_owned()
    });
    inside.chain([BASE64.encode(line.as_bytes())]).filter(|piece| piece.len() >= SHORTEST_IN_BASE64)
}

pub fn is_registered(text: &str) -> bool {
    let line = text.lines().next().unwrap_or_default().trim();
    line.as_bytes().first_chunk().is_some_and(|start| KNOWN.read().get(start).is_some_and(|alike| alike.contains(line)))
}

/// Secrets that overlap get one mask, so that no part of either stays readable.
pub fn mask(text: &str) -> Cow<'_, str> {
    let (known, mut masked, mut done) = (KNOWN.read(), String::new(), 0);
    for (at, start) in text.as_bytes().array_windows().enumerate() {
        let found = known.get(start).into_iter().flatten().filter(|secret| text[at..].starts_with(*secret));
        if let Some(length) = found.map(String::len).max() {
            if at >= done {
                masked.extend([&text[done..at], MASK]);
            }
            done = done.max(at + length);
        }
    }
    if done == 0 { Cow::Borrowed(text) } else { Cow::Owned(masked + &text[done..]) }
}

/// A password or passphrase. It cannot be printed, and is masked should it come back in other text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Secret(Arc<str>);

impl Secret {
    pub fn new(text: &str) -> Secret {
        register(text);
        Secret(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Bytes that no one can predict.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut bytes).expect("the system has no randomness");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_is_masked_wherever_the_secret_lies_in_it() {
        register("tiger-lily");
        let masked = |text: &str| mask(&BASE64.encode(text.as_bytes())).into_owned();
        assert_eq!(masked("tiger-lily"), MASK);
        assert_eq!(masked("ops:tiger-lily\n"), "b3BzOn********kK");
        assert_eq!(masked("root:tiger-lily"), "cm9vdDp********");
    }

    #[test]
    fn secrets_that_overlap_leave_nothing_readable() {
        register("émeute-1\nute-1-more");
        assert_eq!(mask("à émeute-1-more, émeute-1!"), "à ********, ********!");
    }
}
