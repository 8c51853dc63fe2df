//! Checks a password against its hash here, since a bind that fails can lock the account.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::LazyLock;

use argon2::PasswordVerifier;
use bstr::ByteSlice;
use data_encoding::BASE64_NOPAD;
use parking_lot::Mutex;
use ring::{digest, pbkdf2};

use super::schema::Attribute;

/// A stored hash with more rounds than this would hold up the run.
const MAX_ROUNDS: u32 = 5_000_000;

pub fn holds_passwords(attribute: &Attribute) -> bool {
    ["userPassword", "olcRootPW", "nsslapd-rootpw"].iter().any(|name| attribute.is(name))
}

/// The scheme in capitals, and the rest.
pub fn split_scheme(value: &[u8]) -> Option<(String, &str)> {
    let (scheme, rest) = value.to_str().ok()?.strip_prefix('{')?.split_once('}')?;
    let is_name =
        !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    is_name.then(|| (scheme.to_uppercase(), rest))
}

/// Whether a stored value is this password or a hash of it. None if its scheme is not known here.
pub fn verify(stored: &[u8], password: &[u8]) -> Option<bool> {
    type Verdicts = HashMap<(Vec<u8>, Vec<u8>), Option<bool>>;
    // Hashes are slow on purpose, and planners run many times.
    static KNOWN: LazyLock<Mutex<Verdicts>> = LazyLock::new(Mutex::default);
    let Some((scheme, hash)) = split_scheme(stored).filter(|_| stored != password) else {
        return Some(stored == password);
    };
    let pair = (stored.to_vec(), password.to_vec());
    let known = KNOWN.lock().get(&pair).copied();
    known.unwrap_or_else(|| {
        // What looks like a hash is never tried in a bind.
        let verdict = verify_hash(&scheme, hash, password).or(split_scheme(password).map(|_| false));
        KNOWN.lock().insert(pair, verdict);
        verdict
    })
}

/// Also the variant of base64 with `.` for `+`.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_NOPAD.decode(text.trim_end_matches('=').replace('.', "+").as_bytes()).ok()
}

fn verify_hash(scheme: &str, hash: &str, password: &[u8]) -> Option<bool> {
    let salted = |algorithm: &'static digest::Algorithm| {
        let bytes = decode(hash)?;
        let (sum, salt) = bytes.split_at_checked(algorithm.output_len())?;
        Some(digest::digest(algorithm, &[password, salt].concat()).as_ref() == sum)
    };
    let derived = |algorithm, rounds: u32, salt: &[u8], key: &[u8]| {
        let rounds = NonZeroU32::new(rounds).filter(|rounds| rounds.get() <= MAX_ROUNDS)?;
        Some(pbkdf2::verify(algorithm, rounds, salt, password, key).is_ok())
    };
    let in_fields = |algorithm| match hash.split('$').collect::<Vec<_>>()[..] {
        [rounds, salt, key] => derived(algorithm, rounds.parse().ok()?, &decode(salt)?, &decode(key)?),
        _ => None,
    };
    match scheme {
        "CLEAR" | "CLEARTEXT" => Some(hash.as_bytes() == password),
        "SHA" | "SSHA" => salted(&digest::SHA1_FOR_LEGACY_USE_ONLY),
        "SHA256" | "SSHA256" => salted(&digest::SHA256),
        "SHA384" | "SSHA384" => salted(&digest::SHA384),
        "SHA512" | "SSHA512" => salted(&digest::SHA512),
        "MD5" | "SMD5" => {
            decode(hash)?.split_at_checked(16).map(|(sum, salt)| *md5::compute([password, salt].concat()) == sum)
        }
        "PBKDF2" | "PBKDF2-SHA1" => in_fields(pbkdf2::PBKDF2_HMAC_SHA1),
        "PBKDF2-SHA256" => in_fields(pbkdf2::PBKDF2_HMAC_SHA256),
        "PBKDF2-SHA512" => in_fields(pbkdf2::PBKDF2_HMAC_SHA512),
        "PBKDF2_SHA256" => {
            let bytes = decode(hash)?;
            let (rounds, rest) = bytes.split_first_chunk()?;
            let (salt, key) = rest.split_at_checked(64)?;
            derived(pbkdf2::PBKDF2_HMAC_SHA256, u32::from_be_bytes(*rounds), salt, key)
        }
        "ARGON2" => {
            Some(argon2::Argon2::default().verify_password(password, &argon2::PasswordHash::new(hash).ok()?).is_ok())
        }
        "CRYPT" if hash.starts_with("$2") => bcrypt::verify(password, hash).ok(),
        "CRYPT" if hash.starts_with("$5$") || hash.starts_with("$6$") => {
            Some(sha_crypt::ShaCrypt::default().verify_password(password, hash).is_ok())
        }
        "CRYPT" if hash.starts_with(['!', '*']) => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_by_other_tools_are_verified() {
        for stored in [
            "{SSHA}hVvzVWLQnm702uzPlLyaRClms3EVAYPO",
            "{SHA}CEo1Ae3vaEXy8eQZjsOiuBz1xrw=",
            "{PBKDF2}100$8PHy8/T19vf4.fr7/P3./w$qUI2ylJtHyNS8CK3AfWV7.xS0qI",
            "{PBKDF2-SHA256}100$8PHy8/T19vf4.fr7/P3./w$MGH/kXSDowRdnM8Ea2Q6EQh35Q3VBGp.ZaqsduaEfoY",
            "{PBKDF2-SHA512}100$8PHy8/T19vf4.fr7/P3./w$qHfj0nZpaZFtZTPmonJ4a0ZnkvAudXwogZZJQElY5faujqCQZnL8r6JYHsIOv/YU.HjOCjiEFOqXy/IDZkO1Vw",
            "{CRYPT}$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW",
            "{CRYPT}$2y$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW",
            "{CRYPT}$6$rounds=1000$ab$73ocCimm4yGMUv/x9XSR1qk0NTQsstbmCY6tCTaoFqDwWrQS6bZjKyKpChdKIDiX3B.3cskkRKF8vy1I6zTSR.",
            "{SMD5}kwpZPzlakcPUYJuSSJ9qaFxeRuM=",
            "{SSHA512}VMQ4fbHhaucWGkzUAyESWSyDBRip7gw3SRRS8ZgvklLHwHQC4VyttPOG5Dy9n0tLgCoIf0PjOfAtljSHS2CECsG1MSzz+5Th",
            "{ARGON2}$argon2i$v=19$m=4096,t=3,p=1$9lFU2STBkC95iouCT/sISg$iIhofFcBtCaD+pge7w/Hyhgppi/ZiMzb5I+z+nJMpow",
            "{CRYPT}$5$abcdefghi$jgmGsSTXVYql.V51KNh/gpjyMiqgWrggKiibjeYNFi7",
            "{CRYPT}$6$abcdefghi$spf3axbLB2k9uBbC3l8imh3sNKMRyQ/H3odmAPzCBL0DhLcHOI4v9nZoAQ2q1NbovJZmGuDR3rJSLn2XjqI2l1",
        ] {
            assert_eq!(
                [b"sesame", b"Sesame"].map(|password| verify(stored.as_bytes(), password)),
                [Some(true), Some(false)],
                "{stored}"
            );
        }
        assert_eq!(verify(b"{SASL}jane@EXAMPLE.TEST", b"sesame"), None);
    }
}
