//! Decides whether a certificate will do, and has a new one signed and checked.

use ring::rand::SystemRandom;

use super::der;
use super::document::{Certificate, Claims};
use super::extension::{AUTHORITY_KEY, KEY_USAGE, SUBJECT_KEY, Usage};
use super::keys::{Key, Signature};
use super::moment::{self, CLOCK_ALLOWANCE, DAY, ISO, Moment};
use super::public_key::{Hash, PublicKey};
use super::signature::{draft_signature, is_signed_by};
use crate::error::{Error, Result};
use crate::host::{Fact, Host, Planned, Probe, Question, Site};
use crate::{bail, sh};

/// A key, and the machine that it is on. Without a site, that is the task's host.
#[derive(Clone)]
pub struct Signer {
    pub site: Option<Site>,
    pub key: Key,
}

impl Signer {
    pub fn ask<Q: Question>(&self, host: &mut Host<'_>, question: &Q) -> Planned<Q::Answer> {
        match &self.site {
            Some(site) => host.ask(site, question),
            None => question.answer(host),
        }
    }

    /// The signed form of a body that is made from the signature's algorithm. Check mode gives a draft.
    pub fn sign(
        &self,
        host: &mut Host<'_>,
        public: &PublicKey,
        hash: Hash,
        body: impl Fn(&[u8]) -> Vec<u8>,
    ) -> Planned<Vec<u8>> {
        let (algorithm, hash) = public.signature_algorithm(hash)?;
        let request = Signature { key: self.key.clone(), hash, message: body(&algorithm) };
        let signature = if host.is_check() { draft_signature(public) } else { self.ask(host, &request)? };
        Ok(der::sequence([request.message, algorithm, der::bits(&signature)]))
    }
}

/// How a certificate is issued, and what counts when one is compared.
#[derive(Clone)]
pub struct Terms {
    pub not_before: Moment,
    pub not_after: Moment,
    /// Whether dates that are given as such must be the certificate's.
    pub dates_count: bool,
    /// A certificate with fewer seconds left is issued again.
    pub renewal_window: Option<i64>,
    pub hash: Hash,
    pub adds_subject_key: bool,
    pub adds_authority_key: bool,
    /// The extensions whose critical flag counts. Without a list, all.
    pub exact_extensions: Option<Vec<String>>,
    /// Drawn once for each task and host, since a planner must ask for the same signature each time that it runs.
    pub serial: [u8; 15],
}

pub fn draw_serial() -> Result<[u8; 15]> {
    Ok(ring::rand::generate(&SystemRandom::new()).map_err(|_| "the system gives no random numbers")?.expose())
}

pub struct Order<'a> {
    pub claims: Claims,
    pub terms: &'a Terms,
    pub signer: Signer,
    /// Without it, the certificate signs itself.
    pub ca: Option<Certificate>,
}

impl Order<'_> {
    fn issuer(&self) -> &Claims {
        self.ca.as_ref().map_or(&self.claims, |ca| &ca.claims)
    }

    fn end(&self, now: i64) -> i64 {
        self.terms.not_after.resolve(now).min(self.ca.as_ref().map_or(i64::MAX, |ca| ca.not_after))
    }

    /// Why a certificate will not do, if it will not.
    pub fn objection(&self, host: &mut Host<'_>, leaf: &Certificate) -> Planned<Option<String>> {
        let (now, terms) = (host.now().as_second(), self.terms);
        let is_exact = |oid: &str| terms.exact_extensions.as_ref().is_none_or(|exact| exact.iter().any(|it| it == oid));
        if let Some(difference) = self.claims.difference(&leaf.claims, is_exact) {
            return Ok(Some(difference));
        }
        let start_differs = terms.not_before.fixed().is_some_and(|start| start != leaf.not_before);
        let end_differs = terms.not_after.fixed().is_some_and(|end| ![end, self.end(now)].contains(&leaf.not_after));
        let issuer = self.ca.as_ref().unwrap_or(leaf);
        Ok(Some(match leaf.not_after - now {
            _ if terms.dates_count && (start_differs || end_differs) => "its dates differ".into(),
            ..0 if terms.renewal_window.is_some() => "it has expired".into(),
            left if terms.renewal_window.is_some_and(|window| left < window) => {
                format!("it is inside its renewal window, with {} days left", left / DAY)
            }
            _ if !issuer.claims.subject.is_met_by(&leaf.issuer) => format!("it has another issuer ({})", leaf.issuer),
            _ if !is_signed_by(host, leaf, issuer)? => "the issuer's present key did not sign it".into(),
            _ => return Ok(None),
        }))
    }

    /// Fails where issuing would, so that check mode says so too, and no key is made in vain.
    pub fn check(&self, host: &mut Host<'_>) -> Planned<()> {
        let now = host.now().as_second();
        if let Some(ca) = &self.ca {
            self.check_authority(ca, now).map_err(|error| Error {
                message: format!("the CA '{}' {}", ca.claims.subject, error.message),
                ..error
            })?;
        }
        if self.end(now) <= self.terms.not_before.resolve(now) {
            bail!("the certificate would end before it begins");
        }
        if self.terms.renewal_window.is_some() && self.end(now) < now {
            bail!("`not_after` has passed");
        }
        let is_unborn = self.ca.is_none() && self.claims.key.is_stand_in();
        if !is_unborn && self.signer.ask(host, &self.signer.key)? != self.issuer().key {
            let whose = if self.ca.is_some() { "the CA's certificate" } else { "the request" };
            bail!("{} does not belong to {whose} ({})", self.signer.key, self.issuer().subject);
        }
        self.issuer().key.signature_algorithm(self.terms.hash)?;
        Ok(())
    }

    /// openssl would sign in all these cases, and give a certificate that no one accepts.
    fn check_authority(&self, ca: &Certificate, now: i64) -> Result<()> {
        let (extensions, end) = (&ca.claims.extensions, moment::format(ca.not_after, ISO));
        if ca.version > 1 && !extensions.is_ca() {
            bail!("is no CA: its certificate lacks CA:TRUE");
        }
        if extensions.0.contains_key(KEY_USAGE) && !extensions.usages().contains(&Usage::CERTIFICATE_SIGN) {
            bail!("lacks the key usage keyCertSign");
        }
        if self.claims.extensions.is_ca() && extensions.path_length() == Some(0) {
            bail!("has a path length of 0, so it cannot sign another CA");
        }
        if ca.not_after < now {
            bail!("expired on {end}");
        }
        if self.terms.renewal_window.is_some_and(|window| ca.not_after - now < window) {
            let error = Error::new(format!("ends on {end}, so a new certificate would be inside its renewal window"));
            return Err(error.hint("renew the CA first"));
        }
        Ok(())
    }

    fn body(&self, algorithm: &[u8], now: i64) -> Vec<u8> {
        let mut extensions = self.claims.extensions.clone();
        if self.terms.adds_subject_key && extensions.subject_key().is_none() {
            extensions.set(SUBJECT_KEY, false, der::element(der::OCTETS, self.claims.key.id()));
        }
        if let Some(ca) = self.ca.as_ref().filter(|_| self.terms.adds_authority_key) {
            // With the CA's serial in it too, the certificate would stop verifying when the CA is renewed.
            let id = ca.claims.extensions.subject_key().map_or_else(|| ca.claims.key.id(), Vec::from);
            extensions.set(AUTHORITY_KEY, false, der::sequence([der::element(der::PLAIN_FIELD, id)]));
        }
        let start = match self.terms.not_before {
            Moment::FromNow(0) => now - CLOCK_ALLOWANCE,
            other => other.resolve(now),
        };
        der::sequence([
            der::element(der::NESTED_FIELD, der::integer(2)),
            der::element(der::INTEGER, [&[0x40], &self.terms.serial[..]].concat()),
            algorithm.into(),
            self.issuer().subject_der.clone(),
            der::sequence([start, self.end(now)].map(moment::to_der)),
            self.claims.subject_der.clone(),
            self.claims.key.0.clone(),
            if extensions.0.is_empty() { Vec::new() } else { der::element(der::NESTED_FIELD + 3, extensions.der()) },
        ])
    }

    /// A new certificate that has passed the same comparison as an old one. Check mode gives a draft.
    pub fn issue(&self, host: &mut Host<'_>) -> Planned<Certificate> {
        host.want(&ClockOffset);
        self.check(host)?;
        let (now, offset) = (host.now().as_second(), host.get(&ClockOffset)?);
        if offset.abs() > CLOCK_ALLOWANCE {
            host.warn(format!("its clock is {offset:+} s from the controller's, which dates the certificate"));
        }
        let signed =
            self.signer.sign(host, &self.issuer().key, self.terms.hash, |algorithm| self.body(algorithm, now))?;
        let leaf = Certificate::parse(&signed)?;
        match self.objection(host, &leaf)? {
            Some(fault) => bail!("the new certificate was not installed, because {fault}"),
            None => Ok(leaf),
        }
    }
}

/// How many seconds the host's clock is ahead of ours.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClockOffset;

impl Fact for ClockOffset {
    type State = i64;
    const LASTING: bool = true;

    fn probes(_: &[ClockOffset]) -> Vec<Probe<ClockOffset>> {
        vec![Probe::single(&ClockOffset, sh!("date +%s"), |_, output| {
            let second: i64 =
                String::from_utf8_lossy(output.success()?).trim().parse().map_err(|_| output.complaint())?;
            Ok(second.saturating_sub(jiff::Timestamp::now().as_second()).max(-i64::MAX))
        })]
    }
}
