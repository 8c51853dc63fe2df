//! Logins that are written inside an address.

use bstr::ByteSlice;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::secret::{self, Secret};

/// Takes the user and the password out of an address.
pub fn take_login(url: &mut Url) -> Option<(String, Secret)> {
    let decode =
        |text: &str| percent_decode_str(text).collect::<Vec<_>>().replace("\n", "").to_str_lossy().into_owned();
    // A token may stand in the user's place.
    secret::register(url.password().or(Some(url.username()).filter(|user| !user.is_empty()))?);
    let login = (decode(url.username()), Secret::new(&decode(url.password().unwrap_or_default())));
    url.set_password(None).and(url.set_username("")).ok().map(|()| login)
}

/// Has the password of each address in some words masked in all output.
pub fn mask_passwords(words: &str) {
    let logins = words.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ']).next()?.rsplit_once('@'));
    logins.filter_map(|(login, _)| login.split_once(':')).for_each(|(_, password)| secret::register(password));
}
