//! Private keys: how one is made, and what can be had from it without moving it.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::openssl::{Printed, with_file, with_secret};
use super::pem;
use super::public_key::{Algorithm, Curve, Hash, PublicKey};
use crate::error::{Error, Result};
use crate::host::{Host, Planned, Question, Stop};
use crate::remote::Script;
use crate::resource::file::{Body, Digest, Follow, Kind, locate};
use crate::resource::system::query::Query;
use crate::secret::Secret;
use crate::{bail, sh};

#[derive(Clone, PartialEq)]
pub enum Source {
    File(PathBuf),
    Text(Secret),
}

#[derive(Clone, PartialEq)]
pub struct Key {
    pub source: Source,
    pub passphrase: Option<Secret>,
}

/// What openssl makes of a key.
pub struct Opened {
    pub public: Result<PublicKey>,
    pub is_encrypted: bool,
    /// In its algorithm's own format, and not PKCS#8.
    pub is_traditional: bool,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::File(path) => write!(f, "the key {}", path.display()),
            Source::Text(_) => f.write_str("the key that was given"),
        }
    }
}

impl Key {
    pub fn at(path: &Path, passphrase: &Option<Secret>) -> Key {
        Key::new(Source::File(path.into()), passphrase)
    }

    pub fn new(source: Source, passphrase: &Option<Secret>) -> Key {
        Key { source, passphrase: passphrase.clone().filter(|passphrase| !passphrase.expose().is_empty()) }
    }

    /// Runs the command that is made from the key's file name and the variable for `-passin env:_PASSIN`.
    pub fn script(&self, command: impl FnOnce(Script, &Path) -> Script) -> Script {
        // With a passphrase, even a wrong one, openssl never prompts.
        let passphrase = with_secret("_PASSIN", self.passphrase.as_ref(), "none");
        match &self.source {
            Source::File(path) => sh!("[ -f {} ] && { {}; }", path, command(passphrase, path)),
            Source::Text(text) => with_file(text.expose().as_bytes(), command(passphrase, Path::new("/dev/fd/3"))),
        }
    }

    fn inspection(&self) -> Query<true> {
        let public =
            self.script(|passphrase, name| sh!("{} openssl pkey -in {} -passin env:_PASSIN -pubout", passphrase, name));
        // Only these fixed words are printed: a key that was folded has its secret on the line of its header.
        let headers = self.script(|_, name| {
            sh!(
                "while read -r _line; do case $_line in *'BEGIN ENCRYPTED'*|Proc-Type:*ENCRYPTED*) echo encrypted;; \
                 *'BEGIN '[RDE][SC]*' PRIVATE'*) echo traditional;; esac; done <{}",
                name
            )
        });
        Query(sh!("{}; {}", headers, public))
    }

    pub fn want(&self, host: &mut Host<'_>) {
        if !matches!(&self.source, Source::File(path) if path.is_relative()) {
            host.want(&self.inspection());
        }
    }

    /// The key as openssl can reach it now. None in check mode, if an earlier task would have made it.
    pub fn reachable(&self, host: &mut Host<'_>) -> Planned<Option<Key>> {
        let Source::File(path) = &self.source else { return Ok(Some(self.clone())) };
        let file = locate(host, path, Follow::Yes)?;
        if file.existing()?.kind != Kind::File {
            bail!("{self} is not a file");
        }
        let source = match host.predicted(&Digest(file.path.clone())).flatten() {
            None => Source::File(file.path),
            Some(_) if !host.is_check() => return Err(Stop::Flush),
            Some(Body { bytes: Some(bytes), .. }) => Source::Text(Secret::new(&bytes.to_str_lossy())),
            Some(_) => return Ok(None),
        };
        Ok(Some(Key::new(source, &self.passphrase)))
    }

    pub fn open(&self, host: &mut Host<'_>) -> Planned<Option<Opened>> {
        self.want(host);
        let Some(key) = self.reachable(host)? else { return Ok(None) };
        let printed = Printed::by(host, &key.inspection())?;
        let says = |word: &str| printed.stdout.lines().any(|line| line == word.as_bytes());
        let (is_encrypted, is_traditional) = (says("encrypted"), says("traditional"));
        let public = match &printed.refusal {
            None => pem::decode(&printed.stdout, "PUBLIC KEY").map(|mut found| PublicKey(found.swap_remove(0))),
            Some(_) if is_encrypted && self.passphrase.is_none() => {
                Err(format!("{self} is encrypted, and no passphrase was given").into())
            }
            Some(_) if is_encrypted => Err(format!("{self} is encrypted, and the passphrase does not open it").into()),
            Some(words) => Err(Error::new(format!("{self} is damaged or unreadable: {words}"))),
        };
        Ok(Some(Opened { public, is_encrypted, is_traditional }))
    }

    pub fn public(&self, host: &mut Host<'_>) -> Planned<PublicKey> {
        match self.open(host)? {
            Some(opened) => Ok(opened.public?),
            None => self.stand_in(host),
        }
    }

    pub fn stand_in(&self, host: &mut Host<'_>) -> Planned<PublicKey> {
        let Source::File(path) = &self.source else { bail!("{self} is no file") };
        Ok(PublicKey::stand_in(locate(host, path, Follow::Yes)?.path.as_os_str().as_bytes()))
    }
}

impl Question for Key {
    type Answer = PublicKey;

    fn answer(&self, host: &mut Host<'_>) -> Planned<PublicKey> {
        self.public(host)
    }
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub key: Key,
    /// None for a key that takes the message whole.
    pub hash: Option<Hash>,
    pub message: Vec<u8>,
}

impl Question for Signature {
    type Answer = Vec<u8>;

    fn answer(&self, host: &mut Host<'_>) -> Planned<Vec<u8>> {
        let key = self.key.reachable(host)?.ok_or("check mode signs nothing")?;
        let message = Script::printing(&self.message);
        let script = key.script(|passphrase, name| match self.hash {
            Some(hash) => sh!(
                "{} | {} openssl dgst -{} -passin env:_PASSIN -sign {}",
                message,
                passphrase,
                hash.to_string(),
                name
            ),
            // This takes its message only from a real file.
            None => sh!(
                r#"(_message=$(mktemp) || exit; trap 'rm -f "$_message"' EXIT; {} >"$_message" &&
                {} openssl pkeyutl -sign -rawin -in "$_message" -passin env:_PASSIN -inkey {})"#,
                message,
                passphrase,
                name
            ),
        });
        Ok(Printed::by(host, &Query::<false>(script))?
            .success()
            .map_err(|error| error.within(format_args!("{key} cannot sign")))?)
    }
}

/// What kind of key to make.
#[derive(Clone, Copy)]
pub struct Recipe {
    pub algorithm: Algorithm,
    pub size: u32,
    pub curve: Curve,
}

impl Recipe {
    pub fn is_met_by(&self, key: &PublicKey) -> bool {
        key.algorithm() == Some(self.algorithm)
            && match self.algorithm {
                Algorithm::Rsa | Algorithm::Dsa => key.size() == self.size,
                Algorithm::Ec => key.curve() == Some(self.curve),
                _ => true,
            }
    }

    /// A command that prints a new key.
    pub fn script(&self, passphrase: Option<&Secret>, traditional: bool) -> Script {
        let generate = match self.algorithm {
            Algorithm::Rsa => sh!("openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:{}", self.size),
            Algorithm::Ec => {
                let name = self.curve.names[self.curve.names.len() - 1];
                // LibreSSL would write the curve's numbers in place of its name, which few programs accept.
                sh!(
                    "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:{} -pkeyopt ec_param_enc:named_curve",
                    name
                )
            }
            Algorithm::Dsa => sh!(
                "openssl genpkey -genparam -algorithm DSA -pkeyopt dsa_paramgen_bits:{} | openssl genpkey -paramfile /dev/stdin",
                self.size
            ),
            other => sh!("openssl genpkey -algorithm {}", other.to_string()),
        };
        match (passphrase, traditional) {
            (None, false) => generate,
            _ => sh!("{} | {}", generate, rewrapping(passphrase, traditional)),
        }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.algorithm {
            Algorithm::Rsa | Algorithm::Dsa => write!(f, "{} {}", self.algorithm, self.size),
            Algorithm::Ec => write!(f, "ECC {}", self.curve.names[0]),
            other => write!(f, "{other}"),
        }
    }
}

/// A command that prints a key in the wanted format.
pub fn rewrapping(passphrase: Option<&Secret>, traditional: bool) -> Script {
    let encryption = passphrase.iter().flat_map(|_| ["-aes256", "-passout", "env:_PASSOUT"]);
    let options = Script::words(encryption.chain(traditional.then_some("-traditional")));
    sh!("{} openssl pkey {}", with_secret("_PASSOUT", passphrase, ""), options)
}
