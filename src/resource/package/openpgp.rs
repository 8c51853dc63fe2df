//! Just enough of OpenPGP (RFC 9580) to split a keyring into its keys and name them. Signatures are apt's to check.

use bstr::ByteSlice;
use data_encoding::{BASE64, HEXUPPER};
use sha1::Digest;

use crate::bail;
use crate::error::Result;

const PUBLIC_KEY: u8 = 6;
const PUBLIC_SUBKEY: u8 = 14;
const SECRET_KEYS: [u8; 2] = [5, 7];
const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const END: &str = "-----END PGP PUBLIC KEY BLOCK-----";

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// The key's own, then those of its subkeys.
    pub fingerprints: Vec<String>,
    pub packets: Vec<u8>,
}

impl Key {
    /// `id` is a fingerprint or its last digits, in capitals.
    pub fn has(&self, id: &str) -> bool {
        self.fingerprints.iter().any(|fingerprint| fingerprint.ends_with(id))
    }
}

pub fn is_armored(bytes: &[u8]) -> bool {
    bytes.contains_str(BEGIN)
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Key>> {
    let binary = if is_armored(bytes) { dearmor(&bytes.to_str_lossy())? } else { bytes.to_vec() };
    let (mut keys, mut rest) = (Vec::new(), binary.as_slice());
    while !rest.is_empty() {
        let (tag, start, length) = header(rest).ok_or("this is not an OpenPGP public key")?;
        let (packet, tail) = rest.split_at_checked(start + length).ok_or("the OpenPGP key is cut off")?;
        if tag == PUBLIC_KEY {
            keys.push(Key { fingerprints: Vec::new(), packets: Vec::new() });
        }
        let Some(key) = keys.last_mut().filter(|_| !SECRET_KEYS.contains(&tag)) else {
            bail!("this is not an OpenPGP public key");
        };
        if matches!(tag, PUBLIC_KEY | PUBLIC_SUBKEY) {
            key.fingerprints.push(fingerprint(&packet[start..])?);
        }
        key.packets.extend(packet);
        rest = tail;
    }
    Ok(keys)
}

fn fingerprint(body: &[u8]) -> Result<String> {
    match (body.first(), u16::try_from(body.len())) {
        (Some(4), Ok(length)) => {
            Ok(HEXUPPER.encode(&sha1::Sha1::digest([&[0x99], &length.to_be_bytes()[..], body].concat())))
        }
        _ => bail!("only OpenPGP keys of version 4 are supported"),
    }
}

/// A packet's tag, and the lengths of its header and its body.
fn header(bytes: &[u8]) -> Option<(u8, usize, usize)> {
    let number = |from: usize, size: usize| {
        Some(bytes.get(from..from + size)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
    };
    let first = *bytes.first()?;
    match (first >> 6, number(1, 1)?) {
        (0b10, _) if first & 3 < 3 => Some((first >> 2 & 15, 1 + (1 << (first & 3)), number(1, 1 << (first & 3))?)),
        (0b11, length @ 0..192) => Some((first & 63, 2, length)),
        (0b11, 192..224) => Some((first & 63, 3, number(1, 2)? - (192 << 8) + 192)),
        (0b11, 255) => Some((first & 63, 6, number(2, 4)?)),
        _ => None,
    }
}

fn dearmor(text: &str) -> Result<Vec<u8>> {
    let mut binary = Vec::new();
    for block in text.split(BEGIN).skip(1) {
        let (block, _) = block.split_once(END).ok_or("the OpenPGP key is cut off")?;
        let lines = block.lines().map(str::trim).filter(|line| !line.contains(':') && !is_checksum(line));
        let decoded = BASE64.decode(lines.collect::<String>().as_bytes());
        binary.extend(decoded.map_err(|error| format!("the OpenPGP key is damaged: {error}"))?);
    }
    Ok(binary)
}

fn is_checksum(line: &str) -> bool {
    line.len() == 5 && line.starts_with('=')
}

/// A keyring file of these keys.
pub fn keyring(keys: &[Key], armored: bool) -> Vec<u8> {
    let binary: Vec<u8> = keys.iter().flat_map(|key| &key.packets).copied().collect();
    if !armored || keys.is_empty() {
        return binary;
    }
    let lines: String = binary.chunks(48).map(|chunk| BASE64.encode(chunk) + "\n").collect();
    format!("{BEGIN}\n\n{lines}={}\n{END}\n", BASE64.encode(&crc24(&binary).to_be_bytes()[1..])).into_bytes()
}

fn crc24(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| if crc & 0x80_0000 == 0 { crc << 1 } else { (crc << 1) ^ 0x186_4CFB };
    bytes.iter().fold(0xB7_04CE, |crc, byte| (0..8).fold(crc ^ (u32::from(*byte) << 16), shift))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_keyring_survives_its_armor(body in prop::collection::vec(any::<u8>(), 0..400), cut in 1..400usize) {
            let packet = [&[0x99], &(body.len() as u16 + 1).to_be_bytes()[..], &[4], &body].concat();
            let keys = parse(&packet.repeat(2)).unwrap();
            prop_assert_eq!(keys.len(), 2);
            prop_assert_eq!(parse(&keyring(&keys, true)).unwrap(), keys);
            prop_assert!(parse(&packet[..cut.min(packet.len() - 1)]).is_err());
            _ = parse(&body);
        }
    }
}
