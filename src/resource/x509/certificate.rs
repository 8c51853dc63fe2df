use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;

use super::keys::{FileOnSigner, PublicKey, Signature, existing_key};
use super::pem;
use super::template::{AltName, Template};
use crate::error::Result;
use crate::host::{Diff, Host, Plan, Planned, Planner, Question, Site, planner};
use crate::resource::file::{self, Attributes, Body, Content, Follow, Located, Mode, WriteOptions, locate};
use crate::resource::parameters::Many;
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

choices! {
    pub enum Encoding { Pem = "pem" }
}

parameters! {
    /// The certificate authority.
    pub struct Authority {
        /// The inventory host that has its key. Without it, the controller.
        host: Option<String>,
        /// Its certificate on that machine.
        cert: PathBuf,
        /// Its key on that machine.
        key: PathBuf,
    }
}

parameters! {
    /// Makes a key, has a certificate signed for it, adds the chain, and renews it in time.
    pub struct Certificate {
        ..attributes: Attributes,
        /// The certificate file.
        path: PathBuf,
        /// The key file. It is made on the host if it is missing, and never leaves it.
        private_key: PathBuf,
        /// The subject's common name.
        common_name: String,
        /// DNS names and IP addresses, with or without `DNS:` and `IP:`.
        subject_alt_names: Vec<AltName>,
        /// How long a new certificate lasts.
        days_valid: u32 = 365,
        /// Renew with fewer days left than this. The default is a third of `days_valid`.
        days_remaining: Option<u32>,
        /// Who signs. Without it, the certificate signs itself.
        ca: Option<Authority>,
        /// PEM certificates to put after the leaf, in any state of white space.
        append_certs: Many<Chain>,
        /// The file's format.
        encoding: Encoding = "pem",
        /// Make missing folders.
        makedirs: bool = false,
        /// The mode of those folders.
        dir_mode: Option<Mode>,
    }
}

#[derive(Clone)]
pub struct Chain(Vec<Vec<u8>>);

parameter!(Chain, Text, |value| pem::decode(&value.to_string()).map(Chain));

impl Module for Certificate {
    const NAMES: &[&str] = &["push.builtin.certificate"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.renewal_days() >= self.days_valid {
            bail!("`days_remaining` must be less than `days_valid`, or every run would issue again");
        }
        Ok(Arc::new(self).planner())
    }
}

impl Certificate {
    fn renewal_days(&self) -> u32 {
        self.days_remaining.unwrap_or(self.days_valid / 3)
    }

    fn planner(self: Arc<Self>) -> Planner {
        planner(move |host| {
            self.attributes.want(host);
            file::want_text(host, &self.path);
            host.want(&PublicKey(self.private_key.clone()));
            let [key, target] = [&self.private_key, &self.path].map(|path| self.place(host, path));
            let (key, target) = (key?, target?);
            let issuer = self.issuer(host)?;
            if key.inode.is_some() {
                return self.certify(host, &target, issuer.as_deref());
            }
            let source = sh!("openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256");
            let options = WriteOptions {
                attributes: Attributes { mode: Some(Mode::Exact(0o600)), ..self.attributes.clone() },
                validate: None,
            };
            file::install(host, &key, None, Content { body: Body::UNBORN, source, is_edit: true }, &options)?;
            if host.is_check() {
                self.predict(host, &target, "its key is new")
            } else {
                Ok(Plan::Then(self.clone().planner()))
            }
        })
    }

    fn place(&self, host: &mut Host<'_>, path: &std::path::Path) -> Planned<Located> {
        let target = locate(host, path, Follow::Yes)?;
        if self.makedirs {
            let folder = target.parent(host)?;
            file::make_folders(host, &folder, &Attributes { mode: self.dir_mode.clone(), ..self.attributes.clone() })?;
        }
        Ok(target)
    }

    fn ask_signer<Q: Question>(&self, host: &mut Host<'_>, question: &Q) -> Planned<Q::Answer> {
        match &self.ca {
            Some(ca) => {
                host.ask(&ca.host.as_deref().map_or(Site::Controller, |name| Site::Host(name.into())), question)
            }
            None => question.answer(host),
        }
    }

    fn issuer(&self, host: &mut Host<'_>) -> Planned<Option<Vec<u8>>> {
        let Some(ca) = &self.ca else { return Ok(None) };
        let text = self.ask_signer(host, &FileOnSigner(ca.cert.clone()))?;
        let issuer = pem::decode(&text.to_str_lossy()).map_err(|error| error.within("`ca`"))?.swap_remove(0);
        if !pem::parse(&issuer)?.is_ca() {
            bail!("`ca`: {} is not the certificate of a CA", ca.cert.display());
        }
        Ok(Some(issuer))
    }

    fn options(&self) -> WriteOptions {
        WriteOptions { attributes: self.attributes.clone(), validate: None }
    }

    /// Check mode signs nothing.
    fn predict(&self, host: &mut Host<'_>, target: &Located, reason: &str) -> Planned<Plan> {
        host.show(Diff::new(target.path.display()).note(format!("to be issued: {reason}")));
        file::install(
            host,
            target,
            None,
            Content { body: Body::UNBORN, source: sh!("false"), is_edit: false },
            &self.options(),
        )?;
        Plan::returning(fields! {"path" => self.path.to_string_lossy()})
    }

    fn certify(&self, host: &mut Host<'_>, target: &Located, issuer: Option<&[u8]>) -> Planned<Plan> {
        let key = existing_key(host, &self.private_key)?;
        let names = self.subject_alt_names.iter().cloned().collect();
        let template =
            Template { common_name: self.common_name.clone(), names, public_key: host.get(&PublicKey(key.clone()))? };
        let issuer = issuer.map(pem::parse).transpose()?;
        let renew_after = host.now().as_second() + i64::from(self.renewal_days()) * 86400;
        let objection = |leaf: &[u8]| {
            pem::parse(leaf)
                .map_or(Some("it is damaged"), |leaf| template.objection(&leaf, issuer.as_ref(), renew_after))
        };
        let old = if target.inode.is_some() { file::read(host, target)? } else { [].into() };
        let mut leaf = pem::decode(&old.to_str_lossy()).map(|mut found| found.swap_remove(0)).unwrap_or_default();
        if let Some(reason) = if old.is_empty() { Some("it is missing") } else { objection(&leaf) } {
            if host.is_check() {
                return self.predict(host, target, reason);
            }
            let message = template.to_be_signed(issuer.as_ref(), host.now(), self.days_valid)?;
            let request = Signature { key: self.ca.as_ref().map_or(key, |ca| ca.key.clone()), message };
            leaf = template.assemble(issuer.as_ref(), &request.message, &self.ask_signer(host, &request)?)?;
            if let Some(fault) = objection(&leaf) {
                bail!("a new certificate would not do either: {fault}; check the CA's key and end date");
            }
            host.show(Diff::new(target.path.display()).note(format!("issued: {reason}")));
        }
        let text = match self.encoding {
            Encoding::Pem => {
                pem::encode([&leaf].into_iter().chain(self.append_certs.0.iter().flat_map(|chain| &chain.0)))
            }
        };
        file::write(host, target, &Body::of(text.into_bytes().into()), Some(old), &self.options())?;
        Plan::returning(fields! {"path" => self.path.to_string_lossy()})
    }
}
