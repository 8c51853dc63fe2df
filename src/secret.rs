//! Texts that must never be shown. Whoever learns one registers it, and the report masks it everywhere.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;

pub const MASK: &str = "********";

/// Masking a shorter text would garble every message and give the secret away by doing so.
const SHORTEST_MASKED: usize = 4;

/// Longest first, so that a secret inside another does not leave the rest of that one readable.
static KNOWN: RwLock<BTreeSet<(Reverse<usize>, String)>> = RwLock::new(BTreeSet::new());

/// Has `text` masked in all later output, line by line, since a diff shows lines apart.
pub fn register(text: &str) {
    let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_MASKED);
    KNOWN.write().extend(lines.flat_map(spellings).map(|line| (Reverse(line.len()), line)));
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

pub fn is_registered(text: &str) -> bool {
    text.lines().next().is_some_and(|line| KNOWN.read().contains(&(Reverse(line.trim().len()), line.trim().to_owned())))
}

pub fn mask(text: &str) -> Cow<'_, str> {
    KNOWN.read().iter().fold(Cow::Borrowed(text), |text, (_, secret)| match text.contains(secret) {
        true => Cow::Owned(text.replace(secret, MASK)),
        false => text,
    })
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
