//! The flags and settings that say how hosts are reached. Each is the default of a connection variable.

use std::path::PathBuf;

use super::passwords::{stored, typed};
use crate::config::{self, Config, Key};
use crate::error::Result;
use crate::fields;
use crate::secret::Secret;
use crate::template::value::Fields;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// Log in as this user
    #[arg(short, long)]
    user: Option<String>,
    /// Log in with this key
    #[arg(long, alias = "key-file", value_name = "FILE")]
    private_key: Option<String>,
    /// Ask for the login password
    #[arg(short = 'k', long)]
    ask_pass: bool,
    /// Read the login password from a file
    #[arg(long, alias = "conn-pass-file", value_name = "FILE", hide_short_help = true)]
    connection_password_file: Option<PathBuf>,
    /// ssh or local
    #[arg(short, long, value_name = "KIND")]
    connection: Option<String>,
    /// Seconds to wait for a connection
    #[arg(short = 'T', long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// More arguments for ssh
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    ssh_common_args: Option<String>,
    /// More arguments for ssh, after --ssh-common-args
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, hide_short_help = true)]
    ssh_extra_args: Option<String>,
    /// Become another user for all tasks
    #[arg(short, long)]
    r#become: bool,
    /// The user to become [default: root]
    #[arg(long, value_name = "USER")]
    become_user: Option<String>,
    /// How to become that user [default: sudo]
    #[arg(long, value_name = "METHOD")]
    become_method: Option<String>,
    /// Ask for the password to become that user
    #[arg(short = 'K', long)]
    ask_become_pass: bool,
    /// Read that password from a file
    #[arg(long, alias = "become-pass-file", value_name = "FILE", hide_short_help = true)]
    become_password_file: Option<PathBuf>,
}

fn password(
    question: &str,
    (asks, ask_key): (bool, Key),
    (file, file_key): (&Option<PathBuf>, Key),
) -> Result<Option<Secret>> {
    let config = Config::current();
    match file.clone().or_else(|| config.paths(file_key, '\0').pop()) {
        _ if asks || config.flag(ask_key)? == Some(true) => typed(question).map(Some),
        file => file.map(|file| stored(&file, "")).transpose(),
    }
}

impl ConnectionFlags {
    pub fn variables(&self) -> Result<Fields> {
        let config = Config::current();
        let text = |flag: &Option<String>, key| flag.clone().or_else(|| config.text(key));
        let login = password(
            "SSH password",
            (self.ask_pass, config::ASK_PASS),
            (&self.connection_password_file, config::CONNECTION_PASSWORD_FILE),
        )?;
        let escalation = password(
            "BECOME password",
            (self.ask_become_pass, config::BECOME_ASK_PASS),
            (&self.become_password_file, config::BECOME_PASSWORD_FILE),
        )?;
        let escalation = escalation.map(|typed| login.clone().filter(|_| typed.expose().is_empty()).unwrap_or(typed));
        let key_file =
            config.paths(config::PRIVATE_KEY_FILE, '\0').pop().map(|path| path.to_string_lossy().into_owned());
        let mut variables = fields! {
            "ansible_user" => text(&self.user, config::REMOTE_USER),
            "ansible_port" => config.number(config::REMOTE_PORT)?,
            "ansible_private_key_file" => self.private_key.clone().or(key_file),
            "ansible_password" => login.as_ref().map(Secret::expose),
            "ansible_connection" => text(&self.connection, config::TRANSPORT),
            "ansible_timeout" => self.timeout.or(config.number(config::SSH_TIMEOUT)?).or(config.number(config::TIMEOUT)?),
            "ansible_host_key_checking" => config.flag(config::SSH_HOST_KEY_CHECKING)?.or(config.flag(config::HOST_KEY_CHECKING)?),
            "ansible_ssh_args" => config.text(config::SSH_ARGS),
            "ansible_ssh_common_args" => text(&self.ssh_common_args, config::SSH_COMMON_ARGS),
            "ansible_ssh_extra_args" => text(&self.ssh_extra_args, config::SSH_EXTRA_ARGS),
            "ansible_become" => self.r#become.then_some(true).or(config.flag(config::BECOME)?),
            "ansible_become_user" => text(&self.become_user, config::BECOME_USER),
            "ansible_become_method" => text(&self.become_method, config::BECOME_METHOD),
            "ansible_become_exe" => config.text(config::BECOME_EXE),
            "ansible_become_flags" => config.text(config::BECOME_FLAGS),
            "ansible_become_password" => escalation.as_ref().map(Secret::expose),
        };
        variables.retain(|_, value| !value.is_none());
        Ok(variables)
    }
}
