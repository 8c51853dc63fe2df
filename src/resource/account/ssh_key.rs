//! The SSH key that `user` can make for a user.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::host::{Host, Planned};
use crate::remote::Script;
use crate::resource::file::{Attributes, Follow, Located, locate, make_folders, read, want_text};
use crate::resource::system::accounts::Row;
use crate::resource::system::query::Query;
use crate::resource::system::remedy::Remedy;
use crate::resource::system::values::{Line, Name};
use crate::secret::Secret;
use crate::template::value::Fields;
use crate::{fields, sh};

parameters! {
    /// A key pair in the user's home.
    pub struct SshKey {
        /// Make an SSH key if the user has none.
        generate_ssh_key: bool = false,
        /// The kind of key.
        ssh_key_type: Name = "rsa",
        /// Its size.
        ssh_key_bits: Option<u32>,
        /// The private key's path, from the home folder. By default `.ssh/id_` and the kind.
        ssh_key_file: Option<PathBuf>,
        /// The public key's comment. By default it names the host.
        ssh_key_comment: Option<Line>,
        /// Encrypts the private key.
        ssh_key_passphrase: Option<Secret>,
    }
}

/// The attributes of what only this user may see.
pub fn private_to(user: &Row, mode: u32) -> Attributes {
    Attributes { owner: Some(user.id.to_string()), group: Some(user.field(3).into()), ..Attributes::with_mode(mode) }
}

impl SshKey {
    fn files(&self, host: &mut Host<'_>, user: &Row) -> Planned<[Located; 2]> {
        let name = self.ssh_key_file.clone().unwrap_or_else(|| format!(".ssh/id_{}", self.ssh_key_type).into());
        let private = Path::new(user.field(5)).join(name.strip_prefix("~").unwrap_or(&name));
        let public = private.with_added_extension("pub");
        want_text(host, &public);
        let [private, public] = [private, public].map(|path| locate(host, &path, Follow::No));
        Ok([private?, public?])
    }

    /// Plans the key if it is missing, or if it is to be replaced. Returns whether it did.
    pub fn generate(&self, host: &mut Host<'_>, user: &Row, replace: bool) -> Planned<bool> {
        let [private, public] = self.files(host, user)?;
        if !replace && (private.inode.is_some() || public.inode.is_some()) {
            return Ok(false);
        }
        let folder = private.parent(host)?;
        make_folders(host, &folder, &private_to(user, 0o700))?;
        let passphrase = self.ssh_key_passphrase.as_ref().map_or("", Secret::expose);
        let comment =
            self.ssh_key_comment.as_ref().map_or(sh!(r#""ansible-generated on $(uname -n)""#), |text| sh!("{}", text));
        let bits = Script::words(self.ssh_key_bits.filter(|bits| *bits > 0).map(|bits| sh!("-b {}", bits)));
        let owner = sh!("-o {} -g {}", user.id, user.field(3));
        // Without a terminal, ssh-keygen takes the passphrase from standard input.
        let script = sh!(
            r#"_stage=$(mktemp -d); trap 'rm -rf "$_stage"' EXIT
            {} | SSH_ASKPASS_REQUIRE=never setsid -w ssh-keygen -q -t {} {} -C {} -f "$_stage/key"
            {}
            install -T -m 600 {} "$_stage/key" {}; install -T -m 644 {} "$_stage/key.pub" {}"#,
            Script::printing(format!("{passphrase}\n{passphrase}\n").as_bytes()),
            self.ssh_key_type,
            bits,
            comment,
            folder.unless_swapped(),
            owner,
            private.path,
            owner,
            public.path
        );
        let mut remedy = Remedy::none(private.path.display());
        remedy.add(script, format!("a new {} key", self.ssh_key_type));
        Ok(remedy.apply(host))
    }

    pub fn result(&self, host: &mut Host<'_>, user: &Row) -> Planned<Fields> {
        let [private, public] = self.files(host, user)?;
        let mut result = fields! {"ssh_key_file" => private.path.to_string_lossy()};
        if public.inode.is_some() {
            let fingerprint = Query::<true>(sh!("ssh-keygen -l -f {}", public.path)).text(host)?;
            let text = read(host, &public)?;
            result.extend(
                fields! {"ssh_public_key" => text.trim().to_str_lossy(), "ssh_fingerprint" => fingerprint.trim()},
            );
        }
        Ok(result)
    }
}
