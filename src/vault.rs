//! Ansible Vault, formats 1.1 and 1.2: AES-256-CTR with an HMAC, under keys derived from a password.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, LazyLock, OnceLock};

use aes::cipher::{KeyIvInit, StreamCipher};
use data_encoding::{HEXLOWER, HEXLOWER_PERMISSIVE};
use parking_lot::Mutex;
use ring::{hmac, pbkdf2};

use crate::bail;
use crate::error::{Error, Result};
use crate::secret::Secret;

const MAGIC: &str = "$ANSIBLE_VAULT;";
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
const BLOCK: usize = 16;
pub const DEFAULT_ID: &str = "default";

#[derive(Clone)]
pub struct Password {
    pub id: String,
    pub secret: Secret,
}

static PASSWORDS: OnceLock<Vec<Password>> = OnceLock::new();

/// Deriving a key is slow on purpose, so each envelope is opened once for all hosts.
type Opened = HashMap<Vec<u8>, Arc<OnceLock<Result<Vec<u8>>>>>;
static OPENED: LazyLock<Mutex<Opened>> = LazyLock::new(Mutex::default);

/// Gives the run its passwords, once.
pub fn unlock(passwords: Vec<Password>) {
    PASSWORDS.get_or_init(|| passwords);
}

pub fn is_sealed(bytes: &[u8]) -> bool {
    envelope_text(bytes).starts_with(MAGIC.as_bytes())
}

fn envelope_text(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start()
}

/// The plain text if `bytes` are a vault, and otherwise the bytes as they are.
pub fn open(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !is_sealed(&bytes) {
        return Ok(bytes);
    }
    let slot = OPENED.lock().entry(bytes.clone()).or_default().clone();
    slot.get_or_init(|| decrypt(&bytes, PASSWORDS.get().map_or(&[], Vec::as_slice)).map(|(plain, _)| plain)).clone()
}

/// Like [`open`], for a file that is secret as a whole. Its lines are masked from now on.
pub fn open_secret_file(envelope: Vec<u8>) -> Result<Vec<u8>> {
    open(envelope).inspect(|plain| crate::secret::register(std::str::from_utf8(plain).unwrap_or_default()))
}

struct Keys {
    cipher: ctr::Ctr128BE<aes::Aes256>,
    mac: hmac::Key,
}

impl Keys {
    fn derive(password: &Secret, salt: &[u8]) -> Result<Keys> {
        let mut material = [0; 80];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt, password.expose().as_bytes(), &mut material);
        let cipher = KeyIvInit::new_from_slices(&material[..32], &material[64..]).map_err(|error| error.to_string())?;
        Ok(Keys { cipher, mac: hmac::Key::new(hmac::HMAC_SHA256, &material[32..64]) })
    }
}

/// The plain text, and the password that opened it. The one whose id the header names is tried first.
pub fn decrypt(envelope: &[u8], passwords: &[Password]) -> Result<(Vec<u8>, Password)> {
    if !is_sealed(envelope) {
        bail!("this is not encrypted");
    }
    let text = String::from_utf8_lossy(envelope_text(envelope));
    let mut words = text.split_whitespace();
    let header: Vec<_> = words.next().unwrap_or_default().split(';').collect();
    let ["$ANSIBLE_VAULT", "1.1" | "1.2", "AES256", id @ ..] = &header[..] else {
        bail!("this is not a vault of format 1.1 or 1.2 with AES256");
    };
    let [salt, mac, mut body] =
        unpack(&words.collect::<String>()).ok_or("the vault is damaged: its lines are cut short, or not all hex")?;
    if passwords.is_empty() {
        let error = Error::new("this is encrypted, and no vault password was given");
        return Err(error.hint("pass --ask-vault-pass or --vault-password-file"));
    }
    let mut candidates: Vec<_> = passwords.iter().collect();
    candidates.sort_by_key(|password| !id.contains(&password.id.as_str()));
    for password in candidates {
        let mut keys = Keys::derive(&password.secret, &salt)?;
        if hmac::verify(&keys.mac, &body, &mac).is_ok() {
            keys.cipher.apply_keystream(&mut body);
            body.truncate(body.len().saturating_sub(body.last().map_or(0, |&padding| padding.into())));
            return Ok((body, password.clone()));
        }
    }
    let error = Error::new("none of the vault passwords opens this");
    Err(error.hint(id.first().map_or("check the password".into(), |id| format!("it wants the one with the id '{id}'"))))
}

/// The salt, the HMAC and the cipher text: three lines of hex, themselves in hex.
fn unpack(hex: &str) -> Option<[Vec<u8>; 3]> {
    let lines = HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).ok()?;
    let parts = lines.split(|&byte| byte == b'\n').map(|line| HEXLOWER_PERMISSIVE.decode(line).ok());
    parts.collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// With no `salt` a random one is drawn.
pub fn encrypt(plain: &[u8], password: &Password, salt: Option<&[u8]>) -> Result<String> {
    let drawn = crate::secret::random_bytes::<32>();
    let salt = salt.unwrap_or(&drawn);
    let mut keys = Keys::derive(&password.secret, salt)?;
    // A stream cipher needs no padding, but the format has it.
    let padding = BLOCK - plain.len() % BLOCK;
    let mut body = [plain, &vec![padding as u8; padding]].concat();
    keys.cipher.apply_keystream(&mut body);
    let lines = [salt, hmac::sign(&keys.mac, &body).as_ref(), &body].map(|part| HEXLOWER.encode(part)).join("\n");
    let mut envelope = match password.id.as_str() {
        DEFAULT_ID => format!("{MAGIC}1.1;AES256\n"),
        id => format!("{MAGIC}1.2;AES256;{id}\n"),
    };
    envelope.extend(lines.as_bytes().chunks(40).map(|line| HEXLOWER.encode(line) + "\n"));
    Ok(envelope)
}
