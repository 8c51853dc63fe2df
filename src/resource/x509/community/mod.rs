//! The modules of community.crypto, as front ends on the same core as `certificate`.

#![expect(dead_code, reason = "a backend, a cipher or a version has one meaning here, so it is checked and not read")]

pub mod csr;
pub mod dhparam;
pub mod info;
pub mod keypair;
pub mod privatekey;
pub mod x509;

use std::path::PathBuf;

use super::keys::{Key, Source};
use super::store::{self, Input, Slot};
use crate::error::{Error, Result};
use crate::host::{Host, Outcome, Plan, Planned, Planner, planner};
use crate::resource::file::Attributes;
use crate::resource::parameters::Presence;
use crate::secret::Secret;
use crate::template::value::Fields;
use crate::{bail, fields};

choices! {
    pub enum Backend { Auto = "auto", Cryptography = "cryptography", Openssl = "openssl", OpensshBin = "opensshbin" }
}

choices! {
    pub enum Regenerate {
        Never = "never", Fail = "fail", Partial = "partial_idempotence", Full = "full_idempotence", Always = "always",
    }
}

impl Regenerate {
    /// A key that cannot be opened is somebody's key.
    fn check_may_destroy(self, fault: Error) -> Result<String> {
        match self {
            Regenerate::Full | Regenerate::Always => Ok(fault.message),
            _ => {
                Err(fault.hint("it is left as it is; `force: true` or `regenerate: full_idempotence` would replace it"))
            }
        }
    }

    /// The reason to replace a key that is not as asked for, if it is to be replaced.
    fn on_mismatch(self, mismatch: String) -> Result<Option<String>> {
        match self {
            Regenerate::Never => Ok(None),
            Regenerate::Fail => bail!("the key is not as asked for, and `regenerate` is fail: {mismatch}"),
            _ => Ok(Some(mismatch)),
        }
    }
}

parameters! {
    /// The file that the module manages.
    pub struct Managed {
        ..attributes: Attributes,
        /// The file on the host.
        path: PathBuf,
        /// Whether it should exist.
        state: Presence = "present",
        /// Make it anew on every run.
        force: bool = false,
        /// Keep a copy of a file that is replaced or removed.
        backup: bool = false,
        /// Return the file's text.
        return_content: bool = false,
        /// Every backend means the host's openssl.
        select_crypto_backend: Backend = "auto",
    }
}

impl Managed {
    fn slot(&self, host: &mut Host<'_>) -> Planned<Slot> {
        Slot::new(host, &self.path, &self.attributes, self.backup)
    }

    fn removal(self) -> Planner {
        planner(move |host| {
            let result = store::remove(host, &self.path, self.backup)?;
            self.returning(result, false)
        })
    }

    /// `is_unborn` says that check mode cannot know the file's text.
    fn returning(&self, mut result: Fields, is_unborn: bool) -> Planned<Plan> {
        result.extend(fields! {"filename" => self.path.to_string_lossy()});
        let result_unknown =
            (is_unborn && self.return_content).then(|| format!("{} is still to be made", self.path.display()));
        Ok(Plan::Done(Outcome { result, result_unknown, ..Outcome::default() }))
    }
}

/// A key from the parameters `PREFIXpath` and `PREFIXcontent`.
fn key_from(
    prefix: &str,
    path: &Option<PathBuf>,
    content: &Option<Secret>,
    passphrase: &Option<Secret>,
) -> Result<Option<Key>> {
    match (path, content) {
        (Some(_), Some(_)) => bail!("`{prefix}path` and `{prefix}content` cannot both be given"),
        (Some(path), _) => Ok(Some(Key::at(path, passphrase))),
        (_, content) => Ok(content.clone().map(|text| Key::new(Source::Text(text), passphrase))),
    }
}

fn input_from(prefix: &str, path: &Option<PathBuf>, content: &Option<Input>) -> Result<Option<Input>> {
    match (path, content) {
        (Some(_), Some(_)) => bail!("`{prefix}path` and `{prefix}content` cannot both be given"),
        _ => Ok(path.clone().map(Input::File).or(content.clone())),
    }
}

fn required<T>(prefix: &str, given: Option<T>) -> Result<T> {
    given.ok_or_else(|| format!("`{prefix}path` or `{prefix}content` is required").into())
}
