//! Whether a signature holds, and what stands in for one that check mode has only planned.

use bstr::ByteSlice;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate, X509CertificationRequest};

use super::document::{Certificate, Request};
use super::openssl::{Printed, with_file};
use super::public_key::PublicKey;
use super::{der, pem};
use crate::host::{Host, Planned};
use crate::remote::Script;
use crate::resource::system::query::Query;
use crate::sh;

const DRAFT: &[u8] = b"still to be signed by ";

/// Takes the place of a signature in a certificate or request that is only planned.
pub fn draft_signature(signer: &PublicKey) -> Vec<u8> {
    [DRAFT, &signer.id()].concat()
}

fn signature_of(document: &[u8]) -> &[u8] {
    der::inside(document).get(2).and_then(|bits| bits.content.get(1..)).unwrap_or_default()
}

pub fn is_draft(document: &[u8]) -> bool {
    signature_of(document).starts_with(DRAFT)
}

/// The verdict on a draft, or on a real signature by a key that does not exist yet.
fn imagined_verdict(host: &Host<'_>, document: &[u8], signer: &PublicKey) -> Option<bool> {
    let is_imagined = is_draft(document) || signer.is_stand_in();
    is_imagined.then(|| host.is_check() && signature_of(document) == draft_signature(signer))
}

/// ring knows the common algorithms. What it does not accept goes to openssl, so that unknown never counts as wrong.
pub fn is_signed_by(host: &mut Host<'_>, leaf: &Certificate, issuer: &Certificate) -> Planned<bool> {
    if let Some(verdict) = imagined_verdict(host, &leaf.der, &issuer.claims.key) {
        return Ok(verdict);
    }
    let parsed =
        X509Certificate::from_der(&leaf.der).ok().zip(SubjectPublicKeyInfo::from_der(&issuer.claims.key.0).ok());
    if parsed.is_some_and(|((_, leaf), (_, key))| leaf.verify_signature(Some(&key)).is_ok()) {
        return Ok(true);
    }
    let verify = sh!(
        "{} | openssl verify -no_check_time -partial_chain -check_ss_sig -ignore_critical -no-CApath -CAfile /dev/fd/3",
        Script::printing(leaf.pem().as_bytes())
    );
    Ok(Printed::by(host, &Query::<true>(with_file(issuer.pem().as_bytes(), verify)))?.refusal.is_none())
}

pub fn is_self_signed(host: &mut Host<'_>, request: &Request) -> Planned<bool> {
    if let Some(verdict) = imagined_verdict(host, &request.der, &request.claims.key) {
        return Ok(verdict);
    }
    if X509CertificationRequest::from_der(&request.der).is_ok_and(|(_, request)| request.verify_signature().is_ok()) {
        return Ok(true);
    }
    let text = Script::printing(pem::encode(pem::REQUEST, &request.der).as_bytes());
    // OpenSSL 3.0 exits with 0 either way.
    let printed = Printed::by(host, &Query::<true>(sh!("{} | openssl req -noout -verify 2>&1", text)))?;
    Ok(printed.stdout.contains_str("verify OK"))
}
