//! What a certificate is to say: built into DER for signing, and compared with one that exists.

use std::collections::BTreeSet;
use std::net::IpAddr;

use jiff::Timestamp;
use x509_parser::prelude::{FromDer, GeneralName, SubjectPublicKeyInfo, X509Certificate};
use x509_parser::public_key::PublicKey;
use yasna::models::ObjectIdentifier;
use yasna::{DERWriter, Tag, construct_der};

use crate::bail;
use crate::error::Result;

/// A clock that is a little behind must not find the certificate not yet valid.
const BACKDATE_SECONDS: i64 = 300;
const DNS_NAME: u64 = 2;
const IP_ADDRESS: u64 = 7;

/// An alternative name: its tag and its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AltName(u64, Vec<u8>);

parameter!(AltName, Text, |value| {
    let text = value.to_string();
    let name = ["DNS:", "IP:"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(&text).trim();
    match name.parse() {
        Ok(IpAddr::V4(address)) => Ok(AltName(IP_ADDRESS, address.octets().into())),
        Ok(IpAddr::V6(address)) => Ok(AltName(IP_ADDRESS, address.octets().into())),
        Err(_) if text.starts_with("IP:") || name.contains([':', ' ']) => {
            bail!("'{text}' is not a DNS name or an IP address")
        }
        Err(_) => Ok(AltName(
            DNS_NAME,
            idna::domain_to_ascii(name).map_err(|_| format!("'{name}' is not a DNS name"))?.into(),
        )),
    }
});

pub struct Template {
    pub common_name: String,
    pub names: BTreeSet<AltName>,
    /// A SubjectPublicKeyInfo.
    pub public_key: Vec<u8>,
}

fn oid(writer: DERWriter<'_>, arcs: &[u64]) {
    writer.write_oid(&ObjectIdentifier::from_slice(arcs));
}

fn time(writer: DERWriter<'_>, second: i64) {
    let stamp = Timestamp::from_second(second).unwrap_or(Timestamp::MAX).strftime("%Y%m%d%H%M%SZ").to_string();
    let (tag, text) = if stamp.as_str() < "2050" {
        (yasna::tags::TAG_UTCTIME, &stamp[2..])
    } else {
        (yasna::tags::TAG_GENERALIZEDTIME, &stamp[..])
    };
    writer.write_tagged_implicit(tag, |writer| writer.write_bytes(text.as_bytes()));
}

/// The AlgorithmIdentifier of SHA-256 signatures by this key.
fn algorithm(signer: &SubjectPublicKeyInfo<'_>) -> Result<Vec<u8>> {
    let (arcs, is_rsa): (&[u64], _) = match signer.parsed() {
        Ok(PublicKey::RSA(_)) => (&[1, 2, 840, 113549, 1, 1, 11], true),
        Ok(PublicKey::EC(_)) => (&[1, 2, 840, 10045, 4, 3, 2], false),
        _ => bail!("the signing key must be RSA or EC"),
    };
    Ok(construct_der(|writer| {
        writer.write_sequence(|fields| {
            oid(fields.next(), arcs);
            is_rsa.then(|| fields.next().write_null());
        });
    }))
}

impl Template {
    fn subject(&self) -> Vec<u8> {
        let attribute = |writer: DERWriter<'_>| {
            writer.write_sequence(|pair| {
                oid(pair.next(), &[2, 5, 4, 3]);
                pair.next().write_utf8_string(&self.common_name);
            });
        };
        construct_der(|writer| writer.write_sequence(|names| names.next().write_set(|set| attribute(set.next()))))
    }

    fn extensions(&self, writer: DERWriter<'_>) {
        let names = construct_der(|writer| {
            writer.write_sequence(|list| {
                for AltName(tag, bytes) in &self.names {
                    list.next().write_tagged_implicit(Tag::context(*tag), |writer| writer.write_bytes(bytes));
                }
            });
        });
        let not_a_ca = (19, construct_der(|writer| writer.write_sequence(|_| {})));
        writer.write_sequence(|list| {
            for (arc, value) in [not_a_ca].into_iter().chain((!self.names.is_empty()).then_some((17, names))) {
                list.next().write_sequence(|extension| {
                    oid(extension.next(), &[2, 5, 29, arc]);
                    extension.next().write_bytes(&value);
                });
            }
        });
    }

    fn signer<'a>(&'a self, issuer: Option<&'a X509Certificate<'a>>) -> Result<SubjectPublicKeyInfo<'a>> {
        match issuer {
            Some(issuer) => Ok(issuer.public_key().clone()),
            None => Ok(SubjectPublicKeyInfo::from_der(&self.public_key).map_err(|_| "openssl gave no public key")?.1),
        }
    }

    /// The bytes to sign. Without an issuer the certificate signs itself.
    pub fn to_be_signed(&self, issuer: Option<&X509Certificate<'_>>, now: Timestamp, days: u32) -> Result<Vec<u8>> {
        let (algorithm, subject) = (algorithm(&self.signer(issuer)?)?, self.subject());
        let end = (now.as_second() + i64::from(days) * 86400)
            .min(issuer.map_or(i64::MAX, |ca| ca.validity().not_after.timestamp()));
        // A planner must give the same bytes each time that it runs, so the serial is a hash and not drawn.
        let seed = format!("{now:.9} {:?} {subject:?} {:?} {end}", self.public_key, self.names);
        let serial = ring::digest::digest(&ring::digest::SHA256, seed.as_bytes());
        Ok(construct_der(|writer| {
            writer.write_sequence(|fields| {
                fields.next().write_tagged(Tag::context(0), |version| version.write_u8(2));
                fields.next().write_bigint_bytes(&serial.as_ref()[..16], true);
                fields.next().write_der(&algorithm);
                fields.next().write_der(issuer.map_or(&subject, |ca| ca.subject().as_raw()));
                fields.next().write_sequence(|validity| {
                    [now.as_second() - BACKDATE_SECONDS, end]
                        .into_iter()
                        .for_each(|second| time(validity.next(), second))
                });
                fields.next().write_der(&subject);
                fields.next().write_der(&self.public_key);
                fields.next().write_tagged(Tag::context(3), |writer| self.extensions(writer));
            });
        }))
    }

    pub fn assemble(&self, issuer: Option<&X509Certificate<'_>>, signed: &[u8], signature: &[u8]) -> Result<Vec<u8>> {
        let algorithm = algorithm(&self.signer(issuer)?)?;
        Ok(construct_der(|writer| {
            writer.write_sequence(|fields| {
                fields.next().write_der(signed);
                fields.next().write_der(&algorithm);
                fields.next().write_bitvec_bytes(signature, signature.len() * 8);
            });
        }))
    }

    /// Why a certificate will not do, if it will not.
    pub fn objection(
        &self,
        leaf: &X509Certificate<'_>,
        issuer: Option<&X509Certificate<'_>>,
        renew_after: i64,
    ) -> Option<&'static str> {
        let listed = leaf.subject_alternative_name().ok().flatten().map(|names| names.value.general_names.as_slice());
        let name = |name: &GeneralName<'_>| match name {
            GeneralName::DNSName(name) => AltName(DNS_NAME, name.to_lowercase().into()),
            GeneralName::IPAddress(address) => AltName(IP_ADDRESS, address.to_vec()),
            _ => AltName(0, Vec::new()),
        };
        let subject: Vec<_> = leaf.subject().iter_attributes().map(|attribute| attribute.as_str().ok()).collect();
        let issuer = issuer.unwrap_or(leaf);
        let objections = [
            (leaf.public_key().raw != self.public_key, "it is for another key"),
            (subject != [Some(self.common_name.as_str())], "its subject differs"),
            (
                listed.unwrap_or_default().iter().map(name).collect::<BTreeSet<_>>() != self.names,
                "its alternative names differ",
            ),
            (leaf.validity().not_after.timestamp() < renew_after, "it is inside its renewal window"),
            (leaf.issuer().as_raw() != issuer.subject().as_raw(), "it has another issuer"),
            (leaf.verify_signature(Some(issuer.public_key())).is_err(), "the issuer's key does not verify it"),
        ];
        objections.into_iter().find_map(|(applies, objection)| applies.then_some(objection))
    }
}
