//! Alternative names: as users write them, as DER, and as they are compared.

use std::fmt;
use std::net::IpAddr;

use bstr::ByteSlice;
use ipnet::IpNet;

use super::der;
use super::name::{Name, UTF8};
use crate::error::{Error, Result};
use crate::resource::parameters::Parameter;

const OTHER: u8 = der::NESTED_FIELD;
const EMAIL: u8 = der::PLAIN_FIELD + 1;
pub const DNS: u8 = der::PLAIN_FIELD + 2;
const DIRECTORY: u8 = der::NESTED_FIELD + 4;
pub const URI: u8 = der::PLAIN_FIELD + 6;
pub const IP: u8 = der::PLAIN_FIELD + 7;
const REGISTERED: u8 = der::PLAIN_FIELD + 8;
const KINDS: [(u8, &str); 8] = [
    (DNS, "DNS"),
    (IP, "IP"),
    (IP, "IP Address"),
    (EMAIL, "email"),
    (URI, "URI"),
    (REGISTERED, "RID"),
    (DIRECTORY, "dirName"),
    (OTHER, "otherName"),
];

/// A GeneralName, in the one spelling that is compared.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AltName {
    pub kind: u8,
    pub bytes: Vec<u8>,
}

parameter!(AltName, Text, |value| AltName::from_text(&String::read(value)?));

impl AltName {
    pub fn from_text(text: &str) -> Result<AltName> {
        let (kind, name) = AltName::split(text);
        let bytes = match kind {
            DNS => dns_name(name).map(String::into_bytes),
            IP => address(name),
            EMAIL => match name.rsplit_once('@') {
                Some((user, domain)) if user.is_ascii() => {
                    dns_name(domain).map(|domain| format!("{user}@{domain}").into())
                }
                Some(_) => None,
                None => dns_name(name).map(String::into_bytes),
            },
            URI => (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic())).then(|| name.into()),
            REGISTERED => der::parse_oid(name),
            DIRECTORY => {
                let mut directory = Name::read(&name.into())?;
                // RFC 4514 writes the last part first.
                if !name.starts_with('/') {
                    directory.parts.reverse();
                }
                Some(directory.der())
            }
            _ => other_name(name),
        };
        let invalid = || Error::new(format!("'{text}' is not a valid {} name", label(kind)));
        Ok(AltName { kind, bytes: bytes.ok_or_else(invalid)? })
    }

    /// The kind, by its prefix or else by its looks, and the rest.
    pub fn split(text: &str) -> (u8, &str) {
        let prefixed = text.split_once(':').and_then(|(prefix, rest)| {
            Some((KINDS.iter().find(|kind| kind.1.eq_ignore_ascii_case(prefix.trim()))?.0, rest.trim()))
        });
        prefixed.unwrap_or_else(|| match text.trim() {
            name if address(name).is_some() => (IP, name),
            name if name.contains("://") => (URI, name),
            name if name.contains('@') => (EMAIL, name),
            name => (DNS, name),
        })
    }

    pub fn parse(element: der::Element<'_>) -> AltName {
        let mut bytes = element.content.to_vec();
        let domain = match element.tag {
            DNS => 0,
            EMAIL => bytes.rfind_byte(b'@').unwrap_or(0),
            _ => bytes.len(),
        };
        bytes[domain..].make_ascii_lowercase();
        AltName { kind: element.tag, bytes }
    }

    pub fn der(&self) -> Vec<u8> {
        der::element(self.kind, &self.bytes)
    }

    /// Without the prefix.
    pub fn text(&self) -> String {
        let (first, second) = self.bytes.split_at(self.bytes.len() / 2);
        match self.kind {
            DNS | EMAIL | URI => self.bytes.to_str_lossy().into_owned(),
            IP if let Some(address) = ip_of(&self.bytes) => address.to_string(),
            IP if let Some(network) = ip_of(first) => {
                format!("{network}/{}", second.iter().map(|byte| byte.count_ones()).sum::<u32>())
            }
            REGISTERED => der::dotted(&self.bytes),
            DIRECTORY => {
                let mut name = Name::parse(&self.bytes);
                name.parts.reverse();
                name.to_string()
            }
            OTHER if let Ok([oid, value]) = der::elements(&self.bytes).as_deref() => {
                format!("{};{}", der::dotted(oid.content), der::to_hex(value.content))
            }
            _ => der::to_hex(&self.bytes),
        }
    }
}

impl fmt::Display for AltName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", label(self.kind), self.text())
    }
}

fn label(kind: u8) -> &'static str {
    KINDS.iter().find(|known| known.0 == kind).map_or("unknown", |known| known.1)
}

fn dns_name(name: &str) -> Option<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.*".contains(&byte);
    idna::domain_to_ascii(name)
        .ok()
        .filter(|name| !name.is_empty() && !name.contains("..") && name.bytes().all(is_allowed))
}

/// An address, or a network and its mask as name constraints have them.
fn address(text: &str) -> Option<Vec<u8>> {
    let octets = |address: IpAddr| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    let network = || text.parse::<IpNet>().ok().map(|net| [octets(net.network()), octets(net.netmask())].concat());
    text.parse().ok().map(octets).or_else(network)
}

fn ip_of(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// `OID;UTF8:text` or `OID;hex`.
fn other_name(text: &str) -> Option<Vec<u8>> {
    let (oid, value) = text.split_once(';')?;
    let value = match value.strip_prefix("UTF8:") {
        Some(text) => der::element(UTF8, text),
        None => der::from_hex(value).ok().filter(|bytes| der::content(bytes).is_some())?,
    };
    Some([der::element(der::OID, der::parse_oid(oid)?), der::element(der::NESTED_FIELD, value)].concat())
}
