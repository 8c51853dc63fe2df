//! From what is on the host to one of three changes: issue again, rewrite around the same leaf, or mend the mode.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::deposit::Deposit;
use super::parameters::Settings;
use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner, Site, planner};
use crate::resource::file::{self, Attributes};
use crate::resource::x509::container::{Encoding, Holding};
use crate::resource::x509::document::{Certificate, Claims, Request};
use crate::resource::x509::extension::Extensions;
use crate::resource::x509::issue::{Order, Signer, Terms};
use crate::resource::x509::keys::Key;
use crate::resource::x509::moment::{self, ISO};
use crate::resource::x509::name::Name;
use crate::resource::x509::public_key::PublicKey;
use crate::resource::x509::signature::is_self_signed;
use crate::resource::x509::store::{self, Slot, about};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{bail, fields, sh};

pub struct Task {
    settings: Settings,
    pub subject: Name,
    pub extensions: Extensions,
    pub terms: Terms,
    pub copy_to: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Stage {
    Start,
    /// The key that was missing has been made. The certificate is issued for this reason.
    KeyMade(String),
    /// The next key waits beside the present one, which stays until there is a certificate for the next.
    KeyStaged(String),
}

/// What the task has found, all of it before anything is written.
struct Found {
    target: Slot,
    holding: Holding,
    chain: Vec<Certificate>,
    key: Option<Slot>,
}

impl Task {
    pub fn new(settings: Settings) -> Result<Task> {
        settings.validate()?;
        let subject = settings.name()?;
        Ok(Task {
            extensions: settings.all_extensions(&subject)?,
            terms: settings.terms()?,
            subject,
            settings,
            copy_to: None,
        })
    }

    pub fn planner(self: Arc<Self>, stage: Stage) -> Planner {
        planner(move |host| self.plan(host, &stage))
    }

    fn plan(self: &Arc<Self>, host: &mut Host<'_>, stage: &Stage) -> Planned<Plan> {
        let found = self.survey(host)?;
        let key_path = match (&found.key, stage) {
            (Some(key), Stage::KeyStaged(_)) => Some(staging_path(&key.file.path)),
            (key, _) => key.as_ref().map(|key| key.file.path.clone()),
        };
        let key = key_path.map(|path| self.key_at(&path));
        let public = self.public_key(host, &found, key.as_ref())?;
        let mut order = self.order(host, public, key.as_ref())?;
        let leaf = found.holding.leaf(&order.claims.key);
        found.target.note_expiry(host, leaf);
        let reason = match (stage, leaf) {
            (Stage::KeyMade(reason) | Stage::KeyStaged(reason), _) => reason.clone(),
            (_, None) if found.target.exists() => "it holds no certificate that can be read".into(),
            (_, None) => "it is missing".into(),
            (_, Some(leaf)) => match order.objection(host, leaf)? {
                Some(objection) => objection,
                None if self.settings.force => "`force` is set".into(),
                None => return self.keep(host, &found, leaf, key.as_ref()),
            },
        };
        // A key that another certificate's task has just rotated is not rotated again.
        let rotates = matches!(stage, Stage::Start)
            && self.settings.rotate_key
            && leaf.is_some_and(|leaf| leaf.claims.key == order.claims.key);
        let mut result = Fields::new();
        if let Some((slot, key)) = found.key.as_ref().zip(key.as_ref()) {
            if rotates || !slot.exists() {
                order.check(host)?;
                self.make_key(host, slot, key)?;
                if !host.is_check() {
                    let next = if rotates { Stage::KeyStaged(reason) } else { Stage::KeyMade(reason) };
                    return Ok(Plan::Then(self.clone().planner(next)));
                }
                order.claims.key = key.stand_in(host)?;
            } else if !matches!(stage, Stage::KeyStaged(_)) {
                slot.mend(host)?;
            }
        }
        let leaf = order.issue(host)?;
        self.deposit(host, &order.signer, &leaf)?;
        found.target.say(host, format_args!("{}: {reason}", if host.is_check() { "to be issued" } else { "issued" }));
        let staged = found.key.as_ref().filter(|_| matches!(stage, Stage::KeyStaged(_)));
        if let Some(slot) = staged {
            slot.say(host, "rotated");
            slot.generate(host, sh!("cat {}", staging_path(&slot.file.path)))?;
        }
        result.extend(self.write(host, &found, &leaf, key.as_ref())?);
        if let Some(slot) = staged {
            store::remove(host, &staging_path(&slot.file.path), false)?;
        }
        self.report(result, &leaf, Some(reason))
    }

    fn key_at(&self, path: &Path) -> Key {
        Key::at(path, &self.settings.private_key_passphrase)
    }

    fn survey(&self, host: &mut Host<'_>) -> Planned<Found> {
        let settings = &self.settings;
        let passphrase = settings.pkcs12_passphrase.as_ref();
        Holding::want(host, &settings.path, settings.encoding, passphrase);
        settings.append_certs.0.iter().chain(&settings.csr).for_each(|input| input.want(host));
        let key = settings.private_key.as_ref().map(|path| {
            self.key_at(path).want(host);
            let mut attributes = Attributes::NONE;
            (attributes.owner, attributes.group) = (settings.key_owner.clone(), settings.key_group.clone());
            attributes.mode = settings.key_mode.clone();
            self.slot(host, path, &attributes)
        });
        let (mut target, key) = (self.slot(host, &settings.path, &settings.attributes)?, key.transpose()?);
        if settings.encoding == Encoding::Pkcs12 {
            target = target.private();
        }
        if key.as_ref().is_some_and(|key| key.file.path == target.file.path) {
            bail!("`private_key` must be another file than `path`");
        }
        let mut chain = Vec::new();
        for (index, input) in settings.append_certs.0.iter().enumerate() {
            let members = input.load(host, Certificate::all_in);
            chain.extend(about(format_args!("`append_certs`: item {}", index + 1), members)?);
        }
        let holding = Holding::of(host, &target.file, settings.encoding, passphrase, settings.force)?;
        Ok(Found { target, holding, chain, key })
    }

    fn slot(&self, host: &mut Host<'_>, path: &Path, attributes: &Attributes) -> Planned<Slot> {
        let slot = Slot::new(host, path, attributes, self.settings.backup)?;
        let folder = slot.file.parent(host)?;
        if self.settings.makedirs {
            let attributes = Attributes { mode: self.settings.dir_mode.clone(), ..self.settings.attributes.clone() };
            file::make_folders(host, &folder, &attributes)?;
        } else {
            folder.existing()?;
        }
        Ok(slot)
    }

    fn public_key(&self, host: &mut Host<'_>, found: &Found, key: Option<&Key>) -> Planned<PublicKey> {
        match (key, &self.settings.csr) {
            (Some(key), _) if found.key.as_ref().is_some_and(Slot::exists) => key.public(host),
            (Some(key), _) => key.stand_in(host),
            (None, csr) => {
                let request = about("`csr`", csr.as_ref().ok_or("`csr` is required")?.load(host, Request::first_in))?;
                if !is_self_signed(host, &request)? {
                    bail!("`csr`: the request's signature is wrong");
                }
                Ok(request.claims.key)
            }
        }
    }

    fn order(&self, host: &mut Host<'_>, public: PublicKey, key: Option<&Key>) -> Planned<Order<'_>> {
        let claims = Claims::new(self.subject.clone(), public, self.extensions.clone());
        let Some(ca) = &self.settings.ca else {
            let signer = Signer { site: None, key: key.cloned().ok_or("`private_key` is required")? };
            return Ok(Order { claims, terms: &self.terms, signer, ca: None });
        };
        let site = ca.host.as_deref().map_or(Site::Controller, |name| Site::Host(name.into()));
        let signer = Signer { site: Some(site), key: Key::at(&ca.key, &ca.passphrase) };
        let ca = Some(about("`ca`", signer.ask(host, &ca.cert))?);
        Ok(Order { claims, terms: &self.terms, signer, ca })
    }

    fn make_key(&self, host: &mut Host<'_>, slot: &Slot, key: &Key) -> Planned<()> {
        let (recipe, mut attributes) = (self.settings.recipe(), slot.attributes.clone());
        let source = recipe.script(key.passphrase.as_ref(), false);
        slot.say(host, format_args!("a new key: {recipe}"));
        let new = match slot.exists() {
            true if host.is_check() => Slot::new(host, &slot.file.path, &attributes, false)?,
            true => Slot::new(host, &staging_path(&slot.file.path), &Attributes::NONE, false)?.private(),
            false => {
                attributes.owner = attributes.owner.or(self.settings.attributes.owner.clone());
                attributes.group = attributes.group.or(self.settings.attributes.group.clone());
                Slot::new(host, &slot.file.path, &attributes, false)?.private()
            }
        };
        new.generate(host, source).map(drop)
    }

    fn deposit(&self, host: &mut Host<'_>, signer: &Signer, leaf: &Certificate) -> Planned<()> {
        let Some(folder) = self.copy_to.clone().filter(|_| !host.is_check()) else { return Ok(()) };
        let name = format!("{}.crt", data_encoding::HEXUPPER.encode(&leaf.serial));
        about("`copy_to`", signer.ask(host, &Deposit { folder, name, text: leaf.pem() }))
    }

    fn keep(&self, host: &mut Host<'_>, found: &Found, leaf: &Certificate, key: Option<&Key>) -> Planned<Plan> {
        if let Some(key) = &found.key {
            key.mend(host)?;
        }
        let reason = found.holding.shortfall(self.settings.encoding, &found.members(leaf));
        let result = match &reason {
            Some(reason) => {
                found.target.say(host, format_args!("rewritten around the same certificate: {reason}"));
                self.write(host, found, leaf, key)?
            }
            None => found.target.mend(host)?,
        };
        self.report(result, leaf, reason)
    }

    fn write(&self, host: &mut Host<'_>, found: &Found, leaf: &Certificate, key: Option<&Key>) -> Planned<Fields> {
        let (encoding, passphrase) = (self.settings.encoding, self.settings.pkcs12_passphrase.as_ref());
        let bundled = key.filter(|_| encoding == Encoding::Pkcs12).map(|key| (key, passphrase));
        found.holding.replace(host, &found.target, encoding, &found.members(leaf), bundled)
    }

    fn report(&self, mut result: Fields, leaf: &Certificate, reason: Option<String>) -> Planned<Plan> {
        let names: Value = leaf.claims.extensions.names().iter().map(ToString::to_string).collect();
        result.extend(fields! {
            "path" => self.settings.path.to_string_lossy(),
            "subject" => leaf.claims.subject.to_string(),
            "subject_alt_names" => names,
            "issuer" => leaf.issuer.to_string(),
            "not_before" => moment::format(leaf.not_before, ISO),
            "not_after" => moment::format(leaf.not_after, ISO),
            "reason" => reason,
        });
        Plan::returning(result)
    }
}

impl Found {
    fn members(&self, leaf: &Certificate) -> Vec<Certificate> {
        [leaf].into_iter().chain(&self.chain).cloned().collect()
    }
}

fn staging_path(key: &Path) -> PathBuf {
    key.with_file_name(format!(".{}.next", key.file_name().unwrap_or_default().display()))
}
