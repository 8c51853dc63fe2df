use std::path::PathBuf;

use super::{Managed, input_from, key_from, required};
use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::parameters::Presence;
use crate::resource::x509::document::{Certificate, Claims, Request};
use crate::resource::x509::extension::{AUTHORITY_KEY, Extensions, SUBJECT_KEY};
use crate::resource::x509::issue::{Order, Signer, Terms, draw_serial};
use crate::resource::x509::keys::Key;
use crate::resource::x509::moment::{self, COMPACT, Moment};
use crate::resource::x509::name::Name;
use crate::resource::x509::pem;
use crate::resource::x509::public_key::Hash;
use crate::resource::x509::signature::{is_draft, is_self_signed};
use crate::resource::x509::store::{self, Input, about};
use crate::resource::{Controller, Module, file};
use crate::secret::Secret;
use crate::template::value::Fields;
use crate::{bail, fields};

choices! {
    pub enum Provider { Selfsigned = "selfsigned", Ownca = "ownca" }
}

choices! {
    pub enum KeyIdentifier { IfNotProvided = "create_if_not_provided", Always = "always_create", Never = "never_create" }
}

choices! {
    pub enum Version { Three = "3" }
}

parameters! {
    /// Makes a certificate from a request. It is not renewed when it expires; `certificate` does that.
    pub struct X509Certificate {
        ..managed: Managed,
        /// Who signs: the certificate's own key, or a CA on the same host.
        provider: Option<Provider>,
        /// The request's file on the host.
        csr_path: Option<PathBuf>,
        /// The request itself.
        csr_content: Option<Input>,
        /// The file of the certificate's key.
        privatekey_path: Option<PathBuf>,
        /// That key itself.
        privatekey_content: Option<Secret>,
        /// Opens that key.
        privatekey_passphrase: Option<Secret>,
        /// Do not compare fixed dates with those of a certificate that exists.
        ignore_timestamps: bool = true,
        /// The hash of the signature.
        selfsigned_digest: Hash = "sha256",
        /// The start, like `+0s` or `20300101120000Z`.
        selfsigned_not_before | selfsigned_notBefore: Moment = "+0s",
        /// The end.
        selfsigned_not_after | selfsigned_notAfter: Moment = "+3650d",
        /// Whether the subject key identifier is worked out from the key.
        selfsigned_create_subject_key_identifier: KeyIdentifier = "create_if_not_provided",
        /// The version of the format.
        selfsigned_version: Version = 3,
        /// The file of the CA's certificate.
        ownca_path: Option<PathBuf>,
        /// That certificate itself.
        ownca_content: Option<Input>,
        /// The file of the CA's key.
        ownca_privatekey_path: Option<PathBuf>,
        /// That key itself.
        ownca_privatekey_content: Option<Secret>,
        /// Opens that key.
        ownca_privatekey_passphrase: Option<Secret>,
        /// The hash of the signature.
        ownca_digest: Hash = "sha256",
        /// The start, like `+0s` or `20300101120000Z`.
        ownca_not_before: Moment = "+0s",
        /// The end. It is cut to the CA's.
        ownca_not_after: Moment = "+3650d",
        /// Whether the subject key identifier is worked out from the key.
        ownca_create_subject_key_identifier: KeyIdentifier = "create_if_not_provided",
        /// Name the CA's key in the certificate.
        ownca_create_authority_key_identifier: bool = true,
        /// The version of the format.
        ownca_version: Version = 3,
    }
}

struct Task {
    managed: Managed,
    request: Option<Input>,
    key: Option<Key>,
    ca: Option<Input>,
    signer: Signer,
    terms: Terms,
    subject_key: KeyIdentifier,
}

impl Module for X509Certificate {
    const NAMES: &[&str] = &["community.crypto.x509_certificate"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.managed.state == Presence::Absent {
            return Ok(self.managed.removal());
        }
        let mut request = input_from("csr_", &self.csr_path, &self.csr_content)?;
        let key =
            key_from("privatekey_", &self.privatekey_path, &self.privatekey_content, &self.privatekey_passphrase)?;
        let is_own = self.provider.ok_or("`provider` is required")? == Provider::Ownca;
        let (signing_key, ca) = if is_own {
            request = Some(required("csr_", request)?);
            let prefix = "ownca_privatekey_";
            let key = key_from(
                prefix,
                &self.ownca_privatekey_path,
                &self.ownca_privatekey_content,
                &self.ownca_privatekey_passphrase,
            )?;
            (
                required(prefix, key)?,
                Some(required("ownca_", input_from("ownca_", &self.ownca_path, &self.ownca_content)?)?),
            )
        } else {
            (required("privatekey_", key.clone())?, None)
        };
        let (not_before, not_after, hash, subject_key) = match is_own {
            true => (
                self.ownca_not_before,
                self.ownca_not_after,
                self.ownca_digest,
                self.ownca_create_subject_key_identifier,
            ),
            false => (
                self.selfsigned_not_before,
                self.selfsigned_not_after,
                self.selfsigned_digest,
                self.selfsigned_create_subject_key_identifier,
            ),
        };
        let terms = Terms {
            not_before,
            not_after,
            dates_count: !self.ignore_timestamps,
            renewal_window: None,
            hash,
            adds_subject_key: subject_key != KeyIdentifier::Never,
            adds_authority_key: is_own && self.ownca_create_authority_key_identifier,
            exact_extensions: None,
            serial: draw_serial()?,
        };
        let signer = Signer { site: None, key: signing_key };
        let task = Task { managed: self.managed, request, key, ca, signer, terms, subject_key };
        Ok(planner(move |host| task.plan(host)))
    }
}

impl Task {
    fn claims(&self, host: &mut Host<'_>) -> Planned<Claims> {
        let Some(request) = &self.request else {
            return Ok(Claims::new(Name::default(), self.signer.key.public(host)?, Extensions::default()));
        };
        let request = about("the request", request.load(host, Request::first_in))?;
        if !is_self_signed(host, &request)? {
            bail!("the request's signature is wrong");
        }
        let mut claims = request.claims;
        if let Some(key) = &self.key
            && key.public(host)? != claims.key
        {
            bail!("{key} does not belong to the request");
        }
        claims.subject.is_ordered = false;
        if self.subject_key == KeyIdentifier::Always {
            claims.extensions.0.remove(SUBJECT_KEY);
        }
        if self.terms.adds_authority_key {
            claims.extensions.0.remove(AUTHORITY_KEY);
        }
        Ok(claims)
    }

    fn plan(&self, host: &mut Host<'_>) -> Planned<Plan> {
        file::want_text(host, &self.managed.path);
        self.request.iter().chain(&self.ca).for_each(|input| input.want(host));
        self.key.iter().for_each(|key| key.want(host));
        let slot = self.managed.slot(host)?;
        let ca = self.ca.as_ref().map(|ca| about("the CA", ca.load(host, Certificate::first_in))).transpose()?;
        let order = Order { claims: self.claims(host)?, terms: &self.terms, signer: self.signer.clone(), ca };
        let old = store::read_if_there(host, &slot.file)?;
        let found = old.as_deref().map(Certificate::first_in);
        slot.note_expiry(host, found.as_ref().and_then(|leaf| leaf.as_ref().ok()));
        let reason = match found {
            None => "it is missing".into(),
            Some(_) if self.managed.force => "`force` is set".into(),
            Some(Err(error)) => error.message,
            Some(Ok(leaf)) => match order.objection(host, &leaf)? {
                Some(objection) => objection,
                None => return self.report(slot.mend(host)?, &leaf),
            },
        };
        let leaf = order.issue(host)?;
        slot.say(host, format_args!("{}: {reason}", if host.is_check() { "to be issued" } else { "issued" }));
        self.report(slot.put_block(host, pem::CERTIFICATE, &leaf.der, old)?, &leaf)
    }

    fn report(&self, mut result: Fields, leaf: &Certificate) -> Planned<Plan> {
        result.extend(fields! {
            "notBefore" => moment::format(leaf.not_before, COMPACT),
            "notAfter" => moment::format(leaf.not_after, COMPACT),
            "serial_number" => (!is_draft(&leaf.der)).then(|| super::info::number(&leaf.serial)),
        });
        result.extend(self.managed.return_content.then(|| ("certificate".into(), leaf.pem().into())));
        self.managed.returning(result, is_draft(&leaf.der))
    }
}
