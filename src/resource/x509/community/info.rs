//! The modules that describe a certificate, a request or a key.

use std::path::PathBuf;

use data_encoding::BASE64;
use ring::digest;
use x509_parser::num_bigint::BigUint;

use super::{Backend, input_from, key_from, required};
use crate::error::Result;
use crate::fields;
use crate::host::{Host, Outcome, Plan, Planned, Planner, Stop, planner};
use crate::resource::parameters::Parameter;
use crate::resource::system::query::Query;
use crate::resource::x509::alt_name::{self, AltName};
use crate::resource::x509::document::{Certificate, Claims, Request};
use crate::resource::x509::extension::{self, Extensions};
use crate::resource::x509::keys::Key;
use crate::resource::x509::moment::{self, COMPACT, Moment};
use crate::resource::x509::name::Name;
use crate::resource::x509::openssl::Printed;
use crate::resource::x509::public_key::{Algorithm, PublicKey, SIGNATURES};
use crate::resource::x509::signature::{is_draft, is_self_signed};
use crate::resource::x509::store::Input;
use crate::resource::x509::{der, pem};
use crate::resource::{Controller, Module};
use crate::secret::Secret;
use crate::template::Value;
use crate::template::value::Fields;
use crate::{bail, sh};

choices! {
    pub enum NameEncoding { Ignore = "ignore", Idna = "idna", Unicode = "unicode" }
}

parameters! {
    /// What is described.
    pub struct Described {
        /// Its file on the host.
        path: Option<PathBuf>,
        /// Its text, in place of `path`.
        content: Option<Input>,
        /// With `unicode`, DNS names are decoded from `xn--`.
        name_encoding: NameEncoding = "ignore",
        /// Every backend means the same.
        select_crypto_backend: Backend = "auto",
    }
}

parameters! {
    /// Describes a certificate.
    pub struct CertificateInfo {
        ..described: Described,
        /// Named times, like `{soon: +30d}`. The result says for each whether the certificate is valid then.
        valid_at: Option<Fields>,
    }
}

parameters! {
    /// Describes a certificate signing request.
    pub struct CsrInfo {
        ..described: Described,
    }
}

parameters! {
    /// Describes the public half of a private key.
    pub struct PrivatekeyInfo {
        /// Its file on the host.
        path: Option<PathBuf>,
        /// Its text, in place of `path`.
        content: Option<Secret>,
        /// Opens it.
        passphrase: Option<Secret>,
        /// Have openssl check that its numbers fit together.
        check_consistency: bool = false,
        /// Must be false: a key's secret numbers stay on the host.
        return_private_key_data: bool = false,
        /// Every backend means the host's openssl.
        select_crypto_backend: Backend = "auto",
    }
}

fn still_to_be_made() -> Stop {
    Stop::Unknown("it describes something that is still to be made".into())
}

impl Module for CertificateInfo {
    const NAMES: &[&str] = &["community.crypto.x509_certificate_info"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let input = required("", input_from("", &self.described.path, &self.described.content)?)?;
        let read = |(name, time)| Ok((name, Moment::read(&time).map_err(|error| error.within("`valid_at`"))?));
        let times = self.valid_at.into_iter().flatten().map(read).collect::<Result<Vec<_>>>()?;
        Ok(planner(move |host| {
            let (leaf, now) = (input.load(host, Certificate::first_in)?, host.now().as_second());
            if is_draft(&leaf.der) {
                return Err(still_to_be_made());
            }
            let is_valid = |time: &Moment| (leaf.not_before..=leaf.not_after).contains(&time.resolve(now));
            let algorithm = SIGNATURES.iter().find(|known| known.2 == leaf.signature_algorithm);
            let mut result = self.described.claims(&leaf.claims);
            result.extend(fields! {
                "expired" => leaf.not_after < now,
                "fingerprints" => fingerprints(&leaf.der),
                "issuer" => Value::from_pairs(leaf.issuer.with_long_names()),
                "issuer_ordered" => ordered(&leaf.issuer),
                "issuer_uri" => access_url(&leaf.claims.extensions, extension::CA_ISSUERS),
                "ocsp_uri" => access_url(&leaf.claims.extensions, extension::OCSP),
                "not_before" => moment::format(leaf.not_before, COMPACT),
                "not_after" => moment::format(leaf.not_after, COMPACT),
                "serial_number" => number(&leaf.serial),
                "signature_algorithm" => algorithm.map_or(leaf.signature_algorithm.as_str(), |known| known.3),
                "valid_at" => Value::from_pairs(times.iter().map(|(name, time)| (name.clone(), is_valid(time)))),
                "version" => leaf.version,
            });
            Plan::returning(result)
        }))
    }
}

impl Module for CsrInfo {
    const NAMES: &[&str] = &["community.crypto.openssl_csr_info"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let input = required("", input_from("", &self.described.path, &self.described.content)?)?;
        Ok(planner(move |host| {
            let request = input.load(host, Request::first_in)?;
            if is_draft(&request.der) {
                return Err(still_to_be_made());
            }
            let (mut result, extensions) = (self.described.claims(&request.claims), &request.claims.extensions);
            let constraints = extensions.0.get(extension::NAME_CONSTRAINTS);
            let [permitted, excluded] =
                [0, 1].map(|number| constraints.map(|_| self.described.names(extensions.constrained_names(number))));
            let is_valid = is_self_signed(host, &request)?;
            result.extend(fields! {
                "name_constraints_permitted" => permitted,
                "name_constraints_excluded" => excluded,
                "name_constraints_critical" => constraints.is_some_and(|constraints| constraints.critical),
                "signature_valid" => is_valid,
            });
            let failure = (!is_valid).then(|| "the request's signature is wrong".into());
            Ok(Plan::Done(Outcome { result, failure, ..Outcome::default() }))
        }))
    }
}

impl Module for PrivatekeyInfo {
    const NAMES: &[&str] = &["community.crypto.openssl_privatekey_info"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.return_private_key_data {
            bail!("`return_private_key_data` is not supported: a key's secret numbers stay on the host");
        }
        let key = required("", key_from("", &self.path, &self.content, &self.passphrase)?)?;
        Ok(planner(move |host| {
            let public = key.open(host)?.ok_or_else(still_to_be_made)?.public;
            let is_consistent =
                (self.check_consistency && public.is_ok()).then(|| is_consistent(host, &key)).transpose()?;
            let mut result = fields! {"can_load_key" => true, "can_parse_key" => public.is_ok(), "key_is_consistent" => is_consistent};
            result.extend(public.iter().flat_map(|public| describe_key(public, "type", "public_data")));
            let failure =
                public.err().or((is_consistent == Some(false)).then(|| format!("{key} is not consistent").into()));
            Ok(Plan::Done(Outcome { result, failure, ..Outcome::default() }))
        }))
    }
}

fn is_consistent(host: &mut Host<'_>, key: &Key) -> Planned<bool> {
    let key = key.reachable(host)?.ok_or_else(still_to_be_made)?;
    let check = key
        .script(|passphrase, name| sh!("{} openssl pkey -in {} -passin env:_PASSIN -check -noout", passphrase, name));
    Ok(Printed::by(host, &Query::<true>(check))?.refusal.is_none())
}

impl Described {
    fn names(&self, names: Vec<AltName>) -> Value {
        let text = |name: &AltName| match (name.kind, self.name_encoding) {
            (alt_name::DNS, NameEncoding::Unicode) => format!("DNS:{}", idna::domain_to_unicode(&name.text()).0),
            _ => name.to_string(),
        };
        names.iter().map(text).collect()
    }

    fn claims(&self, claims: &Claims) -> Fields {
        let all = &claims.extensions;
        let raw = all.0.iter().map(|(oid, extension)| {
            let value = fields! {"critical" => extension.critical, "value" => BASE64.encode(&extension.value)};
            (oid.as_str(), Value::from_pairs(value))
        });
        let authority = |tag| der::field(&all.items(extension::AUTHORITY_KEY), tag);
        let issuers = authority(der::NESTED_FIELD + 1)
            .map(|list| der::inside(list.whole).into_iter().map(AltName::parse).collect());
        let mut result = fields! {
            "subject" => Value::from_pairs(claims.subject.with_long_names()),
            "subject_ordered" => ordered(&claims.subject),
            "subject_key_identifier" => all.subject_key().map(der::to_hex),
            "authority_key_identifier" => authority(der::PLAIN_FIELD).map(|id| der::to_hex(id.content)),
            "authority_cert_issuer" => issuers.map(|names| self.names(names)),
            "authority_cert_serial_number" => authority(der::PLAIN_FIELD + 2).map(|serial| number(serial.content)),
            "extensions_by_oid" => Value::from_pairs(raw),
        };
        result.extend(describe_key(&claims.key, "public_key_type", "public_key_data"));
        let flag = if all.is_ca() { "CA:TRUE" } else { "CA:FALSE" }.to_owned();
        let constraints = [flag].into_iter().chain(all.path_length().map(|length| format!("pathlen:{length}")));
        let staples = all.items(extension::TLS_FEATURE).iter().any(|feature| feature.content == [5]);
        for (name, oid, value) in [
            ("basic_constraints", extension::BASIC_CONSTRAINTS, constraints.collect()),
            ("key_usage", extension::KEY_USAGE, sorted(all.usages().iter().map(|usage| usage.long_name()))),
            ("extended_key_usage", extension::EXTENDED_USAGE, sorted(all.purposes().iter().map(|it| it.long_name()))),
            ("subject_alt_name", extension::ALT_NAMES, self.names(all.names())),
            ("ocsp_must_staple", extension::TLS_FEATURE, staples.into()),
        ] {
            let found = all.0.get(oid);
            result.extend(fields! {name => found.map(|_| value), format!("{name}_critical") => found.is_some_and(|it| it.critical)});
        }
        result
    }
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Value {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn access_url(extensions: &Extensions, method: &str) -> Option<String> {
    extensions.items(extension::AUTHORITY_ACCESS).iter().find_map(|access| match der::inside(access.whole)[..] {
        [kind, url] if kind.whole == der::oid(method) => Some(AltName::parse(url).text()),
        _ => None,
    })
}

fn describe_key(key: &PublicKey, type_name: &str, data_name: &str) -> Fields {
    let mut data: Fields = key.numbers().into_iter().map(|(name, bytes)| (name.into(), number(bytes))).collect();
    match (key.algorithm(), key.curve()) {
        (_, Some(curve)) => data.extend(fields! {"curve" => curve.names[0], "exponent_size" => curve.bits}),
        (Some(Algorithm::Rsa | Algorithm::Dsa), _) => data.extend(fields! {"size" => key.size()}),
        _ => {}
    }
    fields! {
        "public_key" => pem::encode("PUBLIC KEY", &key.0),
        "public_key_fingerprints" => fingerprints(&key.0),
        type_name => key.algorithm().map_or("unknown".into(), |algorithm| algorithm.to_string()),
        data_name => Value::from_pairs(data),
    }
}

pub fn ordered(name: &Name) -> Value {
    name.with_long_names().map(|(key, value)| Value::from_iter([key, value])).collect()
}

/// Templates have no integers beyond 128 bits, so a larger one is its decimal digits.
pub fn number(bytes: &[u8]) -> Value {
    let number = BigUint::from_bytes_be(bytes);
    i128::try_from(&number).map_or_else(|_| number.to_string().into(), Value::from)
}

pub fn fingerprints(bytes: &[u8]) -> Value {
    let algorithms = [
        ("sha1", &digest::SHA1_FOR_LEGACY_USE_ONLY),
        ("sha256", &digest::SHA256),
        ("sha384", &digest::SHA384),
        ("sha512", &digest::SHA512),
    ];
    Value::from_pairs(
        algorithms.map(|(name, algorithm)| (name, der::to_hex(digest::digest(algorithm, bytes).as_ref()))),
    )
}
