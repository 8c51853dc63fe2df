//! What can be had from a private key without moving it: its public half, and signatures.

use std::path::{Path, PathBuf};

use crate::host::{Fact, Host, Planned, Probe, Question, Stop};
use crate::remote::Script;
use crate::resource::file::{Digest, Follow, locate, read, want_text};
use crate::sh;

/// The SubjectPublicKeyInfo of a key file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PublicKey(pub PathBuf);

impl Fact for PublicKey {
    type State = Vec<u8>;

    fn probes(keys: &[PublicKey]) -> Vec<Probe<PublicKey>> {
        // With a passphrase, even a wrong one, openssl never prompts.
        let script = |key: &PublicKey| {
            sh!(
                "_name={}; [ -f \"$_name\" ] && openssl pkey -in \"$_name\" -passin pass:none -pubout -outform DER",
                key.0
            )
        };
        let parse = |key: &PublicKey, output: crate::remote::Output| match output.status {
            0 => Ok(output.stdout),
            _ => Err(output
                .complaint()
                .within(format_args!("the key {} is encrypted, damaged or unreadable", key.0.display()))),
        };
        keys.iter().map(|key| Probe::single(key, script(key), parse)).collect()
    }
}

/// Where a key is, once it really is there.
pub fn existing_key(host: &mut Host<'_>, path: &Path) -> Planned<PathBuf> {
    let key = locate(host, path, Follow::Yes)?;
    key.existing()?;
    match host.predicted(&Digest(key.path.clone())) {
        Some(_) if host.is_check() => Err(Stop::Unknown(format!("the key {} is still to be made", path.display()))),
        Some(_) => Err(Stop::Flush),
        None => Ok(key.path),
    }
}

/// The bytes of a file on the signer.
#[derive(Clone, PartialEq)]
pub struct FileOnSigner(pub PathBuf);

impl Question for FileOnSigner {
    type Answer = std::sync::Arc<[u8]>;

    fn answer(&self, host: &mut Host<'_>) -> Planned<Self::Answer> {
        want_text(host, &self.0);
        let file = locate(host, &self.0, Follow::Yes)?;
        read(host, &file)
    }
}

/// A SHA-256 signature over some bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signature {
    pub key: PathBuf,
    pub message: Vec<u8>,
}

impl Fact for Signature {
    type State = Vec<u8>;
    const READ_AHEAD: bool = false;

    fn probes(signatures: &[Signature]) -> Vec<Probe<Signature>> {
        let script = |wanted: &Signature| {
            sh!("{} | openssl dgst -sha256 -passin pass:none -sign {}", Script::printing(&wanted.message), wanted.key)
        };
        signatures
            .iter()
            .map(|wanted| Probe::single(wanted, script(wanted), |_, output| Ok(output.success()?.into())))
            .collect()
    }
}

impl Question for Signature {
    type Answer = Vec<u8>;

    fn answer(&self, host: &mut Host<'_>) -> Planned<Vec<u8>> {
        let key = existing_key(host, &self.key)?;
        host.get(&Signature { key, message: self.message.clone() })
    }
}
