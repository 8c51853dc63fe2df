//! A file as lines that keep their bytes, and the encodings that a task can name.

use std::ops::Range;

use bstr::ByteSlice;

use crate::bail;
use crate::error::Result;
use crate::template::pattern::Pattern;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Lines {
    /// Each with its ending.
    pub lines: Vec<Vec<u8>>,
    /// What a new line ends in: whatever the first line does.
    pub ending: &'static [u8],
    has_mark: bool,
}

/// A line without its ending.
pub fn bare(line: &[u8]) -> &[u8] {
    line.trim_end_with(|c| c == '\r' || c == '\n')
}

/// A line as a regular expression sees it: with its newline, which `\s` can match, and never a carriage return.
pub fn searched(line: &[u8]) -> String {
    decode(bare(line)) + if line.ends_with(b"\n") { "\n" } else { "" }
}

impl Lines {
    /// Where the lines are that `wanted` holds, which may be several.
    pub fn places_of(&self, wanted: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let parts: Vec<_> = bare(wanted).split_str("\n").map(bare).collect();
        let places = self.lines.windows(parts.len()).enumerate();
        places
            .filter(move |(_, lines)| lines.iter().map(|line| bare(line)).eq(parts.iter().copied()))
            .map(|(start, lines)| start..start + lines.len())
    }

    pub fn of(bytes: &[u8]) -> Lines {
        let text = bytes.strip_prefix(BYTE_ORDER_MARK);
        let lines: Vec<_> = text.unwrap_or(bytes).lines_with_terminator().map(<[u8]>::to_vec).collect();
        let ending: &[u8] = if lines.first().is_some_and(|line| line.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
        Lines { lines, ending, has_mark: text.is_some() }
    }

    pub fn bytes(&self) -> Vec<u8> {
        [if self.has_mark { BYTE_ORDER_MARK } else { b"" }, &self.lines.concat()].concat()
    }

    pub fn insert(&mut self, position: usize, line: &[u8]) {
        if let Some(previous) = self.lines[..position].last_mut().filter(|line| !line.ends_with(b"\n")) {
            previous.extend(self.ending);
        }
        self.lines.insert(position, [bare(line), self.ending].concat());
    }

    /// Returns whether the line was another.
    pub fn set(&mut self, position: usize, line: &[u8]) -> bool {
        let differs = !self.places_of(line).any(|place| place.contains(&position));
        if differs {
            self.lines[position] = [bare(line), self.ending].concat();
        }
        differs
    }

    /// The last line that fits, or the first.
    pub fn pick(&self, first: bool, fits: impl Fn(&[u8]) -> Result<bool>) -> Result<Option<usize>> {
        let count = self.lines.len();
        for index in (0..count).map(|index| if first { index } else { count - 1 - index }) {
            if fits(&self.lines[index])? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

parameters! {
    /// Where something new goes.
    pub struct Anchor {
        /// It goes after the last line that this matches, or else at the end. `EOF` is the end.
        insertafter: Option<String>,
        /// It goes before the last line that this matches, or else at the end. `BOF` is the start.
        insertbefore: Option<String>,
    }
}

impl Anchor {
    pub fn check(&self) -> Result<()> {
        if self.insertafter.is_some() && self.insertbefore.is_some() {
            bail!("`insertbefore` cannot be given along with `insertafter`");
        }
        self.insertafter.iter().chain(&self.insertbefore).try_for_each(|pattern| Pattern::new(pattern).map(drop))
    }

    pub fn position(&self, text: &Lines, first: bool) -> Result<usize> {
        let find = |pattern: &str| {
            let pattern = Pattern::new(pattern)?;
            text.pick(first, |line| pattern.is_match(&searched(line)))
        };
        let position = match (self.insertbefore.as_deref(), self.insertafter.as_deref()) {
            (Some("BOF"), _) | (_, Some("BOF")) => Some(0),
            (Some(pattern), _) => find(pattern)?,
            (_, Some(pattern)) if pattern != "EOF" => find(pattern)?.map(|index| index + 1),
            _ => None,
        };
        Ok(position.unwrap_or(text.lines.len()))
    }
}

/// Bytes that are not UTF-8 are carried as the last 256 code points, which are for private use.
const STRAY_BYTES: u32 = 0x10ff00;

/// Text for a regular expression, from which [`encode`] gives the same bytes back.
pub fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for (start, end, character) in bytes.char_indices() {
        match bytes[start..end].is_utf8() && u32::from(character) < STRAY_BYTES {
            true => text.push(character),
            false => {
                text.extend(bytes[start..end].iter().filter_map(|byte| char::from_u32(STRAY_BYTES + u32::from(*byte))))
            }
        }
    }
    text
}

pub fn encode(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character).checked_sub(STRAY_BYTES) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8 {
        marked: bool,
    },
    /// Each code point up to this one is a byte.
    Bytes(u8),
    Utf16 {
        big_endian: bool,
        marked: bool,
    },
}

parameter!(Encoding, Text, |value| Ok(match &*value.to_string().to_lowercase().replace(['-', '_'], "") {
    "utf8" => Encoding::Utf8 { marked: false },
    "utf8sig" => Encoding::Utf8 { marked: true },
    "ascii" | "usascii" => Encoding::Bytes(0x7f),
    "latin1" | "iso88591" => Encoding::Bytes(0xff),
    "utf16" => Encoding::Utf16 { big_endian: false, marked: true },
    "utf16le" => Encoding::Utf16 { big_endian: false, marked: false },
    "utf16be" => Encoding::Utf16 { big_endian: true, marked: false },
    _ => bail!("`{value}` is not one of utf-8, utf-8-sig, ascii, latin-1, utf-16, utf-16-le, utf-16-be"),
}));

impl Encoding {
    pub fn decode(self, bytes: &[u8]) -> Result<String> {
        Ok(match self {
            Encoding::Utf8 { .. } => decode(bytes),
            Encoding::Bytes(_) => bytes.iter().copied().map(char::from).collect(),
            Encoding::Utf16 { big_endian, marked } => {
                let big_endian = big_endian || (marked && bytes.starts_with(b"\xfe\xff"));
                let (pairs, odd) = bytes.as_chunks();
                let units: Vec<_> = pairs
                    .iter()
                    .copied()
                    .map(if big_endian { u16::from_be_bytes } else { u16::from_le_bytes })
                    .collect();
                String::from_utf16(&units).ok().filter(|_| odd.is_empty()).ok_or("the file is not UTF-16 text")?
            }
        })
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        let marked = matches!(self, Encoding::Utf8 { marked: true } | Encoding::Utf16 { marked: true, .. });
        let text = if marked && !text.starts_with('\u{feff}') { &format!("\u{feff}{text}") } else { text };
        match self {
            Encoding::Utf8 { .. } => Ok(encode(text)),
            Encoding::Bytes(last) => {
                let byte = |character| u8::try_from(character).ok().filter(|byte| *byte <= last);
                text.chars()
                    .map(byte)
                    .collect::<Option<_>>()
                    .ok_or_else(|| "the text has a character that the encoding lacks".into())
            }
            Encoding::Utf16 { big_endian, .. } => {
                Ok(text.encode_utf16().flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_bytes_survive_being_text() {
        for bytes in [&b"caf\xe9\xff\0"[..], "é\u{fffd}\u{10ff41}".as_bytes(), b"\xf0\x9f"] {
            assert_eq!(encode(&decode(bytes)), bytes);
        }
    }
}
