//! Certificates and requests, parsed into the parts that are compared.

use x509_parser::prelude::{FromDer, X509Certificate, X509CertificationRequest};

use super::extension::Extensions;
use super::name::Name;
use super::public_key::PublicKey;
use super::{der, pem};
use crate::bail;
use crate::error::Result;

const EXTENSION_REQUEST: &str = "1.2.840.113549.1.9.14";

/// What a certificate or a request says about whom it is for.
#[derive(Clone)]
pub struct Claims {
    pub subject: Name,
    /// Copied as it is into whatever names this subject, since some programs compare the bytes.
    pub subject_der: Vec<u8>,
    pub key: PublicKey,
    pub extensions: Extensions,
}

impl Claims {
    pub fn new(subject: Name, key: PublicKey, extensions: Extensions) -> Claims {
        Claims { subject_der: subject.der(), subject, key, extensions }
    }

    fn parse(subject: &[u8], key: &[u8], extensions: Option<&[u8]>) -> Claims {
        let extensions = extensions.map(Extensions::parse).unwrap_or_default();
        Claims { subject: Name::parse(subject), subject_der: subject.into(), key: PublicKey(key.into()), extensions }
    }

    pub fn difference(&self, found: &Claims, criticality_counts: impl Fn(&str) -> bool) -> Option<String> {
        if self.key != found.key {
            return Some(if self.key.is_stand_in() { "its key is new" } else { "it is for another key" }.into());
        }
        if !self.subject.is_met_by(&found.subject) {
            return Some(format!("its subject differs ({} -> {})", found.subject, self.subject));
        }
        self.extensions.difference(&found.extensions, criticality_counts)
    }

    /// The part of a request that is signed.
    pub fn request_body(&self) -> Vec<u8> {
        let attribute = der::sequence([der::oid(EXTENSION_REQUEST), der::element(der::SET, self.extensions.der())]);
        let attributes =
            der::element(der::NESTED_FIELD, if self.extensions.0.is_empty() { Vec::new() } else { attribute });
        der::sequence([&der::integer(0), &self.subject_der, &self.key.0, &attributes])
    }
}

#[derive(Clone)]
pub struct Certificate {
    pub der: Vec<u8>,
    pub claims: Claims,
    pub issuer: Name,
    pub version: u32,
    pub serial: Vec<u8>,
    pub not_before: i64,
    pub not_after: i64,
    /// An OID.
    pub signature_algorithm: String,
}

impl Certificate {
    pub fn parse(bytes: &[u8]) -> Result<Certificate> {
        let Ok(([], parsed)) = X509Certificate::from_der(bytes) else { bail!("the certificate is damaged") };
        let extensions = der::field(&der::inside(parsed.tbs_certificate.as_ref()), der::NESTED_FIELD + 3);
        Ok(Certificate {
            der: bytes.into(),
            claims: Claims::parse(
                parsed.subject().as_raw(),
                parsed.public_key().raw,
                extensions.map(|list| list.content),
            ),
            issuer: Name::parse(parsed.issuer().as_raw()),
            version: parsed.version().0.saturating_add(1),
            serial: parsed.raw_serial().into(),
            not_before: parsed.validity().not_before.timestamp(),
            not_after: parsed.validity().not_after.timestamp(),
            signature_algorithm: parsed.signature_algorithm.algorithm.to_id_string(),
        })
    }

    /// All in a text or a file, of which there is at least one.
    pub fn all_in(input: &[u8]) -> Result<Vec<Certificate>> {
        pem::certificates(input)?.iter().map(|der| Certificate::parse(der)).collect()
    }

    /// The first that is sound, whatever else is there.
    pub fn first_in(input: &[u8]) -> Result<Certificate> {
        match pem::blocks(input, pem::CERTIFICATE).into_iter().flatten().next() {
            Some(der) => Certificate::parse(&der),
            None => Ok(Certificate::all_in(input)?.swap_remove(0)),
        }
    }

    pub fn pem(&self) -> String {
        pem::encode(pem::CERTIFICATE, &self.der)
    }
}

#[derive(Clone)]
pub struct Request {
    pub der: Vec<u8>,
    pub claims: Claims,
}

impl Request {
    pub fn first_in(input: &[u8]) -> Result<Request> {
        let bytes = pem::decode(input, pem::REQUEST)?.swap_remove(0);
        let Ok(([], parsed)) = X509CertificationRequest::from_der(&bytes) else { bail!("the request is damaged") };
        let body = &parsed.certification_request_info;
        let requested = body.iter_attributes().find(|attribute| attribute.oid.to_id_string() == EXTENSION_REQUEST);
        let extensions = requested.and_then(|attribute| der::content(attribute.value));
        let claims = Claims::parse(body.subject.as_raw(), body.subject_pki.raw, extensions);
        Ok(Request { claims, der: bytes.clone() })
    }
}
