//! The encodings of a certificate and its chain. They are compared by what they hold.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;

use super::document::Certificate;
use super::keys::Key;
use super::openssl::{Printed, with_secret};
use super::public_key::PublicKey;
use super::signature::is_draft;
use super::store::{self, Slot};
use super::{der, pem};
use crate::error::Error;
use crate::host::{Host, Planned, Stop};
use crate::remote::Script;
use crate::resource::file::{self, Digest, Located};
use crate::resource::system::query::Query;
use crate::secret::Secret;
use crate::sh;
use crate::template::value::Fields;

choices! {
    pub enum Encoding { Pem = "pem", Der = "der", Pkcs7Pem = "pkcs7_pem", Pkcs7Der = "pkcs7_der", Pkcs12 = "pkcs12" }
}

/// What a file holds now.
#[derive(Default)]
pub struct Holding {
    pub certificates: Vec<Certificate>,
    /// None if it is damaged, or in a form that openssl does not read.
    encoding: Option<Encoding>,
    /// The public half of the key in a PKCS#12 file.
    key: Option<PublicKey>,
    /// None for PKCS#12, which stays on the host.
    bytes: Option<Arc<[u8]>>,
}

impl Holding {
    pub fn want(host: &mut Host<'_>, path: &Path, encoding: Encoding, passphrase: Option<&Secret>) {
        match encoding {
            Encoding::Pkcs12 if path.is_absolute() => host.want(&opening(path, passphrase)),
            Encoding::Pkcs12 => {}
            _ => file::want_text(host, path),
        }
    }

    /// `encoding` is the one that is wanted; any is recognised. `is_expendable` lets a locked bundle count as empty.
    pub fn of(
        host: &mut Host<'_>,
        file: &Located,
        encoding: Encoding,
        passphrase: Option<&Secret>,
        is_expendable: bool,
    ) -> Planned<Holding> {
        let Some(inode) = &file.inode else { return Ok(Holding::default()) };
        let is_predicted = host.predicted(&Digest(file.path.clone())).is_some();
        if encoding == Encoding::Pkcs12 && is_predicted && !host.is_check() {
            return Err(Stop::Flush);
        }
        if encoding == Encoding::Pkcs12
            && !is_predicted
            && inode.details.size > 0
            && let Some(bundle) = Holding::of_bundle(host, file, passphrase, is_expendable)?
        {
            return Ok(bundle);
        }
        let bytes = store::read(host, file)?;
        if is_bundle(&bytes) && !is_predicted {
            return Ok(Holding::of_bundle(host, file, passphrase, is_expendable)?.unwrap_or_default());
        }
        let mut holding = Holding::parse(bytes);
        if encoding == Encoding::Pkcs12 && store::draft_at(host, file).is_some() {
            holding.encoding = Some(encoding);
            holding.key = holding.certificates.first().map(|leaf| leaf.claims.key.clone());
        }
        Ok(holding)
    }

    /// None if the file is no PKCS#12 at all.
    fn of_bundle(
        host: &mut Host<'_>,
        file: &Located,
        passphrase: Option<&Secret>,
        is_expendable: bool,
    ) -> Planned<Option<Holding>> {
        let printed = Printed::by(host, &opening(&file.path, passphrase))?;
        let first_bytes = printed.stdout.lines().next().and_then(|line| der::from_hex(&line.to_str_lossy()).ok());
        match printed.refusal {
            Some(_) if !first_bytes.is_some_and(|bytes| is_bundle(&bytes)) => Ok(None),
            Some(_) if is_expendable => Ok(Some(Holding::default())),
            Some(words) => {
                let error =
                    format!("{} holds a key, and is damaged or has another passphrase: {words}", file.path.display());
                Err(Error::new(error).hint("give `pkcs12_passphrase`, or `force: true` to replace it").into())
            }
            None => {
                let key = pem::blocks(&printed.stdout, "PUBLIC KEY").into_iter().flatten().next().map(PublicKey);
                let certificates = sound(pem::blocks(&printed.stdout, pem::CERTIFICATE).into_iter().flatten());
                Ok(Some(Holding { certificates, encoding: Some(Encoding::Pkcs12), key, bytes: None }))
            }
        }
    }

    fn parse(bytes: Arc<[u8]>) -> Holding {
        let is_binary = bytes.starts_with(&[der::SEQUENCE]);
        let pkcs7 = pem::blocks(&bytes, pem::PKCS7).into_iter().flatten().next();
        let (certificates, encoding) = match pkcs7.as_ref().and_then(|pkcs7| Some((pkcs7, unpack_pkcs7(pkcs7)?))) {
            Some((_, members)) if is_binary => (members, Some(Encoding::Pkcs7Der)),
            Some((pkcs7, members)) => (members, pem::is_tidy(&bytes, pem::PKCS7, pkcs7).then_some(Encoding::Pkcs7Pem)),
            None => {
                let blocks = pem::blocks(&bytes, pem::CERTIFICATE);
                let is_tidy = blocks.iter().flatten().all(|der| pem::is_tidy(&bytes, pem::CERTIFICATE, der));
                let certificates = sound(blocks.iter().flatten());
                let encoding = if is_binary { Some(Encoding::Der) } else { is_tidy.then_some(Encoding::Pem) };
                let keys = bytes.find_iter("PRIVATE KEY-----").count() / 2;
                let is_whole = certificates.len() + keys == blocks.len();
                (certificates, encoding.filter(|_| is_whole))
            }
        };
        Holding { certificates, encoding, key: None, bytes: Some(bytes) }
    }

    /// The certificate for this key, or else the first.
    pub fn leaf(&self, key: &PublicKey) -> Option<&Certificate> {
        self.certificates.iter().find(|member| member.claims.key == *key).or(self.certificates.first())
    }

    /// Why the file must be written again, though its leaf, the first of `members`, will do.
    pub fn shortfall(&self, encoding: Encoding, members: &[Certificate]) -> Option<String> {
        let [found, wanted] = [&self.certificates[..], members].map(|list| list.iter().map(|member| &member.der));
        let is_same = match encoding {
            Encoding::Pem | Encoding::Der => found.eq(wanted),
            _ => found.collect::<BTreeSet<_>>() == wanted.collect(),
        };
        match self.encoding {
            None => Some("openssl cannot read all of it".into()),
            Some(found) if found != encoding => Some(format!("its encoding differs ({found} -> {encoding})")),
            _ if !is_same => Some("its chain differs".into()),
            Some(Encoding::Pkcs12) if self.key.as_ref() != Some(&members[0].claims.key) => {
                Some("it lacks the key".into())
            }
            _ => None,
        }
    }

    /// Puts other certificates in its place. PKCS#12 takes the key and the passphrase too.
    pub fn replace(
        &self,
        host: &mut Host<'_>,
        slot: &Slot,
        encoding: Encoding,
        members: &[Certificate],
        bundled: Option<(&Key, Option<&Secret>)>,
    ) -> Planned<Fields> {
        let text: String = members.iter().map(Certificate::pem).collect();
        let bytes = match encoding {
            Encoding::Pem | Encoding::Pkcs12 => text.into_bytes(),
            Encoding::Der => members[0].der.clone(),
            Encoding::Pkcs7Der => pack_pkcs7(members),
            Encoding::Pkcs7Pem => pem::encode(pem::PKCS7, &pack_pkcs7(members)).into_bytes(),
        };
        if let Some(old) = &self.bytes {
            slot.refuse_to_lose_key(old)?;
        }
        let is_draft = members.iter().any(|member| is_draft(&member.der));
        match bundled {
            _ if is_draft || (bundled.is_some() && host.is_check()) => slot.draft(host, &bytes),
            Some((key, passphrase)) => {
                let key = key.reachable(host)?.ok_or("the key is still to be made")?;
                slot.generate(host, bundling(&bytes, &key, passphrase))
            }
            None if slot.exists() && self.bytes.is_none() => slot.generate(host, Script::printing(&bytes)),
            None => slot.put(host, &bytes, self.bytes.clone()),
        }
    }
}

fn sound<T: AsRef<[u8]>>(blocks: impl Iterator<Item = T>) -> Vec<Certificate> {
    blocks.filter_map(|der| Certificate::parse(der.as_ref()).ok()).collect()
}

/// A PFX is a sequence that begins with the version 3.
fn is_bundle(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [der::SEQUENCE, 0x80, 2, 1, 3, ..]
            | [der::SEQUENCE, 0x82, _, _, 2, 1, 3, ..]
            | [der::SEQUENCE, 0x83, _, _, _, 2, 1, 3, ..]
    )
}

/// Prints a file's first bytes in hex, its certificates, and the public half of its key. OpenSSL 1.1 wrote with RC2.
fn opening(path: &Path, passphrase: Option<&Secret>) -> Query<true> {
    let open = sh!("{} openssl pkcs12 -in {} -passin env:_PASSIN", with_secret("_PASSIN", passphrase, ""), path);
    Query(sh!(
        "_legacy=; [ -f {} ] && od -An -tx1 -N8 {} && { {} -nokeys || { _legacy=-legacy; {} -nokeys -legacy; }; } &&
        { {} $_legacy -nocerts -nodes | openssl pkey -passin pass:none -pubout || true; }",
        path,
        path,
        open,
        open,
        open
    ))
}

fn bundling(certificates: &[u8], key: &Key, passphrase: Option<&Secret>) -> Script {
    let export = key.script(|key_passphrase, name| {
        sh!(
            "{} | {} {} openssl pkcs12 -export -inkey {} -passin env:_PASSIN -passout env:_PASSOUT",
            Script::printing(certificates),
            key_passphrase,
            with_secret("_PASSOUT", passphrase, ""),
            name
        )
    });
    sh!("({})", export)
}

const SIGNED_DATA: &str = "1.2.840.113549.1.7.2";

fn pack_pkcs7(members: &[Certificate]) -> Vec<u8> {
    let certificates: Vec<_> = members.iter().flat_map(|member| member.der.clone()).collect();
    let signed_data = der::sequence([
        der::integer(1),
        der::element(der::SET, []),
        der::sequence([der::oid("1.2.840.113549.1.7.1")]),
        der::element(der::NESTED_FIELD, certificates),
        der::element(der::SET, []),
    ]);
    der::sequence([der::oid(SIGNED_DATA), der::element(der::NESTED_FIELD, signed_data)])
}

fn unpack_pkcs7(bytes: &[u8]) -> Option<Vec<Certificate>> {
    let [kind, signed_data] = der::inside(bytes)[..] else { return None };
    let list = der::field(&der::inside(signed_data.content), der::NESTED_FIELD)?;
    (kind.whole == der::oid(SIGNED_DATA)).then(|| sound(der::inside(list.whole).iter().map(|member| member.whole)))
}
