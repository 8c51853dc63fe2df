//! `push vault`

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::passwords::{VaultFlags, typed, vault_password};
use crate::bail;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::vault::{DEFAULT_ID, Password, decrypt, encrypt, is_sealed};

#[derive(clap::Args)]
pub struct VaultCommand {
    #[command(subcommand)]
    action: Action,
    /// Which of several passwords to encrypt with
    #[arg(long, value_name = "ID", global = true)]
    encrypt_vault_id: Option<String>,
    #[command(flatten)]
    passwords: VaultFlags,
}

#[derive(clap::Args)]
struct Files {
    /// Without any, or as `-`, standard input
    files: Vec<PathBuf>,
    /// Write here and leave the file as it is; `-` is standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Encrypt files in place
    Encrypt(Files),
    /// Decrypt files in place
    Decrypt(Files),
    /// Print the plain text of files
    View {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Open a file in $EDITOR, and make it if it is new
    #[command(alias = "create")]
    Edit { file: PathBuf },
    /// Print a value to paste into YAML
    #[command(name = "encrypt_string")]
    EncryptString {
        /// Without any, standard input
        values: Vec<String>,
        /// The variable's name, for each value
        #[arg(short, long, alias = "stdin-name")]
        name: Vec<String>,
    },
    /// Encrypt files again with a new password
    Rekey {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The new password, as for --vault-id
        #[arg(long, value_name = "ID@SOURCE")]
        new_vault_id: Option<String>,
        /// The new password, as for --vault-password-file
        #[arg(long, value_name = "FILE", conflicts_with = "new_vault_id")]
        new_vault_password_file: Option<String>,
    },
}

const STANDARD_STREAM: &str = "-";

pub fn run(command: &VaultCommand) -> Result<()> {
    let mut passwords = command.passwords.passwords()?;
    if passwords.is_empty() {
        let is_new = matches!(&command.action, Action::Encrypt(_) | Action::EncryptString { .. })
            || matches!(&command.action, Action::Edit { file } if !file.exists());
        passwords.push(if is_new { new_password()? } else { vault_password("prompt")? });
    }
    let id = command.encrypt_vault_id.clone().or(Config::current().text(config::VAULT_ENCRYPT_IDENTITY));
    let sealing = || choose(&passwords, id.as_deref());
    let open = |bytes: &[u8]| Ok(decrypt(bytes, &passwords)?.0);
    match &command.action {
        Action::Encrypt(Files { files, output }) => convert(files, output.as_deref(), |bytes| match is_sealed(bytes) {
            true => bail!("it is encrypted already"),
            false => Ok(encrypt(bytes, sealing()?, None)?.into()),
        }),
        Action::Decrypt(Files { files, output }) => convert(files, output.as_deref(), open),
        Action::View { files } => convert(files, Some(Path::new(STANDARD_STREAM)), open),
        Action::Rekey { files, new_vault_id, new_vault_password_file } => {
            let in_file = new_vault_password_file.as_ref().map(|file| format!("{DEFAULT_ID}@{file}"));
            let new = new_vault_id.clone().or(in_file).as_deref().map_or_else(new_password, vault_password)?;
            convert(files, None, |bytes| Ok(encrypt(&open(bytes)?, &new, None)?.into()))
        }
        Action::Edit { file } => {
            let (old, password) = match file.exists() {
                true => decrypt(&read(file)?, &passwords).map_err(|error| error.within(file.display()))?,
                false => (Vec::new(), sealing()?.clone()),
            };
            let new = edit(&old, file).map_err(|error| format!("cannot edit {}: {error}", file.display()))?;
            if new == old && file.exists() { Ok(()) } else { write(file, encrypt(&new, &password, None)?.as_bytes()) }
        }
        Action::EncryptString { values, name } => {
            let values = if values.is_empty() {
                vec![read(Path::new(STANDARD_STREAM))?]
            } else {
                values.iter().map(|value| value.clone().into()).collect()
            };
            values.iter().enumerate().try_for_each(|(index, value)| {
                let lines: String =
                    encrypt(value, sealing()?, None)?.lines().map(|line| format!("          {line}\n")).collect();
                let key = name.get(index).map(|name| format!("{name}: ")).unwrap_or_default();
                write(Path::new(STANDARD_STREAM), format!("{key}!vault |\n{lines}").as_bytes())
            })
        }
    }
}

fn new_password() -> Result<Password> {
    let secret = typed("New vault password")?;
    if secret.expose().is_empty() || secret != typed("The same again")? {
        bail!("the passwords are empty or differ");
    }
    Ok(Password { id: DEFAULT_ID.into(), secret })
}

fn choose<'a>(passwords: &'a [Password], id: Option<&str>) -> Result<&'a Password> {
    match (id, passwords) {
        (Some(id), _) => passwords.iter().find(|password| password.id == id).ok_or_else(|| {
            Error::new(format!("no password has the id '{id}'")).hint(format!("pass --vault-id {id}@FILE"))
        }),
        (None, [first, others @ ..]) if others.iter().all(|other| other.secret == first.secret) => Ok(first),
        (None, _) => Err(Error::new("there are several passwords").hint("choose one with --encrypt-vault-id")),
    }
}

/// Nothing is written until every file has been converted.
fn convert(files: &[PathBuf], output: Option<&Path>, change: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
    if files.len() > 1 && output.is_some_and(|output| output != Path::new(STANDARD_STREAM)) {
        bail!("--output takes only one file");
    }
    let files = if files.is_empty() { &[PathBuf::from(STANDARD_STREAM)] } else { files };
    let converted = files
        .iter()
        .map(|file| change(&read(file)?).map_err(|error| error.within(file.display())))
        .collect::<Result<Vec<_>>>()?;
    files.iter().zip(converted).try_for_each(|(file, bytes)| write(output.unwrap_or(file), &bytes))
}

/// A vault is four times the size of what it holds, so no limit on sources applies.
fn read(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if file == Path::new(STANDARD_STREAM) {
        std::io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        std::fs::read(file)
    };
    read.map_err(|error| Error::unreadable(file, error))
}

/// Replaces the file in one step, through any link, and leaves it private. A device or a pipe is written to.
fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || {
        if file == Path::new(STANDARD_STREAM) {
            return std::io::stdout().write_all(bytes);
        }
        if file.metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(file, bytes);
        }
        let real = file.canonicalize().or_else(|_| std::path::absolute(file))?;
        let mut new = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real).canonicalize()?)?;
        new.write_all(bytes)?;
        new.as_file().sync_all()?;
        new.persist(&real).map(drop).map_err(|error| error.error)
    };
    replace().map_err(|error| format!("cannot write {}: {error}", file.display()).into())
}

/// The editor gets a private folder, in memory where the system has one, which also catches its backup files.
fn edit(text: &[u8], name: &Path) -> std::io::Result<Vec<u8>> {
    let mut private = tempfile::Builder::new();
    private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = private.tempdir_in("/dev/shm").or_else(|_| private.tempdir())?;
    let path = folder.path().join(name.file_name().unwrap_or("vault".as_ref()));
    std::fs::write(&path, text)?;
    let status =
        std::process::Command::new("/bin/sh").args(["-c", r#"${EDITOR:-vi} "$1""#, "-"]).arg(&path).status()?;
    if status.success() {
        std::fs::read(&path)
    } else {
        Err(std::io::Error::other(format!("the editor ended with {status}")))
    }
}
