//! Where passwords come from: files, programs and the terminal.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::source::{Source, expand_path};
use crate::vault::{DEFAULT_ID, Password};
use crate::{bail, prompt};

#[derive(clap::Args)]
#[command(next_help_heading = "Vault")]
pub struct VaultFlags {
    /// A password by its id: ID@FILE, ID@PROGRAM or ID@prompt
    #[arg(long, value_name = "ID@SOURCE", global = true)]
    vault_id: Vec<String>,
    /// A file that holds the password, or a program that prints it
    #[arg(long, alias = "vault-pass-file", value_name = "FILE", global = true)]
    vault_password_file: Vec<PathBuf>,
    /// Ask for the password
    #[arg(short = 'J', long, alias = "ask-vault-password", global = true)]
    ask_vault_pass: bool,
}

impl VaultFlags {
    pub fn passwords(&self) -> Result<Vec<Password>> {
        let config = Config::current();
        let files = self.vault_password_file.iter().cloned().chain(config.paths(config::VAULT_PASSWORD_FILE, '\0'));
        let mut sources = [self.vault_id.clone(), config.list(config::VAULT_IDENTITY_LIST, ',')].concat();
        sources.extend(files.map(|file| format!("{DEFAULT_ID}@{}", file.display())));
        sources.extend(
            (self.ask_vault_pass || config.flag(config::ASK_VAULT_PASS)? == Some(true)).then(|| "prompt".into()),
        );
        sources.iter().map(|source| vault_password(source)).collect()
    }
}

/// From `ID@SOURCE` or `SOURCE`.
pub fn vault_password(source: &str) -> Result<Password> {
    let (id, source) = source.split_once('@').unwrap_or((DEFAULT_ID, source));
    let secret = match source {
        "prompt" if id == DEFAULT_ID => typed("Vault password")?,
        "prompt" => typed(&format!("Vault password ({id})"))?,
        path => stored(&expand_path(path), id)?,
    };
    Ok(Password { id: id.into(), secret })
}

/// Where there is no terminal, it is the next line of standard input.
pub fn typed(question: &str) -> Result<Secret> {
    let answer = prompt::ask(question, true).or_else(|| std::io::stdin().lines().next()?.ok());
    answer.map(|answer| Secret::new(&answer)).ok_or_else(|| {
        Error::new(format!("{question}: no answer was given"))
            .hint("without a terminal, name a password file; see `push man`")
    })
}

/// A program whose name ends in `-client` is told which password is wanted.
pub fn stored(path: &Path, id: &str) -> Result<Secret> {
    let mut bytes =
        Source::bytes_of(path).map_err(|error| format!("cannot read the password file {}: {error}", path.display()))?;
    let is_executable = path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0);
    if is_executable && (bytes.starts_with(b"#!") || bytes.contains(&0)) {
        let is_client = path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("-client"));
        let mut program = Command::new(Path::new(".").join(path));
        let output = program
            .args(is_client.then_some(["--vault-id", id]).into_iter().flatten())
            .stdin(Stdio::inherit())
            .stderr(Stdio::inherit())
            .output();
        let output = output.map_err(|error| format!("cannot run {}: {error}", path.display()))?;
        if !output.status.success() {
            bail!("{} failed with {}", path.display(), output.status);
        }
        bytes = output.stdout;
    }
    match bytes.trim_ascii().to_str().map(|text| text.trim_start_matches('\u{feff}')) {
        Ok("") | Err(_) => bail!("{} gives no password as text", path.display()),
        Ok(password) => Ok(Secret::new(password)),
    }
}
