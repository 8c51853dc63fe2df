use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::{Backend, Regenerate};
use crate::error::{Error, Result};
use crate::host::{Host, Outcome, Plan, Planned, Planner, Stop, planner};
use crate::remote::Script;
use crate::resource::file::{self, Attributes, Digest};
use crate::resource::parameters::Presence;
use crate::resource::system::query::Query;
use crate::resource::x509::openssl::Printed;
use crate::resource::x509::store::{self, Slot};
use crate::resource::{Controller, Module};
use crate::secret::Secret;
use crate::{bail, fields, sh};

choices! {
    pub enum KeyType { Rsa = "rsa", Dsa = "dsa", Ecdsa = "ecdsa", Ed25519 = "ed25519" }
}

choices! {
    pub enum Format { Auto = "auto", Pkcs1 = "pkcs1", Pkcs8 = "pkcs8", Ssh = "ssh" }
}

parameters! {
    /// Makes an SSH key on the host with ssh-keygen, and its public half beside it as `.pub`.
    pub struct OpensshKeypair {
        ..attributes: Attributes,
        /// The private key's file.
        path: PathBuf,
        /// Whether both files should exist.
        state: Presence = "present",
        /// The algorithm.
        r#type: KeyType = "rsa",
        /// The bits. The default is 4096 for RSA and 256 for ECDSA.
        size: Option<u32>,
        /// The comment of the public key.
        comment: Option<String>,
        /// Encrypts the key.
        passphrase: Option<Secret>,
        /// The format of a new key.
        private_key_format: Format = "auto",
        /// Make a new key on every run.
        force: bool = false,
        /// When to replace a key. A key that cannot be opened is replaced only with `full_idempotence` or `always`.
        regenerate: Regenerate = "partial_idempotence",
        /// Every backend means the host's ssh-keygen.
        backend: Backend = "auto",
    }
}

/// What ssh-keygen says of a private key.
struct Description {
    /// The algorithm and the base64.
    public: String,
    comment: String,
    size: u32,
    fingerprint: String,
    kind: String,
}

impl Module for OpensshKeypair {
    const NAMES: &[&str] = &["community.crypto.openssh_keypair"];

    fn prepare(mut self, _: &Controller<'_>) -> Result<Planner> {
        self.passphrase.take_if(|passphrase| passphrase.expose().is_empty());
        if self
            .comment
            .as_deref()
            .into_iter()
            .chain(self.passphrase.as_ref().map(Secret::expose))
            .any(|text| text.contains(['\n', '\r']))
        {
            bail!("`comment` and `passphrase` must each be one line");
        }
        if !matches!(
            (self.r#type, self.bits()),
            (KeyType::Rsa, 1024..=16384)
                | (KeyType::Dsa, 1024)
                | (KeyType::Ecdsa, 256 | 384 | 521)
                | (KeyType::Ed25519, _)
        ) {
            bail!("`size` {} does not exist for {} keys", self.bits(), self.r#type);
        }
        let task = Arc::new(self);
        Ok(planner(move |host| task.plan(host)))
    }
}

impl OpensshKeypair {
    fn bits(&self) -> u32 {
        match self.r#type {
            KeyType::Rsa => self.size.unwrap_or(4096),
            KeyType::Dsa => self.size.unwrap_or(1024),
            KeyType::Ecdsa => self.size.unwrap_or(256),
            KeyType::Ed25519 => 256,
        }
    }

    fn public_path(&self) -> PathBuf {
        self.path.with_added_extension("pub")
    }

    /// Without a terminal, ssh-keygen reads the passphrase from its input, which keeps it out of the process list.
    fn keygen_with(passphrase: &Secret) -> Script {
        sh!(
            r"printf '%s\n' {} {} | SSH_ASKPASS_REQUIRE=never setsid ssh-keygen",
            passphrase.expose(),
            passphrase.expose()
        )
    }

    fn inspection(&self, path: &Path) -> Query<true> {
        // ssh-keygen refuses a file that others can read, but not a pipe.
        let plain = sh!("cat {} | ssh-keygen -y -P '' -f /dev/stdin", path);
        let public = match &self.passphrase {
            // With a passphrase it reads twice, so the encrypted key needs a private copy.
            Some(passphrase) => sh!(
                r#"! {} >/dev/null 2>&1 && _copy=$(mktemp) && trap 'rm -f "$_copy"' EXIT && cat {} >"$_copy" && {} -y -f "$_copy""#,
                plain,
                path,
                Self::keygen_with(passphrase)
            ),
            None => plain,
        };
        Query(sh!(
            r#"[ -f {} ] && _public=$({}) && printf '%s\n' "$_public" && printf '%s\n' "$_public" | ssh-keygen -lf -"#,
            path,
            public
        ))
    }

    fn describe(&self, host: &mut Host<'_>, key: &Slot) -> Planned<Result<Description>> {
        if host.predicted(&Digest(key.file.path.clone())).is_some() {
            return Err(if host.is_check() {
                Stop::Unknown("the key is still to be written".into())
            } else {
                Stop::Flush
            });
        }
        let printed = Printed::by(host, &self.inspection(&key.file.path))?;
        let fault = || {
            Error::new(format!(
                "the key {} is damaged or unreadable, or the passphrase is not its own",
                self.path.display()
            ))
        };
        Ok(printed.success().ok().and_then(|text| Description::parse(&text.to_str_lossy())).ok_or_else(fault))
    }

    fn generation(&self, beside: &Path) -> Script {
        let keygen = self.passphrase.as_ref().map_or_else(|| sh!("ssh-keygen -N ''"), Self::keygen_with);
        let format = match self.private_key_format {
            Format::Pkcs1 => sh!("-m PEM"),
            Format::Pkcs8 => sh!("-m PKCS8"),
            Format::Auto | Format::Ssh => Script::default(),
        };
        sh!(
            r#"(_folder=$(mktemp -d {}); trap 'rm -rf "$_folder"' EXIT
            {} -q -t {} -b {} -C {} {} -f "$_folder/key" >&2; cat "$_folder/key")"#,
            beside.with_file_name(".push.XXXXXXXX"),
            keygen,
            self.r#type.to_string(),
            self.bits(),
            self.comment.clone().unwrap_or_default(),
            format
        )
    }

    fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        if self.state == Presence::Absent {
            store::remove(host, &self.path, false)?;
            store::remove(host, &self.public_path(), false)?;
            return Plan::returning(fields! {"filename" => self.path.to_string_lossy()});
        }
        if self.path.is_absolute() {
            host.want(&self.inspection(&self.path));
        }
        file::want_text(host, &self.public_path());
        let (key, public) = self.slots(host)?;
        let Some(reason) = self.reason_to_replace(host, &key)? else { return self.publish(host) };
        key.say(host, format_args!("a new {} key: {reason}", self.r#type));
        key.generate(host, self.generation(&key.file.path))?;
        if host.is_check() {
            public.generate(host, sh!("false"))?;
            let result_unknown = Some("the key is still to be made".into());
            return Ok(Plan::Done(Outcome { result_unknown, ..Outcome::default() }));
        }
        let task = self.clone();
        Ok(Plan::Then(planner(move |host| task.publish(host))))
    }

    fn slots(&self, host: &mut Host<'_>) -> Planned<(Slot, Slot)> {
        let [key, public] =
            [&self.path, &self.public_path()].map(|path| Slot::new(host, path, &self.attributes, false));
        Ok((key?.private(), public?))
    }

    fn reason_to_replace(&self, host: &mut Host<'_>, key: &Slot) -> Planned<Option<String>> {
        if !key.exists() || self.force || self.regenerate == Regenerate::Always {
            return Ok(Some(if key.exists() { "it is forced" } else { "it is missing" }.into()));
        }
        Ok(match self.describe(host, key)? {
            Err(fault) => Some(self.regenerate.check_may_destroy(fault)?),
            Ok(found) if found.kind == self.r#type.to_string() && found.size == self.bits() => None,
            Ok(found) => self.regenerate.on_mismatch(format!("it was {} {}", found.kind, found.size))?,
        })
    }

    /// Brings the `.pub` file into line with the key.
    fn publish(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let (key, public) = self.slots(host)?;
        let found = self.describe(host, &key)??;
        key.mend(host)?;
        let old = store::read_if_there(host, &public.file)?;
        let old_comment =
            old.as_ref().and_then(|old| Some(old.to_str().ok()?.strip_prefix(&found.public)?.trim().to_owned()));
        let comment = self.comment.as_deref().map(str::trim).or(old_comment.as_deref()).unwrap_or(&found.comment);
        let line = format!("{} {comment}", found.public).trim_end().to_owned();
        if old_comment.as_deref() == Some(comment) {
            public.mend(host)?;
        } else {
            public.say(host, &line);
            public.put(host, format!("{line}\n").as_bytes(), old)?;
        }
        Plan::returning(fields! {
            "filename" => self.path.to_string_lossy(),
            "type" => found.kind,
            "size" => found.size,
            "fingerprint" => found.fingerprint,
            "public_key" => line,
            "comment" => comment,
        })
    }
}

impl Description {
    /// A public key, then a line like `256 SHA256:… comment (ED25519)`.
    fn parse(text: &str) -> Option<Description> {
        let (key, summary) = text.trim_end().rsplit_once('\n')?;
        let (mut key, mut summary) = (key.splitn(3, ' '), summary.split(' '));
        Some(Description {
            public: format!("{} {}", key.next()?, key.next()?),
            comment: key.next().unwrap_or_default().into(),
            size: summary.next()?.parse().ok()?,
            fingerprint: summary.next()?.into(),
            kind: summary.next_back()?.trim_matches(['(', ')']).to_lowercase(),
        })
    }
}
