//! The few shapes of DER that certificates are made of.

use x509_parser::asn1_rs::{Any, FromDer, Oid};

use crate::error::Result;

pub const BOOLEAN: u8 = 0x01;
pub const INTEGER: u8 = 0x02;
pub const BITS: u8 = 0x03;
pub const OCTETS: u8 = 0x04;
pub const OID: u8 = 0x06;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;
pub const TRUE: [u8; 3] = [BOOLEAN, 1, 0xff];
pub const NULL: [u8; 2] = [0x05, 0];
/// Add a number to these for the tag of a field that holds bytes, or other elements.
pub const PLAIN_FIELD: u8 = 0x80;
pub const NESTED_FIELD: u8 = 0xa0;

pub fn element(tag: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    let length = content.len().to_be_bytes();
    let digits = without_leading_zeros(&length);
    match content.len() {
        short @ ..128 => [&[tag, short as u8], content].concat(),
        _ => [&[tag, 0x80 | digits.len() as u8], digits, content].concat(),
    }
}

pub fn sequence<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Vec<u8> {
    element(SEQUENCE, parts.into_iter().flat_map(|part| part.as_ref().to_vec()).collect::<Vec<_>>())
}

pub fn without_leading_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|byte| **byte == 0).count()..]
}

pub fn bit_length(number: &[u8]) -> u32 {
    let number = without_leading_zeros(number);
    number.first().map_or(0, |first| number.len() as u32 * 8 - first.leading_zeros())
}

/// The content of an INTEGER for an unsigned big-endian number.
pub fn unsigned(number: &[u8]) -> Vec<u8> {
    match without_leading_zeros(number) {
        digits @ [..0x80, ..] => digits.into(),
        digits => [&[0], digits].concat(),
    }
}

pub fn integer(number: u32) -> Vec<u8> {
    element(INTEGER, unsigned(&number.to_be_bytes()))
}

pub fn bits(bytes: &[u8]) -> Vec<u8> {
    element(BITS, [&[0], bytes].concat())
}

/// The content of an OBJECT IDENTIFIER, if the text is one in dotted form.
pub fn parse_oid(dotted: &str) -> Option<Vec<u8>> {
    let arcs: Vec<u64> = dotted.split('.').map(|arc| arc.parse().ok()).collect::<Option<_>>()?;
    let [first @ ..=2, second, rest @ ..] = arcs.as_slice() else { return None };
    let start = second.checked_add(first * 40).filter(|_| *first == 2 || *second < 40)?;
    let base128 = |arc: u64| {
        let groups = (1..10).rev().map(move |group| arc >> (7 * group)).filter(|high| *high > 0);
        groups.map(|high| high as u8 | 0x80).chain([arc as u8 & 0x7f])
    };
    Some([start].iter().chain(rest).copied().flat_map(base128).collect())
}

/// For a constant, or for text that has passed [`parse_oid`].
pub fn oid(dotted: &str) -> Vec<u8> {
    element(OID, parse_oid(dotted).unwrap_or_default())
}

pub fn dotted(content: &[u8]) -> String {
    Oid::new(content.into()).to_id_string()
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub tag: u8,
    pub content: &'a [u8],
    pub whole: &'a [u8],
}

/// The elements that follow one another in `bytes`, to the last byte.
pub fn elements(mut bytes: &[u8]) -> Result<Vec<Element<'_>>> {
    let mut found = Vec::new();
    while let Some(&tag) = bytes.first() {
        let (rest, any) = Any::from_der(bytes).map_err(|_| "its DER is cut short or damaged")?;
        found.push(Element { tag, content: any.data, whole: &bytes[..bytes.len() - rest.len()] });
        bytes = rest;
    }
    Ok(found)
}

/// What is inside the one element that `bytes` is. Nothing, if it is anything else.
pub fn inside(bytes: &[u8]) -> Vec<Element<'_>> {
    match elements(bytes).as_deref() {
        Ok([only]) => elements(only.content).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// The content of the first element.
pub fn content(bytes: &[u8]) -> Option<&[u8]> {
    Some(elements(bytes).ok()?.first()?.content)
}

pub fn field<'a>(elements: &[Element<'a>], tag: u8) -> Option<Element<'a>> {
    elements.iter().find(|element| element.tag == tag).copied()
}

/// Hex digits, with or without colons between the bytes.
pub fn from_hex(text: &str) -> Result<Vec<u8>> {
    let digits: String = text.chars().filter(|c| *c != ':' && !c.is_whitespace()).collect();
    data_encoding::HEXLOWER_PERMISSIVE.decode(digits.as_bytes()).map_err(|_| format!("'{text}' is not hex").into())
}

pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

/// The content of a BIT STRING in which these of the first 16 bits are set. None if there are none.
pub fn named_bits(numbers: impl Iterator<Item = usize> + Clone) -> Option<Vec<u8>> {
    let last = numbers.clone().max()?;
    let bits = numbers.fold(0u16, |bits, number| bits | 0x8000 >> number).to_be_bytes();
    Some([&[7 - last as u8 % 8], &bits[..=last / 8]].concat())
}
