//! Digests, password hashes and name-based UUIDs.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use data_encoding::HEXLOWER;
use minijinja::Value;
use parking_lot::Mutex;
use sha2::Digest;

use super::random::password_of;
use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional, text};

pub const FILTERS: Table<Filter> = &[
    ("hash", |value, arguments| digest(value, &arguments.bind(["hashtype"])?[0].text_or("sha1"))),
    ("checksum sha1", |value, _| digest(value, "sha1")),
    ("md5", |value, _| digest(value, "md5")),
    ("password_hash", password_hash),
    ("to_uuid", |value, arguments| {
        let namespace = arguments.bind(["namespace"])?[0].text_or("361E6D51-FAEC-444A-9079-341386DA8E2E");
        let namespace = uuid::Uuid::parse_str(&namespace).map_err(|error| error.to_string())?;
        Ok(uuid::Uuid::new_v5(&namespace, value.to_string().as_bytes()).to_string().into())
    }),
];

pub const CRYPT_ALPHABET: &str = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

fn digest(value: &Value, algorithm: &str) -> Result<Value> {
    let bytes = value.as_bytes().map_or_else(|| value.to_string().into_bytes(), <[u8]>::to_vec);
    let digest = match algorithm.to_lowercase().as_str() {
        "md5" => md5::compute(&bytes).to_vec(),
        "sha1" => ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &bytes).as_ref().to_vec(),
        "sha224" => sha2::Sha224::digest(&bytes).to_vec(),
        "sha256" => sha2::Sha256::digest(&bytes).to_vec(),
        "sha384" => sha2::Sha384::digest(&bytes).to_vec(),
        "sha512" => sha2::Sha512::digest(&bytes).to_vec(),
        other => bail!("'{other}' is not one of md5, sha1, sha224, sha256, sha384 and sha512"),
    };
    Ok(HEXLOWER.encode(&digest).into())
}

fn password_hash(value: &Value, arguments: Arguments) -> Result<Value> {
    let [scheme, salt, salt_size, rounds, ident] =
        arguments.bind(["hashtype", "salt", "salt_size", "rounds", "ident"])?;
    let rounds = rounds.given().map(|_| rounds.size_or(0)).transpose()?.map(|rounds| rounds as u32);
    let salt = salt.given().map(ToString::to_string).filter(|salt| !salt.is_empty());
    let request = Crypt {
        password: text(value)?,
        scheme: scheme.text_or("sha512"),
        salt,
        salt_size: salt_size.size_or(16)?,
        rounds,
        ident: ident.text_or("2b"),
    };
    request.hash().map(Value::from)
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Crypt {
    pub password: String,
    pub scheme: String,
    pub salt: Option<String>,
    pub salt_size: usize,
    pub rounds: Option<u32>,
    pub ident: String,
}

impl Crypt {
    /// Hashing is slow on purpose, so each request is worked out once for all hosts and every look ahead.
    pub fn hash(&self) -> Result<String> {
        type Hashes = HashMap<Crypt, Arc<OnceLock<Result<String>>>>;
        static KNOWN: LazyLock<Mutex<Hashes>> = LazyLock::new(Mutex::default);
        let slot = KNOWN.lock().entry(self.clone()).or_default().clone();
        slot.get_or_init(|| self.compute()).clone()
    }

    fn compute(&self) -> Result<String> {
        match self.scheme.trim_end_matches("_crypt") {
            "sha512" => self.sha_crypt('6', 656_000, |password, salt, rounds| {
                sha_crypt::sha512_crypt(password, salt, rounds).into()
            }),
            "sha256" => self.sha_crypt('5', 535_000, |password, salt, rounds| {
                sha_crypt::sha256_crypt(password, salt, rounds).into()
            }),
            "bcrypt" | "blowfish" => self.bcrypt(),
            other => bail!("'{other}' is not one of sha512, sha256 and bcrypt"),
        }
    }

    fn sha_crypt(
        &self,
        id: char,
        default_rounds: u32,
        digest: fn(&[u8], &[u8], sha_crypt::Params) -> Vec<u8>,
    ) -> Result<String> {
        let salt = self.salt.clone().unwrap_or_else(|| password_of(CRYPT_ALPHABET, self.salt_size.min(16), None));
        if salt.len() > 16 || !salt.chars().all(|c| CRYPT_ALPHABET.contains(c)) {
            bail!("a salt has at most 16 letters, digits, dots and slashes");
        }
        let rounds = self.rounds.unwrap_or(default_rounds);
        let digest = digest(
            self.password.as_bytes(),
            salt.as_bytes(),
            sha_crypt::Params::new(rounds).map_err(|error| error.to_string())?,
        );
        // The format interleaves the three thirds of the digest, turning one way for SHA-512 and the other for SHA-256.
        let third = digest.len() / 3;
        let mut shuffled = Vec::new();
        for index in 0..third {
            let mut group = [digest[index + 2 * third], digest[index + third], digest[index]];
            if id == '6' {
                group.rotate_right(index % 3)
            } else {
                group.rotate_left(index % 3)
            }
            shuffled.extend(group);
        }
        shuffled.extend(&digest[3 * third..]);
        let rounds = if rounds == 5000 { String::new() } else { format!("rounds={rounds}$") };
        Ok(format!(
            "${id}${rounds}{salt}${}",
            base64(CRYPT_ALPHABET, data_encoding::BitOrder::LeastSignificantFirst)?.encode(&shuffled)
        ))
    }

    fn bcrypt(&self) -> Result<String> {
        let alphabet = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
        let decode = |salt: &String| {
            base64(alphabet, data_encoding::BitOrder::MostSignificantFirst)
                .ok()?
                .decode(salt.as_bytes())
                .ok()?
                .try_into()
                .ok()
        };
        let salt = self
            .salt
            .as_ref()
            .map_or(Some(crate::secret::random_bytes()), decode)
            .ok_or("a bcrypt salt has 22 letters, digits, dots and slashes")?;
        let parts = bcrypt::hash_with_salt(&self.password, self.rounds.unwrap_or(12), salt)
            .map_err(|error| error.to_string())?;
        Ok(parts.format_for_version(bcrypt::Version::TwoB).replacen("2b", &self.ident, 1))
    }
}

fn base64(symbols: &str, bit_order: data_encoding::BitOrder) -> Result<data_encoding::Encoding> {
    let specification = data_encoding::Specification {
        symbols: symbols.into(),
        bit_order,
        check_trailing_bits: false,
        ..Default::default()
    };
    Ok(specification.encoding().map_err(|error| error.to_string())?)
}
