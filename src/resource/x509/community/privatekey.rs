use std::sync::Arc;

use bstr::ByteSlice;

use super::info::fingerprints;
use super::{Managed, Regenerate};
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::parameters::Presence;
use crate::resource::x509::keys::{Key, Opened, Recipe, rewrapping};
use crate::resource::x509::public_key::{Algorithm, Curve, P256};
use crate::resource::x509::store::{self};
use crate::resource::{Controller, Module};
use crate::secret::Secret;
use crate::template::value::Fields;
use crate::{bail, fields, sh};

choices! {
    pub enum Format { Pkcs1 = "pkcs1", Pkcs8 = "pkcs8", Auto = "auto", AutoIgnore = "auto_ignore" }
}

choices! {
    pub enum FormatMismatch { Regenerate = "regenerate", Convert = "convert" }
}

choices! {
    pub enum Cipher { Auto = "auto" }
}

parameters! {
    /// Makes a private key on the host. Its mode is 0600 unless `mode` is given.
    pub struct OpensslPrivatekey {
        ..managed: Managed,
        /// The algorithm.
        r#type: Algorithm = "RSA",
        /// The bits of an RSA or DSA key.
        size: u32 = 4096,
        /// The curve of an ECC key.
        curve: Option<Curve>,
        /// Encrypts the key.
        passphrase: Option<Secret>,
        /// The key is encrypted with AES-256.
        cipher: Cipher = "auto",
        /// How the key is wrapped. With `auto_ignore`, a key that exists may be wrapped in any way.
        format: Format = "auto_ignore",
        /// What to do with a key in another format.
        format_mismatch: FormatMismatch = "regenerate",
        /// When to replace a key. A key that cannot be opened is replaced only with `full_idempotence` or `always`.
        regenerate: Regenerate = "partial_idempotence",
    }
}

enum Remedy {
    Keep,
    Convert,
    Replace(String),
}

impl Module for OpensslPrivatekey {
    const NAMES: &[&str] = &["community.crypto.openssl_privatekey"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.managed.state == Presence::Absent {
            return Ok(self.managed.removal());
        }
        if self.r#type == Algorithm::Ec && self.curve.is_none() {
            bail!("`curve` is required for an ECC key");
        }
        if matches!(self.r#type, Algorithm::Rsa | Algorithm::Dsa) && !(512..=16384).contains(&self.size) {
            bail!("`size` must be from 512 to 16384");
        }
        if self.format == Format::Pkcs1 && !self.has_own_format() {
            bail!("`format` pkcs1 does not exist for {} keys", self.r#type);
        }
        let task = Arc::new(self);
        Ok(planner(move |host| task.plan(host)))
    }
}

impl OpensslPrivatekey {
    fn key(&self) -> Key {
        Key::at(&self.managed.path, &self.passphrase)
    }

    fn recipe(&self) -> Recipe {
        Recipe { algorithm: self.r#type, size: self.size, curve: self.curve.unwrap_or(P256) }
    }

    fn has_own_format(&self) -> bool {
        matches!(self.r#type, Algorithm::Rsa | Algorithm::Dsa | Algorithm::Ec)
    }

    fn is_traditional(&self) -> bool {
        self.format != Format::Pkcs8 && self.has_own_format()
    }

    fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        let key = self.key();
        key.want(host);
        let slot = self.managed.slot(host)?.private();
        let remedy = match slot.exists() {
            false => Remedy::Replace("it is missing".into()),
            true if self.managed.force || self.regenerate == Regenerate::Always => {
                Remedy::Replace("it is forced".into())
            }
            true => key.open(host)?.map_or(Ok(Remedy::Keep), |opened| self.remedy(opened))?,
        };
        let passphrase = key.passphrase.as_ref();
        let result = match remedy {
            Remedy::Keep => {
                slot.mend(host)?;
                return self.report(host, Fields::new());
            }
            Remedy::Convert => {
                slot.say(host, "the same key in another format");
                if host.is_check() {
                    // Later tasks must go on seeing this key, so its new bytes are not predicted.
                    host.write(sh!("true"));
                    return self.report(host, Fields::new());
                }
                let rewrap = rewrapping(passphrase, self.is_traditional());
                let convert = |passin, name: &_| sh!("{} {} -passin env:_PASSIN -in {}", passin, rewrap, name);
                slot.generate(host, sh!("({})", Key::at(&slot.file.path, &self.passphrase).script(convert)))?
            }
            Remedy::Replace(reason) => {
                slot.say(host, format_args!("a new key, {}: {reason}", self.recipe()));
                slot.generate(host, self.recipe().script(passphrase, self.is_traditional()))?
            }
        };
        if host.is_check() {
            return self.report(host, result);
        }
        let task = self.clone();
        Ok(Plan::Then(planner(move |host| task.report(host, result.clone()))))
    }

    fn remedy(&self, opened: Opened) -> Result<Remedy> {
        let key = self.key();
        let public = match opened.public {
            Ok(_) if key.passphrase.is_some() && !opened.is_encrypted => {
                Err(Error::new(format!("{key} is not encrypted, though a passphrase was given")))
            }
            other => other,
        };
        let mismatch = match public {
            Err(fault) => return self.regenerate.check_may_destroy(fault).map(Remedy::Replace),
            Ok(public) if !self.recipe().is_met_by(&public) => format!("it was {public}"),
            _ if self.format == Format::AutoIgnore || opened.is_traditional == self.is_traditional() => {
                return Ok(Remedy::Keep);
            }
            _ if self.format_mismatch == FormatMismatch::Convert => return Ok(Remedy::Convert),
            _ => "it was in another format".into(),
        };
        Ok(self.regenerate.on_mismatch(mismatch)?.map_or(Remedy::Keep, Remedy::Replace))
    }

    fn report(&self, host: &mut Host<'_>, mut result: Fields) -> Planned<Plan> {
        let public = Some(self.key().public(host)?).filter(|public| !public.is_stand_in());
        let fingerprint = public.as_ref().map(|public| fingerprints(&public.0));
        result.extend(fields! {"type" => self.r#type.to_string(), "size" => self.size, "fingerprint" => fingerprint});
        result.extend(self.curve.map(|curve| ("curve".into(), curve.names[0].into())));
        if self.managed.return_content && public.is_some() {
            let file = self.managed.slot(host)?.file;
            let text = Secret::new(&store::read(host, &file)?.to_str_lossy());
            result.extend(fields! {"privatekey" => text.expose()});
        }
        self.managed.returning(result, public.is_none())
    }
}
