use std::path::PathBuf;

use super::{Managed, key_from, required};
use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::parameters::{Many, Presence};
use crate::resource::x509::alt_name::AltName;
use crate::resource::x509::document::{Claims, Request};
use crate::resource::x509::extension::{self, Extensions, Purpose, Usage};
use crate::resource::x509::issue::Signer;
use crate::resource::x509::name::{self, Name};
use crate::resource::x509::public_key::Hash;
use crate::resource::x509::signature::{is_draft, is_self_signed};
use crate::resource::x509::store::{self};
use crate::resource::x509::{der, pem};
use crate::resource::{Controller, Module, file};
use crate::secret::Secret;
use crate::template::Value;
use crate::template::value::Fields;
use crate::{bail, fields};

choices! {
    pub enum Version { One = "1" }
}

choices! {
    /// In the order of their bits, from 1.
    pub enum Reason {
        KeyCompromise = "key_compromise", CaCompromise = "ca_compromise", AffiliationChanged = "affiliation_changed",
        Superseded = "superseded", CessationOfOperation = "cessation_of_operation", CertificateHold = "certificate_hold",
        PrivilegeWithdrawn = "privilege_withdrawn", AaCompromise = "aa_compromise",
    }
}

parameters! {
    /// Where a revocation list is.
    pub struct DistributionPoint {
        /// Its names, such as `URI:https://ca.example.com/revoked.crl`.
        full_name: Many<AltName>,
        /// Who signs it.
        crl_issuer: Many<AltName>,
        /// The reasons that it covers.
        reasons: Vec<Reason>,
    }
}

parameters! {
    /// Makes a certificate signing request.
    pub struct OpensslCsr {
        ..managed: Managed,
        /// The key's file on the host.
        privatekey_path: Option<PathBuf>,
        /// The key itself.
        privatekey_content: Option<Secret>,
        /// Opens the key.
        privatekey_passphrase: Option<Secret>,
        /// The hash of the signature.
        digest: Hash = "sha256",
        /// The version of the format.
        version: Version = 1,
        /// The subject, as a mapping whose order does not count.
        subject: Option<Name>,
        /// The subject, as a list of mappings of one attribute each.
        subject_ordered: Option<Name>,
        /// Part of the subject.
        country_name | C | countryName: Option<String>,
        /// Part of the subject.
        state_or_province_name | ST | stateOrProvinceName: Option<String>,
        /// Part of the subject.
        locality_name | L | localityName: Option<String>,
        /// Part of the subject.
        organization_name | O | organizationName: Option<String>,
        /// Part of the subject.
        organizational_unit_name | OU | organizationalUnitName: Option<String>,
        /// Part of the subject.
        common_name | CN | commonName: Option<String>,
        /// Part of the subject.
        email_address | E | emailAddress: Option<String>,
        /// Names such as `DNS:example.com`, `IP:`, `email:`, `URI:`, `RID:`, `dirName:` and `otherName:`.
        subject_alt_name | subjectAltName: Vec<AltName>,
        /// Marks that extension critical.
        subject_alt_name_critical | subjectAltName_critical: bool = false,
        /// Without alternative names, use the common name as one, if it is a DNS name.
        use_common_name_for_san | useCommonNameForSAN: bool = true,
        /// Such as `digitalSignature`.
        key_usage | keyUsage: Vec<Usage>,
        /// Marks that extension critical.
        key_usage_critical | keyUsage_critical: bool = false,
        /// Such as `serverAuth`, or OIDs.
        extended_key_usage | extKeyUsage | extendedKeyUsage: Vec<Purpose>,
        /// Marks that extension critical.
        extended_key_usage_critical | extKeyUsage_critical | extendedKeyUsage_critical: bool = false,
        /// `CA:TRUE` or `CA:FALSE`, and `pathlen:N`.
        basic_constraints | basicConstraints: Vec<String>,
        /// Marks that extension critical.
        basic_constraints_critical | basicConstraints_critical: bool = false,
        /// Ask for the TLS feature `status_request`.
        ocsp_must_staple | ocspMustStaple: bool = false,
        /// Marks that extension critical.
        ocsp_must_staple_critical | ocspMustStaple_critical: bool = false,
        /// The names that a CA may sign for.
        name_constraints_permitted: Vec<AltName>,
        /// The names that a CA may not sign for.
        name_constraints_excluded: Vec<AltName>,
        /// Marks that extension critical.
        name_constraints_critical: bool = false,
        /// Work out the subject key identifier from the key.
        create_subject_key_identifier: bool = false,
        /// The subject key identifier, in hex.
        subject_key_identifier: Option<String>,
        /// The authority key identifier, in hex.
        authority_key_identifier: Option<String>,
        /// The names of the issuer of the authority's certificate.
        authority_cert_issuer: Vec<AltName>,
        /// The serial number of the authority's certificate.
        authority_cert_serial_number: Option<String>,
        /// Where revocation lists are.
        crl_distribution_points: Many<DistributionPoint>,
    }
}

impl Module for OpensslCsr {
    const NAMES: &[&str] = &["community.crypto.openssl_csr"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.managed.state == Presence::Absent {
            return Ok(self.managed.removal());
        }
        let key =
            key_from("privatekey_", &self.privatekey_path, &self.privatekey_content, &self.privatekey_passphrase)?;
        let (signer, subject) = (Signer { site: None, key: required("privatekey_", key)? }, self.name()?);
        let extensions = self.extensions(&subject)?;
        Ok(planner(move |host| {
            file::want_text(host, &self.managed.path);
            _ = self.managed.slot(host);
            let mut claims = Claims::new(subject.clone(), signer.key.public(host)?, extensions.clone());
            if self.create_subject_key_identifier {
                claims.extensions.set(extension::SUBJECT_KEY, false, der::element(der::OCTETS, claims.key.id()));
            }
            self.plan(host, &signer, &claims)
        }))
    }
}

impl OpensslCsr {
    fn name(&self) -> Result<Name> {
        if self.subject.is_some() && self.subject_ordered.is_some() {
            bail!("`subject` and `subject_ordered` cannot both be given");
        }
        let mut name = Name { parts: Vec::new(), is_ordered: self.subject_ordered.is_some() };
        let parts = [
            ("C", &self.country_name),
            ("ST", &self.state_or_province_name),
            ("L", &self.locality_name),
            ("O", &self.organization_name),
            ("OU", &self.organizational_unit_name),
            ("CN", &self.common_name),
            ("E", &self.email_address),
        ];
        for (key, value) in parts {
            value.iter().filter(|value| !value.is_empty()).try_for_each(|value| name.add(key, value))?;
        }
        name.parts.extend(self.subject.iter().chain(&self.subject_ordered).flat_map(|more| more.parts.clone()));
        Ok(name)
    }

    fn extensions(&self, subject: &Name) -> Result<Extensions> {
        let (mut all, mut names) = (Extensions::default(), self.subject_alt_name.clone());
        if names.is_empty() && self.use_common_name_for_san {
            let common_name = subject.values(name::COMMON_NAME).next();
            names.extend(common_name.and_then(|name| AltName::from_text(&format!("DNS:{name}")).ok()));
        }
        all.set_names(self.subject_alt_name_critical, &names)?;
        all.set_usages(self.key_usage_critical, &self.key_usage);
        all.set_purposes(self.extended_key_usage_critical, &self.extended_key_usage);
        if !self.basic_constraints.is_empty() {
            let (is_ca, path_length) = basic_constraints(&self.basic_constraints)?;
            all.set_basic_constraints(self.basic_constraints_critical, is_ca, path_length);
        }
        all.set_list(
            extension::TLS_FEATURE,
            self.ocsp_must_staple_critical,
            self.ocsp_must_staple.then(|| der::integer(5)),
        );
        all.set_name_constraints(
            self.name_constraints_critical,
            &self.name_constraints_permitted,
            &self.name_constraints_excluded,
        );
        if let Some(id) = &self.subject_key_identifier {
            all.set(extension::SUBJECT_KEY, false, der::element(der::OCTETS, der::from_hex(id)?));
        }
        all.set_list(extension::AUTHORITY_KEY, false, self.authority_key()?);
        all.set_list(extension::CRL_POINTS, false, self.crl_distribution_points.0.iter().map(DistributionPoint::der));
        Ok(all)
    }

    fn authority_key(&self) -> Result<Vec<Vec<u8>>> {
        let id = self.authority_key_identifier.as_deref().map(der::from_hex).transpose()?;
        let serial = self.authority_cert_serial_number.as_deref().map(str::parse::<x509_parser::num_bigint::BigUint>);
        let serial = serial.transpose().map_err(|_| "`authority_cert_serial_number` must be a whole number")?;
        let fields = [
            id.map(|id| der::element(der::PLAIN_FIELD, id)),
            names_field(1, &self.authority_cert_issuer),
            serial.map(|serial| der::element(der::PLAIN_FIELD + 2, der::unsigned(&serial.to_bytes_be()))),
        ];
        Ok(fields.into_iter().flatten().collect())
    }

    fn plan(&self, host: &mut Host<'_>, signer: &Signer, claims: &Claims) -> Planned<Plan> {
        let slot = self.managed.slot(host)?;
        let old = store::read_if_there(host, &slot.file)?;
        let reason = match old.as_deref().map(Request::first_in) {
            None => "it is missing".into(),
            Some(_) if self.managed.force => "`force` is set".into(),
            Some(Err(error)) => error.message,
            Some(Ok(mut found)) => {
                self.drop_useless_name(&mut found.claims);
                match claims.difference(&found.claims, |_| true) {
                    Some(difference) => difference,
                    None if !is_self_signed(host, &found)? => "its signature is wrong".into(),
                    None => return self.report(slot.mend(host)?, &found.der, claims),
                }
            }
        };
        let signed = signer.sign(host, &claims.key, self.digest, |_| claims.request_body())?;
        if !is_self_signed(host, &Request::first_in(&signed)?)? {
            bail!("the new request was not installed, because its signature is wrong");
        }
        slot.say(host, format_args!("a new request: {reason}"));
        self.report(slot.put_block(host, pem::REQUEST, &signed, old)?, &signed, claims)
    }

    /// Ansible copies even a common name like "Example CA" into a DNS name. That is no reason for a new request.
    fn drop_useless_name(&self, found: &mut Claims) {
        let is_copy =
            |name: &AltName| found.subject.values(name::COMMON_NAME).any(|it| it.eq_ignore_ascii_case(&name.text()));
        if matches!(&found.extensions.names()[..], [name] if is_copy(name) && AltName::from_text(&name.to_string()).is_err())
        {
            found.extensions.0.remove(extension::ALT_NAMES);
        }
    }

    fn report(&self, mut result: Fields, request: &[u8], claims: &Claims) -> Planned<Plan> {
        let listed = |names: &[AltName]| names.iter().map(ToString::to_string).collect::<Value>();
        result.extend(fields! {
            "privatekey" => self.privatekey_path.as_ref().map(|path| path.to_string_lossy()),
            "subject" => super::info::ordered(&claims.subject),
            "subjectAltName" => listed(&claims.extensions.names()),
            "keyUsage" => self.key_usage.iter().map(|usage| usage.long_name()).collect::<Value>(),
            "extendedKeyUsage" => self.extended_key_usage.iter().map(Purpose::long_name).collect::<Value>(),
            "basicConstraints" => self.basic_constraints.clone(),
            "ocspMustStaple" => self.ocsp_must_staple,
            "name_constraints_permitted" => listed(&self.name_constraints_permitted),
            "name_constraints_excluded" => listed(&self.name_constraints_excluded),
        });
        result.extend(self.managed.return_content.then(|| ("csr".into(), pem::encode(pem::REQUEST, request).into())));
        self.managed.returning(result, is_draft(request))
    }
}

fn basic_constraints(words: &[String]) -> Result<(bool, Option<u32>)> {
    let (mut is_ca, mut path_length) = (false, None);
    for word in words {
        match word.to_lowercase().split_once(':').map(|(key, value)| (key.trim(), value.trim())) {
            Some(("ca", flag @ ("true" | "false"))) => is_ca = flag == "true",
            Some(("pathlen", length)) if let Ok(length) = length.parse() => path_length = Some(length),
            _ => bail!("`basic_constraints`: '{word}' is not CA:TRUE, CA:FALSE or pathlen:N"),
        }
    }
    Ok((is_ca, path_length))
}

fn names_field(number: u8, names: &[AltName]) -> Option<Vec<u8>> {
    (!names.is_empty())
        .then(|| der::element(der::NESTED_FIELD + number, names.iter().flat_map(AltName::der).collect::<Vec<_>>()))
}

impl DistributionPoint {
    fn der(&self) -> Vec<u8> {
        let fields = [
            (!self.full_name.0.is_empty()).then(|| extension::full_names(&self.full_name.0)),
            der::named_bits(self.reasons.iter().map(|reason| *reason as usize + 1))
                .map(|bits| der::element(der::PLAIN_FIELD + 1, bits)),
            names_field(2, &self.crl_issuer.0),
        ];
        der::sequence(fields.into_iter().flatten())
    }
}
