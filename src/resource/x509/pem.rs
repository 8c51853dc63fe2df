//! Reads PEM in any state of white space, or as base64 or hex of PEM or DER, and writes it in one way.

use bstr::ByteSlice;
use data_encoding::{BASE64, BASE64_NOPAD, HEXLOWER_PERMISSIVE};

use super::der;
use super::document::Certificate;
use crate::bail;
use crate::error::Result;

pub const CERTIFICATE: &str = "CERTIFICATE";
pub const REQUEST: &str = "CERTIFICATE REQUEST";
pub const PKCS7: &str = "PKCS7";

/// The DER of each certificate. Each must parse to its last byte, since PEM that has lost a line is still base64.
pub fn certificates(input: &[u8]) -> Result<Vec<Vec<u8>>> {
    let found = decode(input, CERTIFICATE)?;
    for (index, der) in found.iter().enumerate() {
        Certificate::parse(der).map_err(|error| error.within(format_args!("block {}", index + 1)))?;
    }
    Ok(found)
}

/// The bodies, of which there is at least one. Any damage, and any block of another kind, is an error.
pub fn decode(input: &[u8], label: &str) -> Result<Vec<Vec<u8>>> {
    let found = blocks(input, label).into_iter().collect::<Result<Vec<_>>>()?;
    if found.is_empty() {
        bail!("there is no {} in it, as PEM, DER, base64 or hex", label.to_lowercase());
    }
    Ok(found)
}

/// Each block by itself, so that a sound one can be had from a damaged file.
pub fn blocks(input: &[u8], label: &str) -> Vec<Result<Vec<u8>>> {
    if let Some(found) = plain_blocks(input, label) {
        return found;
    }
    // Hex digits are valid base64 too, so hex comes first.
    let text = packed(input);
    let bytes = HEXLOWER_PERMISSIVE.decode(&text.replace(":", "")).ok().or_else(|| base64(&text));
    bytes.and_then(|bytes| plain_blocks(&bytes, label)).unwrap_or_default()
}

fn plain_blocks(input: &[u8], label: &str) -> Option<Vec<Result<Vec<u8>>>> {
    // No text has such a second byte.
    if let [der::SEQUENCE, 0x81..=0x84, ..] = input {
        return Some(match der::elements(input) {
            Ok(elements) => elements.iter().map(|element| Ok(element.whole.into())).collect(),
            Err(error) => vec![Err(error)],
        });
    }
    let text = packed(input);
    text.contains_str("-----").then(|| marked_blocks(&text, label))
}

fn marked_blocks(text: &[u8], label: &str) -> Vec<Result<Vec<u8>>> {
    let name = label.replace(' ', "");
    let mut pieces = text.split_str("-----BEGIN");
    let is_headless = |between: &[u8]| between.contains_str("-----END");
    let headless = || Err("a block has no BEGIN line".into());
    let mut found = Vec::from_iter(pieces.next().is_some_and(is_headless).then(headless));
    for piece in pieces {
        let (block, after) = piece.split_once_str("-----END").map_or((None, piece), |(a, b)| (Some(a), b));
        found.push(block.ok_or_else(|| "a block has no END line".into()).and_then(|block| body(block, &name)));
        found.extend(is_headless(after).then(headless));
    }
    found
}

fn body(block: &[u8], name: &str) -> Result<Vec<u8>> {
    let (found, body) = block.split_once_str("-----").ok_or("a BEGIN line is damaged")?;
    // Older programs write NEW CERTIFICATE REQUEST and X509 CERTIFICATE.
    if !["", "NEW", "X509"].iter().any(|prefix| found.strip_prefix(prefix.as_bytes()) == Some(name.as_bytes())) {
        bail!("it holds {}", if found.ends_with(b"PRIVATEKEY") { "a private key" } else { "a block of another kind" });
    }
    base64(body).ok_or_else(|| "a block is not valid base64".into())
}

fn base64(text: &[u8]) -> Option<Vec<u8>> {
    BASE64.decode(text).or_else(|_| BASE64_NOPAD.decode(text)).ok()
}

fn packed(input: &[u8]) -> Vec<u8> {
    let text = input.replace(r"\n", "").replace(r"\r", "").replace(r"\t", "").replace("\u{feff}", "");
    text.fields().flatten().copied().collect()
}

pub fn encode(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

/// Whether the text has this block in a form that every program reads.
pub fn is_tidy(text: &[u8], label: &str, der: &[u8]) -> bool {
    [b"\n", text.replace("\r", "").as_slice(), b"\n"].concat().contains_str(format!("\n{}", encode(label, der)))
}
