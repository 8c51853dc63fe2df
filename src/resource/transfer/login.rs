//! Logins that are written inside an address.

use bstr::ByteSlice;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::remote::Script;
use crate::secret::{self, Secret};
use crate::sh;

/// Takes the user and the password out of an address.
pub fn take_login(url: &mut Url) -> Option<(String, Secret)> {
    let decode =
        |text: &str| percent_decode_str(text).collect::<Vec<_>>().replace("\n", "").to_str_lossy().into_owned();
    // A token may stand in the user's place.
    secret::register(url.password().or(Some(url.username()).filter(|user| !user.is_empty()))?);
    let login = (decode(url.username()), Secret::new(&decode(url.password().unwrap_or_default())));
    url.set_password(None).and(url.set_username("")).ok().map(|()| login)
}

fn logins(words: &str) -> impl Iterator<Item = &str> {
    words.split("://").skip(1).filter_map(|rest| Some(rest.split(['/', ' ']).next()?.rsplit_once('@')?.0))
}

pub fn has_login(word: &str) -> bool {
    logins(word).next().is_some()
}

/// Has the password of each address in some words masked in all output.
pub fn mask_passwords(words: &str) {
    logins(words).filter_map(|login| login.split_once(':')).for_each(|(_, password)| secret::register(password));
}

/// Prints what is at an address. That may hold a password, so it goes on standard input.
pub fn printing_from(url: &str, validates: bool) -> Script {
    let (curl, wget) = if validates { (sh!(""), sh!("")) } else { (sh!("-k"), sh!("--no-check-certificate")) };
    let quoted = format!("url = \"{}\"", url.replace('\\', r"\\").replace('"', "\\\""));
    sh!(
        "if command -v curl >/dev/null; then printf %s {} | curl -q -fsSLg {} -K -
        elif wget --version >/dev/null 2>&1; then printf %s {} | wget -nv -O - {} -i -
        else echo 'a URL takes curl or GNU wget on the host' >&2; false; fi",
        quoted,
        curl,
        url,
        wget
    )
}
