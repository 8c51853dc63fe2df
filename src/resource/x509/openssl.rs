//! Asks a tool on a host, and tells whether a signature holds.

use std::fmt;

use bstr::ByteSlice;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate, X509CertificationRequest};

use super::document::{Certificate, Request};
use super::public_key::PublicKey;
use super::{der, pem};
use crate::error::Error;
use crate::host::{Fact, Host, Planned, Probe};
use crate::remote::{Output, Script};
use crate::secret::Secret;
use crate::sh;

/// What a command that changes nothing prints. `AHEAD` says whether it may be run for a task that is still to come.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query<const AHEAD: bool>(pub Script);

/// The script may hold a passphrase.
impl<const AHEAD: bool> fmt::Debug for Query<AHEAD> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a query of openssl")
    }
}

#[derive(Clone, PartialEq)]
pub struct Printed {
    pub stdout: Vec<u8>,
    /// The tool's first words, if it failed.
    pub refusal: Option<String>,
}

impl Printed {
    pub fn success(self) -> Result<Vec<u8>, Error> {
        self.refusal.map_or(Ok(self.stdout), |words| Err(words.into()))
    }
}

impl<const AHEAD: bool> Fact for Query<AHEAD> {
    type State = Printed;
    const READ_AHEAD: bool = AHEAD;

    fn probes(queries: &[Self]) -> Vec<Probe<Self>> {
        let parse = |_: &Self, output: Output| {
            // A tool that is not there has not refused anything.
            if matches!(output.status, 126 | 127) {
                return Err(output.complaint().hint("install it on the host"));
            }
            let words = || output.stderr.lines().next().unwrap_or(b"it failed").to_str_lossy().into_owned();
            Ok(Printed { refusal: (output.status != 0).then(words), stdout: output.stdout })
        };
        queries.iter().map(|query| Probe::single(query, query.0.clone(), parse)).collect()
    }
}

/// A variable for the environment of the command that follows, which keeps a passphrase out of the process list.
pub fn with_secret(variable: &str, secret: Option<&Secret>, otherwise: &str) -> Script {
    sh!("{}={}", variable, secret.map_or(otherwise, Secret::expose))
}

/// Runs a command that can read `bytes` from /dev/fd/3.
pub fn with_file(bytes: &[u8], command: Script) -> Script {
    sh!("{} | { {}; } 3<&0", Script::printing(bytes), command)
}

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
    Ok(host.get(&Query::<true>(with_file(issuer.pem().as_bytes(), verify)))?.refusal.is_none())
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
    let printed = host.get(&Query::<true>(sh!("{} | openssl req -noout -verify 2>&1", text)))?;
    Ok(printed.stdout.contains_str("verify OK"))
}
