//! A certificate as a task: one that issues its like if the host signed it itself, and else a copy.

use std::path::{Path, PathBuf};

use super::document::Certificate;
use super::extension::{self, Extensions};
use super::keys::Key;
use super::moment::{self, DAY, ISO};
use super::name::{self, Name};
use super::public_key::{Algorithm, PublicKey};
use super::{der, store};
use crate::host::{Host, Planned};
use crate::resource::file::{Follow, locate};
use crate::resource::import::{Imported, literal};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{bail, fields};

/// Those that have parameters of their own, or follow from the keys.
const MODELLED: [&str; 6] = [
    extension::SUBJECT_KEY,
    extension::AUTHORITY_KEY,
    extension::ALT_NAMES,
    extension::KEY_USAGE,
    extension::EXTENDED_USAGE,
    extension::BASIC_CONSTRAINTS,
];

/// Where keys usually are.
fn places_of_key(certificate: &Path) -> Vec<PathBuf> {
    let stem = certificate.file_stem().unwrap_or_default().display();
    let folder = certificate.parent().unwrap_or(certificate);
    let folders = [folder.into(), folder.with_file_name("private"), folder.join("private")];
    let names = [format!("{stem}.key"), format!("{stem}-key.pem"), "privkey.pem".into(), "key.pem".into()];
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

fn find_key(host: &mut Host<'_>, places: Vec<PathBuf>, public: &PublicKey) -> Planned<Option<PathBuf>> {
    places.iter().for_each(|path| Key::at(path, &None).want(host));
    for path in places {
        if locate(host, &path, Follow::Yes)?.inode.is_some()
            && Key::at(&path, &None).open(host)?.is_some_and(|opened| opened.public.is_ok_and(|key| key == *public))
        {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

pub fn import(host: &mut Host<'_>, path: &Path, key: Option<&Path>) -> Planned<Imported> {
    let file = locate(host, path, Follow::Yes)?;
    let (inode, bytes) = (file.regular()?, store::read(host, &file)?);
    let (chain, mut imported) = (Certificate::all_in(&bytes)?, Imported::default());
    let Some(text) = std::str::from_utf8(&bytes).ok().filter(|text| !text.contains("PRIVATE KEY")) else {
        bail!("{} must be PEM text without a private key in it", path.display());
    };
    let (leaf, folder) = (&chain[0], file.path.parent().unwrap_or(&file.path));
    let places = key.map_or_else(|| places_of_key(&file.path), |key| vec![key.into()]);
    let found_key = find_key(host, places, &leaf.claims.key)?;
    if let (Some(key), None) = (key, &found_key) {
        bail!("{} is not this certificate's key, or it is encrypted", key.display());
    }
    let [owner, group] = inode.names().map(|name| literal(&name));
    let access = fields! {"owner" => owner, "group" => group, "mode" => inode.octal_mode()};
    let (title, target) = (format!("Certificate {}", leaf.claims.subject), literal(&file.path.to_string_lossy()));
    let is_own = chain.len() == 1 && leaf.claims.subject.is_met_by(&leaf.issuer);
    let lacks_usages = leaf.claims.extensions.is_ca() && leaf.claims.extensions.usages().is_empty();
    if let Some(key) = found_key.filter(|_| is_own && !lacks_usages) {
        let mut arguments = fields! {"path" => target, "private_key" => literal(&key.to_string_lossy())};
        arguments.extend(recipe(&leaf.claims.key).into_iter().chain(subject(&leaf.claims.subject)));
        arguments.extend(extensions(&leaf.claims.extensions));
        arguments.extend(lifetime(leaf, host.now().as_second(), &mut imported));
        arguments.extend(access.into_iter().chain(fields! {"makedirs" => true}));
        imported.task(&title, "certificate", arguments);
        imported.note("Left out the private key: a new host makes its own, and gets a certificate like this one.");
        return Ok(imported);
    }
    imported.task("Its folder", "file", fields! {"path" => literal(&folder.to_string_lossy()), "state" => "directory"});
    let copy = fields! {"dest" => target}.into_iter().chain(access).chain(fields! {"content" => literal(text)});
    imported.task(&title, "copy", copy.collect());
    imported.note(match is_own {
        true if lacks_usages => {
            "It is a CA's and names no key usage, so a `certificate` task would issue it anew.".into()
        }
        true => "Its key was not found; name it with --key.".into(),
        false => format!("It was issued by {}. To have it renewed, write a `certificate` task with `ca`.", leaf.issuer),
    });
    let end = moment::format(leaf.not_after, ISO);
    imported.note(format!("Left out the private key. This copies the certificate as it is, which ends at {end}."));
    Ok(imported)
}

fn recipe(key: &PublicKey) -> Fields {
    match key.algorithm() {
        Some(Algorithm::Rsa) => fields! {"key_type" => "rsa", "key_size" => key.size().max(2048)},
        Some(Algorithm::Ed25519) => fields! {"key_type" => "ed25519"},
        _ => fields! {"curve" => key.curve().map(|curve| curve.names[0])},
    }
}

fn subject(subject: &Name) -> Fields {
    match &subject.parts[..] {
        [(oid, value)] if oid == name::COMMON_NAME => fields! {"common_name" => literal(value)},
        _ => fields! {"subject" => literal(&subject.to_string())},
    }
}

fn extensions(all: &Extensions) -> Fields {
    let others = all.0.iter().filter(|(oid, _)| !MODELLED.contains(&oid.as_str())).map(|(oid, raw)| {
        Value::from_pairs(
            fields! {"oid" => oid.as_str(), "critical" => raw.critical, "value" => der::to_hex(&raw.value)},
        )
    });
    fields! {
        "subject_alt_names" => all.names().iter().map(|name| literal(&name.to_string())).collect::<Value>(),
        "key_usage" => all.usages().iter().map(|usage| usage.long_name()).collect::<Value>(),
        "extended_key_usage" => all.purposes().iter().map(|purpose| purpose.long_name()).collect::<Value>(),
        "is_ca" => all.is_ca().then_some(true),
        "path_length" => all.path_length(),
        "extensions" => others.collect::<Value>(),
    }
}

fn lifetime(leaf: &Certificate, now: i64, imported: &mut Imported) -> Fields {
    let days = ((leaf.not_after - leaf.not_before + DAY / 2) / DAY).max(1);
    let is_due = leaf.not_after - now < days * DAY / 3;
    if is_due {
        imported.note("It is due for renewal. Remove `days_remaining: 0` to have it renewed before it expires.");
    }
    fields! {"days_valid" => days, "days_remaining" => is_due.then_some(0)}
}
