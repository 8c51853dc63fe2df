//! The parameters of `certificate`, and what they come to.

use std::path::PathBuf;

use crate::bail;
use crate::error::Result;
use crate::resource::file::{Attributes, Mode};
use crate::resource::parameters::{Many, Presence};
use crate::resource::x509::alt_name::{self, AltName};
use crate::resource::x509::container::Encoding;
use crate::resource::x509::der;
use crate::resource::x509::document::{Certificate, Request};
use crate::resource::x509::extension::{self, Extensions, Purpose, Usage};
use crate::resource::x509::issue::{Terms, draw_serial};
use crate::resource::x509::keys::Recipe;
use crate::resource::x509::moment::{DAY, Moment};
use crate::resource::x509::name::{self, Name};
use crate::resource::x509::public_key::{Algorithm, Curve, Hash, P256};
use crate::resource::x509::store::Input;
use crate::secret::Secret;

pub const DEFAULT_DAYS: u32 = 365;

choices! {
    pub enum KeyType { Ec = "ec", Rsa = "rsa", Ed25519 = "ed25519" }
}

parameters! {
    /// The certificate authority.
    pub struct Authority {
        /// The inventory host that has its key. Without it, the controller.
        host: Option<String>,
        /// Its certificate: a path on that machine, or the certificate itself.
        cert: Input,
        /// The path of its key on that machine.
        key: PathBuf,
        /// The passphrase of that key.
        passphrase: Option<Secret>,
    }
}

parameters! {
    /// An extension that has no parameter of its own.
    pub struct RawExtension {
        /// Its OID, in dotted form.
        oid: String,
        /// Its DER, in hex.
        value: String,
        /// Whether programs that do not know it must refuse the certificate.
        critical: bool = false,
    }
}

parameters! {
    /// Makes a key, has a certificate signed for it, adds the chain, and renews it in time.
    pub struct Settings {
        ..attributes: Attributes,
        /// The certificate file.
        path: PathBuf,
        /// `absent` removes the certificate file, and leaves the key.
        state: Presence = "present",
        /// The key file. It is made on the host if it is missing, and never leaves it.
        private_key: Option<PathBuf>,
        /// Opens the key, and encrypts a new one.
        private_key_passphrase | key_passphrase: Option<Secret>,
        /// A request in place of `private_key`: a path on the host, or the request itself. Only its key is used.
        csr: Option<Input>,
        /// The type of a new key. A key that exists is kept, whatever its type.
        key_type: KeyType = "ec",
        /// The bits of a new RSA key. The default is 3072.
        key_size: Option<u32>,
        /// The curve of a new EC key. The default is `P-256`.
        curve: Option<Curve>,
        /// The key's mode. A new key has 0600 without it.
        key_mode: Option<Mode>,
        /// The key's owner. A new key has `owner` without it.
        key_owner: Option<String>,
        /// The key's group. A new key has `group` without it.
        key_group: Option<String>,
        /// Make a new key whenever the certificate is issued again.
        rotate_key: bool = false,
        /// The subject's common name. It comes after the parts of `subject`.
        common_name: Option<String>,
        /// A mapping such as `{O: Example}`. As a list of such, or as `/DC=org/O=Example`, its order counts too.
        subject: Option<Name>,
        /// DNS names, addresses, email addresses and URIs, with or without `DNS:`, `IP:`, `email:` and `URI:`.
        subject_alt_names: Vec<AltName>,
        /// Such as `digitalSignature`. A CA has `keyCertSign` and `cRLSign` without it.
        key_usage: Vec<Usage>,
        /// Such as `serverAuth`, or OIDs.
        extended_key_usage: Vec<Purpose>,
        /// The certificate is a CA's: a root without `ca`, and an intermediate with it.
        is_ca: bool = false,
        /// How many levels of CAs may be below this one.
        path_length: Option<u32>,
        /// Where the issuer's revocation list is.
        crl_urls: Many<String>,
        /// Where the issuer's certificate is.
        issuer_urls: Many<String>,
        /// Where the issuer's OCSP responder is.
        ocsp_urls: Many<String>,
        /// Any other extensions.
        extensions: Many<RawExtension>,
        /// The hash of a new signature. Ed25519 has its own.
        digest: Hash = "sha256",
        /// How long a new certificate lasts. The default is 365, or the policy's `max_days_valid` if that is less.
        days_valid: Option<u32>,
        /// Renew with fewer days left than this. The default is a third of `days_valid`.
        days_remaining: Option<u32>,
        /// The start, like `2030-01-01` or `-1d`. The default is five minutes ago.
        not_before: Moment = "+0s",
        /// The end, in place of `days_valid`. A certificate with a fixed end is not renewed.
        not_after: Option<Moment>,
        /// Who signs. Without it and `signing_policy`, the certificate signs itself.
        ca: Option<Authority>,
        /// The name of an entry of the variable `signing_policies`, in place of `ca`.
        signing_policy: Option<String>,
        /// Certificates to put after the leaf: PEM in any state, base64 or hex of PEM or DER, or paths on the host.
        append_certs: Many<Input>,
        /// The file's format. `pkcs12` holds the key too, and has mode 0600 unless `mode` is given.
        encoding: Encoding = "pem",
        /// The passphrase of a PKCS#12 file. The default is the empty one.
        pkcs12_passphrase: Option<Secret>,
        /// Keep a copy of each file that is replaced or removed.
        backup: bool = false,
        /// Issue on every run, and replace a PKCS#12 file that cannot be opened.
        force: bool = false,
        /// Make missing folders.
        makedirs: bool = false,
        /// The mode of those folders.
        dir_mode: Option<Mode>,
    }
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let (has_csr, is_bundle) = (self.csr.is_some(), self.encoding == Encoding::Pkcs12);
        let faults = [
            (has_csr == self.private_key.is_some(), "exactly one of `private_key` and `csr` is needed"),
            (has_csr && self.ca.is_none(), "`csr` needs `ca` or `signing_policy`, since it has no key to sign with"),
            (has_csr && self.rotate_key, "`rotate_key` needs `private_key`"),
            (has_csr && is_bundle, "`encoding` pkcs12 needs `private_key`"),
            (self.private_key.as_ref() == Some(&self.path), "`private_key` must be another file than `path`"),
            (
                self.encoding == Encoding::Der && !self.append_certs.0.is_empty(),
                "`append_certs` does not fit in DER, which holds one certificate",
            ),
            (self.path_length.is_some() && !self.is_ca, "`path_length` needs `is_ca`"),
            (
                self.days_valid.is_some() && self.not_after.is_some(),
                "`not_after` and `days_valid` cannot both be given",
            ),
            (self.key_size.is_some() && self.key_type != KeyType::Rsa, "`key_size` needs `key_type: rsa`"),
            (
                self.key_size.is_some_and(|size| !(2048..=16384).contains(&size)),
                "`key_size` must be from 2048 to 16384",
            ),
            (self.curve.is_some() && self.key_type != KeyType::Ec, "`curve` needs `key_type: ec`"),
            (self.dir_mode.is_some() && !self.makedirs, "`dir_mode` needs `makedirs`"),
            (
                has_csr && (self.key_mode.is_some() || self.key_owner.is_some() || self.key_group.is_some()),
                "`key_mode`, `key_owner` and `key_group` need `private_key`",
            ),
            (self.days_valid.is_some_and(|days| days > 1_000_000), "`days_valid` must be at most 1000000"),
            (self.digest == Hash::Sha1, "`digest` sha1 gives certificates that programs refuse"),
        ];
        if let Some((_, fault)) = faults.iter().find(|(applies, _)| *applies) {
            bail!("{fault}");
        }
        self.validate_texts()
    }

    /// Damage to what the task itself holds is found before any host is reached.
    fn validate_texts(&self) -> Result<()> {
        for (index, input) in self.append_certs.0.iter().enumerate() {
            if let Input::Text(text) = input {
                Certificate::all_in(text)
                    .map_err(|error| error.within(format_args!("`append_certs`: item {}", index + 1)))?;
            }
        }
        if let Some(Input::Text(text)) = &self.csr {
            Request::first_in(text).map_err(|error| error.within("`csr`"))?;
        }
        Ok(())
    }

    pub fn recipe(&self) -> Recipe {
        let algorithm = match self.key_type {
            KeyType::Ec => Algorithm::Ec,
            KeyType::Rsa => Algorithm::Rsa,
            KeyType::Ed25519 => Algorithm::Ed25519,
        };
        Recipe { algorithm, size: self.key_size.unwrap_or(3072), curve: self.curve.unwrap_or(P256) }
    }

    pub fn name(&self) -> Result<Name> {
        let mut name = self.subject.clone().unwrap_or_default();
        if let Some(common_name) = &self.common_name {
            if name.values(name::COMMON_NAME).next().is_some() {
                bail!("`common_name` is in `subject` too; give one");
            }
            name.add("CN", common_name).map_err(|error| error.within("`common_name`"))?;
        }
        if name.parts.is_empty() && (self.subject_alt_names.is_empty() || self.ca.is_none() || self.is_ca) {
            bail!("`common_name` or `subject` is required");
        }
        Ok(name)
    }

    pub fn all_extensions(&self, subject: &Name) -> Result<Extensions> {
        let mut all = Extensions::default();
        all.set_basic_constraints(true, self.is_ca, self.path_length);
        all.set_names(subject.parts.is_empty(), &self.subject_alt_names)
            .map_err(|error| error.within("`subject_alt_names`"))?;
        let signs = [Usage::CERTIFICATE_SIGN, Usage::CRL_SIGN];
        all.set_usages(true, if self.is_ca && self.key_usage.is_empty() { &signs } else { &self.key_usage });
        all.set_purposes(false, &self.extended_key_usage);
        let points = urls("crl_urls", &self.crl_urls)?.into_iter();
        all.set_list(extension::CRL_POINTS, false, points.map(|url| der::sequence([extension::full_names(&[url])])));
        let responders = urls("ocsp_urls", &self.ocsp_urls)?.into_iter().map(|url| (extension::OCSP, url));
        let issuers = urls("issuer_urls", &self.issuer_urls)?.into_iter().map(|url| (extension::CA_ISSUERS, url));
        let access = responders.chain(issuers).map(|(method, url)| der::sequence([der::oid(method), url.der()]));
        all.set_list(extension::AUTHORITY_ACCESS, false, access);
        for (index, raw) in self.extensions.0.iter().enumerate() {
            raw.add_to(&mut all).map_err(|error| error.within(format_args!("`extensions`: item {}", index + 1)))?;
        }
        Ok(all)
    }

    pub fn terms(&self) -> Result<Terms> {
        let lifetime = i64::from(self.days_valid.unwrap_or(DEFAULT_DAYS)) * DAY;
        let not_after = self.not_after.unwrap_or(Moment::FromNow(lifetime));
        let window = match (not_after, self.days_remaining.map(|days| i64::from(days) * DAY)) {
            (Moment::At(_), Some(1..)) => bail!("`days_remaining` cannot renew a certificate with a fixed `not_after`"),
            (Moment::At(_), _) => 0,
            (Moment::FromNow(..=0), _) => bail!("`days_valid` or `not_after` must reach into the future"),
            (Moment::FromNow(lifetime), Some(window)) if window >= lifetime => {
                bail!("`days_remaining` must be less than `days_valid`, or every run would issue again")
            }
            (Moment::FromNow(lifetime), window) => window.unwrap_or(lifetime / 3),
        };
        Ok(Terms {
            not_before: self.not_before,
            not_after,
            dates_count: true,
            renewal_window: Some(window),
            hash: self.digest,
            adds_subject_key: true,
            adds_authority_key: true,
            exact_extensions: Some(self.extensions.0.iter().map(|raw| raw.oid.clone()).collect()),
            serial: draw_serial()?,
        })
    }
}

fn urls(parameter: &str, texts: &Many<String>) -> Result<Vec<AltName>> {
    let url = |text: &String| match AltName::from_text(text) {
        Ok(url) if url.kind == alt_name::URI => Ok(url),
        _ => bail!("`{parameter}`: '{text}' is not a URL"),
    };
    texts.0.iter().map(url).collect()
}

impl RawExtension {
    fn add_to(&self, all: &mut Extensions) -> Result<()> {
        let oid = der::dotted(&der::parse_oid(&self.oid).ok_or_else(|| format!("'{}' is not an OID", self.oid))?);
        let value = der::from_hex(self.value.trim_start_matches("DER:"))?;
        if der::elements(&value)?.len() != 1 {
            bail!("the value must be one element of DER");
        }
        if all.0.contains_key(&oid) {
            bail!("{oid} is set already");
        }
        all.set(&oid, self.critical, value);
        Ok(())
    }
}
