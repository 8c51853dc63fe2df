//! Public keys, compared as numbers, and the signature algorithms that go with them.

use std::fmt;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::der;
use crate::bail;
use crate::error::{Error, Result};

choices! {
    pub enum Algorithm {
        Rsa = "RSA", Ec = "ECC", Dsa = "DSA", Ed25519 = "Ed25519", Ed448 = "Ed448", X25519 = "X25519", X448 = "X448",
    }
}

choices! {
    pub enum Hash { Sha1 = "sha1", Sha224 = "sha224", Sha256 = "sha256", Sha384 = "sha384", Sha512 = "sha512" }
}

const ALGORITHMS: [(Algorithm, &str); 7] = [
    (Algorithm::Rsa, "1.2.840.113549.1.1.1"),
    (Algorithm::Ec, "1.2.840.10045.2.1"),
    (Algorithm::Dsa, "1.2.840.10040.4.1"),
    (Algorithm::X25519, "1.3.101.110"),
    (Algorithm::X448, "1.3.101.111"),
    (Algorithm::Ed25519, "1.3.101.112"),
    (Algorithm::Ed448, "1.3.101.113"),
];

/// The OID and name of each kind of signature. The Edwards curves bring their own hash.
pub const SIGNATURES: [(Algorithm, Option<Hash>, &str, &str); 15] = [
    (Algorithm::Rsa, Some(Hash::Sha1), "1.2.840.113549.1.1.5", "sha1WithRSAEncryption"),
    (Algorithm::Rsa, Some(Hash::Sha224), "1.2.840.113549.1.1.14", "sha224WithRSAEncryption"),
    (Algorithm::Rsa, Some(Hash::Sha256), "1.2.840.113549.1.1.11", "sha256WithRSAEncryption"),
    (Algorithm::Rsa, Some(Hash::Sha384), "1.2.840.113549.1.1.12", "sha384WithRSAEncryption"),
    (Algorithm::Rsa, Some(Hash::Sha512), "1.2.840.113549.1.1.13", "sha512WithRSAEncryption"),
    (Algorithm::Ec, Some(Hash::Sha1), "1.2.840.10045.4.1", "ecdsa-with-SHA1"),
    (Algorithm::Ec, Some(Hash::Sha224), "1.2.840.10045.4.3.1", "ecdsa-with-SHA224"),
    (Algorithm::Ec, Some(Hash::Sha256), "1.2.840.10045.4.3.2", "ecdsa-with-SHA256"),
    (Algorithm::Ec, Some(Hash::Sha384), "1.2.840.10045.4.3.3", "ecdsa-with-SHA384"),
    (Algorithm::Ec, Some(Hash::Sha512), "1.2.840.10045.4.3.4", "ecdsa-with-SHA512"),
    (Algorithm::Dsa, Some(Hash::Sha1), "1.2.840.10040.4.3", "dsaWithSHA1"),
    (Algorithm::Dsa, Some(Hash::Sha224), "2.16.840.1.101.3.4.3.1", "dsa_with_SHA224"),
    (Algorithm::Dsa, Some(Hash::Sha256), "2.16.840.1.101.3.4.3.2", "dsa_with_SHA256"),
    (Algorithm::Ed25519, None, "1.3.101.112", "ED25519"),
    (Algorithm::Ed448, None, "1.3.101.113", "ED448"),
];

#[derive(Clone, Copy, PartialEq)]
pub struct Curve {
    /// The one in SEC 2, then any others. openssl knows the last.
    pub names: &'static [&'static str],
    oid: &'static str,
    pub bits: u32,
}

const fn curve(names: &'static [&'static str], oid: &'static str, bits: u32) -> Curve {
    Curve { names, oid, bits }
}

pub const P256: Curve = curve(&["secp256r1", "P-256", "prime256v1"], "1.2.840.10045.3.1.7", 256);
const CURVES: [Curve; 9] = [
    P256,
    curve(&["secp384r1", "P-384"], "1.3.132.0.34", 384),
    curve(&["secp521r1", "P-521"], "1.3.132.0.35", 521),
    curve(&["secp224r1", "P-224"], "1.3.132.0.33", 224),
    curve(&["secp192r1", "P-192", "prime192v1"], "1.2.840.10045.3.1.1", 192),
    curve(&["secp256k1"], "1.3.132.0.10", 256),
    curve(&["brainpoolP256r1"], "1.3.36.3.3.2.8.1.1.7", 256),
    curve(&["brainpoolP384r1"], "1.3.36.3.3.2.8.1.1.11", 384),
    curve(&["brainpoolP512r1"], "1.3.36.3.3.2.8.1.1.13", 512),
];

parameter!(Curve, Text, |value| {
    let is_it = |curve: &Curve| curve.names.iter().any(|name| name.eq_ignore_ascii_case(&value.to_string()));
    let known = CURVES.map(|curve| curve.names[0]).join(", ");
    CURVES.into_iter().find(is_it).ok_or_else(|| Error::new(format!("'{value}' is not one of {known}")))
});

/// A SubjectPublicKeyInfo.
#[derive(Clone)]
pub struct PublicKey(pub Vec<u8>);

const STAND_IN: &[u8] = b"a key that is still to be made: ";

impl PublicKey {
    /// Takes the place of a key that does not exist yet, and equals no other.
    pub fn stand_in(name: &[u8]) -> PublicKey {
        PublicKey(der::sequence([der::sequence([der::oid("1.3.101.112")]), der::bits(&[STAND_IN, name].concat())]))
    }

    pub fn is_stand_in(&self) -> bool {
        self.bits().starts_with(STAND_IN)
    }

    fn identifier(&self) -> Vec<der::Element<'_>> {
        der::inside(&self.0).first().map(|identifier| der::inside(identifier.whole)).unwrap_or_default()
    }

    pub fn bits(&self) -> &[u8] {
        der::inside(&self.0).get(1).and_then(|bits| bits.content.get(1..)).unwrap_or_default()
    }

    pub fn algorithm(&self) -> Option<Algorithm> {
        let oid = der::dotted(self.identifier().first()?.content);
        ALGORITHMS.iter().find(|known| known.1 == oid).map(|known| known.0)
    }

    pub fn curve(&self) -> Option<Curve> {
        let parameter = self.identifier().get(1)?.whole;
        CURVES.into_iter().find(|curve| der::oid(curve.oid) == parameter)
    }

    /// The numbers that the key consists of, by their usual names. The first gives the size of an RSA or DSA key.
    pub fn numbers(&self) -> Vec<(&'static str, &[u8])> {
        let contents = |list| der::inside(list).into_iter().map(|number| number.content);
        match (self.algorithm(), self.bits()) {
            (Some(Algorithm::Rsa), bits) => ["modulus", "exponent"].into_iter().zip(contents(bits)).collect(),
            (Some(Algorithm::Dsa), bits) => {
                let parameters = self.identifier().get(1).map(|list| list.whole).unwrap_or_default();
                ["p", "q", "g", "y"].into_iter().zip(contents(parameters).chain(der::content(bits))).collect()
            }
            (Some(Algorithm::Ec), [4, point @ ..]) => {
                let (x, y) = point.split_at(point.len() / 2);
                vec![("x", x), ("y", y)]
            }
            _ => Vec::new(),
        }
    }

    pub fn size(&self) -> u32 {
        self.numbers().first().map_or(0, |(_, number)| der::bit_length(number))
    }

    /// The key identifier of RFC 5280.
    pub fn id(&self) -> Vec<u8> {
        digest(&SHA1_FOR_LEGACY_USE_ONLY, self.bits()).as_ref().into()
    }

    /// A point on a curve can be written with or without its y.
    fn compressed(&self) -> Vec<u8> {
        match self.numbers()[..] {
            [("x", x), ("y", [.., last])] => [&[2 + last % 2], x].concat(),
            _ => self.bits().into(),
        }
    }

    /// The AlgorithmIdentifier of this key's signatures, and the hash that they use.
    pub fn signature_algorithm(&self, hash: Hash) -> Result<(Vec<u8>, Option<Hash>)> {
        let fits =
            |algorithm, with: Option<Hash>| Some(algorithm) == self.algorithm() && with.is_none_or(|with| with == hash);
        let Some((algorithm, hash, oid, _)) = SIGNATURES.into_iter().find(|kind| fits(kind.0, kind.1)) else {
            bail!("a key of the type {self} cannot sign with {hash}");
        };
        let parameters = if algorithm == Algorithm::Rsa { der::NULL.into() } else { Vec::new() };
        Ok((der::sequence([der::oid(oid), parameters]), hash))
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &PublicKey) -> bool {
        (self.algorithm(), self.curve(), self.compressed()) == (other.algorithm(), other.curve(), other.compressed())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.algorithm(), self.curve()) {
            (_, Some(curve)) => write!(f, "ECC {}", curve.names[0]),
            (Some(sized @ (Algorithm::Rsa | Algorithm::Dsa)), _) => write!(f, "{sized} {}", self.size()),
            (Some(other), _) => write!(f, "{other}"),
            (None, _) => f.write_str("unknown"),
        }
    }
}
