use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use itertools::Itertools;

use super::ssh_key::private_to;
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, Stop, planner};
use crate::resource::file::{Follow, TextFile, locate, make_folders};
use crate::resource::parameters::Presence;
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::values::{Line, Name};
use crate::resource::transfer::http::Request;
use crate::resource::{Controller, Module};
use crate::{bail, fields};

parameters! {
    /// Adds or removes keys that may log in as a user. A key is found by its body.
    pub struct AuthorizedKey {
        /// The user.
        user: Name,
        /// One key on each line, or a URL that the host gets them from.
        key: String,
        /// Whether they are to be there.
        state: Presence = "present",
        /// Options for each key, in place of any that it has.
        key_options: Option<Line>,
        /// A comment for each key, in place of its own.
        comment: Option<Line>,
        /// Remove all other keys.
        exclusive: bool = false,
        /// The file, in place of `.ssh/authorized_keys` in the user's home.
        path: Option<PathBuf>,
        /// When the file is written, make its folder and keep it private to the user.
        manage_dir: bool = true,
        /// Write to what a link points to, and do not replace the link.
        follow: bool = false,
        /// Check the certificate of an HTTPS URL.
        validate_certs: bool = true,
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Key {
    options: Vec<String>,
    kind: String,
    body: String,
    comment: String,
}

/// Splits at the first of `separators` that is outside quotes.
fn split_unquoted<'a>(text: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let (mut is_quoted, mut previous) = (false, ' ');
    for (index, character) in text.char_indices() {
        is_quoted ^= character == '"' && previous != '\\';
        if !is_quoted && separators.contains(&character) {
            return (&text[..index], text[index + 1..].trim_start());
        }
        previous = character;
    }
    (text, "")
}

fn options_in(mut text: &str) -> Vec<String> {
    let mut options = Vec::new();
    while !text.is_empty() {
        let (option, rest) = split_unquoted(text, &[',']);
        options.extend(Some(option.trim().to_owned()).filter(|option| !option.is_empty()));
        text = rest;
    }
    options
}

fn is_remark(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

impl Key {
    fn parse(line: &str) -> Option<Key> {
        let line = Some(line.trim()).filter(|line| !is_remark(line))?;
        let word = |text| split_unquoted(text, &[' ', '\t']);
        let is_kind =
            |word: &str| ["ssh-", "ecdsa-", "sk-", "rsa-", "webauthn-"].iter().any(|start| word.starts_with(start));
        let (options, rest) = if is_kind(line) { ("", line) } else { word(line) };
        let (kind, rest) = word(rest);
        let (body, comment) = word(rest);
        let key = Key { options: options_in(options), kind: kind.into(), body: body.into(), comment: comment.into() };
        (is_kind(kind) && !body.is_empty()).then_some(key)
    }

    fn line(&self) -> String {
        [&self.options.join(","), &self.kind, &self.body, &self.comment]
            .iter()
            .filter(|part| !part.is_empty())
            .join(" ")
    }

    fn is_same(&self, other: &Key) -> bool {
        self.comment == other.comment && self.options.iter().sorted().eq(other.options.iter().sorted())
    }
}

impl Module for AuthorizedKey {
    const NAMES: &[&str] = &["ansible.posix.authorized_key"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        if !["http://", "https://", "file://"].iter().any(|scheme| self.key.starts_with(scheme)) {
            return self.with_keys(&self.key);
        }
        let request = Request::get(self.key.trim(), self.validate_certs, controller)?;
        Ok(request.read(Arc::new(move |body| {
            let text = body.to_str_lossy();
            // An empty answer must not empty the file.
            if text.lines().all(is_remark) {
                bail!("{} has no keys", self.key);
            }
            self.with_keys(&text)
        })))
    }
}

impl AuthorizedKey {
    fn with_keys(&self, text: &str) -> Result<Planner> {
        let mut keys = Vec::new();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
            if is_remark(line) {
                continue;
            }
            let Some(mut key) = Key::parse(line) else { bail!("`key`: line {} is not an SSH public key", index + 1) };
            key.options = self.key_options.as_ref().map_or(key.options, |options| options_in(&options.0));
            key.comment = self.comment.as_ref().map_or(key.comment, |comment| comment.0.trim().into());
            keys.push(key);
        }
        let this = self.clone();
        Ok(planner(move |host| this.plan(host, &keys)))
    }

    fn plan(&self, host: &mut Host<'_>, keys: &[Key]) -> Planned<Plan> {
        let usual = Path::new("/home").join(&self.user.0).join(".ssh/authorized_keys");
        TextFile::want(host, self.path.as_ref().unwrap_or(&usual));
        let user = Account(Database::Users, self.user.0.clone()).row(host)?;
        let path = self.path.clone().unwrap_or_else(|| Path::new(user.field(5)).join(".ssh/authorized_keys"));
        let mut file = TextFile::open(host, &path)?;
        self.edit(&mut file, keys);
        if file.is_edited() {
            if !self.follow {
                file.replace_link(host, &path)?;
            }
            let folder = file.at.parent(host)?;
            match (&folder.inode, self.manage_dir) {
                (Some(_), true) => _ = private_to(&user, 0o700).enforce(host, &folder)?,
                (None, true) => {
                    locate(host, folder.path.parent().unwrap_or(&folder.path), Follow::Yes)?.folder()?;
                    make_folders(host, &folder, &private_to(&user, 0o700))?;
                }
                (None, false) if self.path.is_none() => {
                    return Err(Stop::Missing(Error::new(format!("{} does not exist", folder.path.display()))));
                }
                _ => {}
            }
            file.save_as(host, private_to(&user, 0o600), false)?;
        }
        Plan::returning(fields! {
            "user" => &self.user.0, "key" => &self.key, "keyfile" => path.to_string_lossy(),
            "state" => self.state.to_string(), "exclusive" => self.exclusive, "manage_dir" => self.manage_dir,
            "path" => self.path.as_ref().map(|path| path.display().to_string()), "follow" => self.follow,
            "key_options" => self.key_options.as_ref().map(Line::to_string), "validate_certs" => self.validate_certs,
            "comment" => self.comment.as_ref().map(Line::to_string),
        })
    }

    fn edit(&self, file: &mut TextFile, keys: &[Key]) {
        for wanted in keys {
            let is_it = |key: &Key| key.body == wanted.body;
            let found: Vec<_> = file.lines.iter().filter_map(|line| Key::parse(line)).filter(is_it).collect();
            let is_present = self.state == Presence::Present;
            if !is_present || found.is_empty() || !found.iter().all(|key| key.is_same(wanted)) {
                file.put(is_present.then(|| wanted.line()), |line| Key::parse(line).as_ref().is_some_and(is_it));
            }
        }
        if self.exclusive && self.state == Presence::Present {
            let is_wanted = |key: Key| keys.iter().any(|wanted| wanted.body == key.body);
            file.lines.retain(|line| is_remark(line) || Key::parse(line).is_some_and(is_wanted));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(8), ..ProptestConfig::default() })]

        #[test]
        fn a_key_is_read_as_it_was_written(
            options in prop::collection::vec(r#"no-pty|restrict|command="([a-z ,#é]|\\"|ssh-rsa ){0,9}""#, 0..4),
            body in "[A-Za-z0-9+/]{4,20}",
            comment in r#"([a-z@"]( ?[a-z@"]){0,9})?"#,
        ) {
            let key = Key { options, kind: "ssh-ed25519".into(), body, comment };
            prop_assert_eq!(Key::parse(&key.line()), Some(key));
        }
    }
}
