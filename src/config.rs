//! `ansible.cfg` and the `ANSIBLE_*` environment variables.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::source::{Place, Source, expand_path};
use crate::warning;

/// A setting's section and name in the file, and its environment variable after `ANSIBLE_`.
#[derive(Clone, Copy)]
pub struct Key(&'static str, &'static str, &'static str);

macro_rules! keys {
    ($($constant:ident: $section:literal $name:literal $variable:literal,)*) => {
        $(pub const $constant: Key = Key($section, $name, $variable);)*
        const ALL: &[Key] = &[$($constant),*];
    };
}

keys! {
    ANY_ERRORS_FATAL: "defaults" "any_errors_fatal" "ANY_ERRORS_FATAL",
    ASK_PASS: "defaults" "ask_pass" "ASK_PASS",
    ASK_VAULT_PASS: "defaults" "ask_vault_pass" "ASK_VAULT_PASS",
    BECOME: "privilege_escalation" "become" "BECOME",
    BECOME_ASK_PASS: "privilege_escalation" "become_ask_pass" "BECOME_ASK_PASS",
    BECOME_EXE: "privilege_escalation" "become_exe" "BECOME_EXE",
    BECOME_FLAGS: "privilege_escalation" "become_flags" "BECOME_FLAGS",
    BECOME_METHOD: "privilege_escalation" "become_method" "BECOME_METHOD",
    BECOME_PASSWORD_FILE: "defaults" "become_password_file" "BECOME_PASSWORD_FILE",
    BECOME_USER: "privilege_escalation" "become_user" "BECOME_USER",
    COLLECTIONS_PATH: "defaults" "collections_path" "COLLECTIONS_PATH",
    CONNECTION_PASSWORD_FILE: "defaults" "connection_password_file" "CONNECTION_PASSWORD_FILE",
    DIFF_ALWAYS: "diff" "always" "DIFF_ALWAYS",
    DUPLICATE_KEY: "defaults" "duplicate_dict_key" "DUPLICATE_YAML_DICT_KEY",
    ERROR_ON_MISSING_HANDLER: "defaults" "error_on_missing_handler" "ERROR_ON_MISSING_HANDLER",
    EXECUTABLE: "defaults" "executable" "EXECUTABLE",
    FORCE_HANDLERS: "defaults" "force_handlers" "FORCE_HANDLERS",
    FORKS: "defaults" "forks" "FORKS",
    GATHERING: "defaults" "gathering" "GATHERING",
    HASH_BEHAVIOUR: "defaults" "hash_behaviour" "HASH_BEHAVIOUR",
    HOST_KEY_CHECKING: "defaults" "host_key_checking" "HOST_KEY_CHECKING",
    INJECT_FACTS: "defaults" "inject_facts_as_vars" "INJECT_FACT_VARS",
    INVENTORY: "defaults" "inventory" "INVENTORY",
    LOG_PATH: "defaults" "log_path" "LOG_PATH",
    MANAGED: "defaults" "ansible_managed" "MANAGED",
    NO_LOG: "defaults" "no_log" "NO_LOG",
    PRIVATE_KEY_FILE: "defaults" "private_key_file" "PRIVATE_KEY_FILE",
    PRIVATE_ROLE_VARS: "defaults" "private_role_vars" "PRIVATE_ROLE_VARS",
    REMOTE_PORT: "defaults" "remote_port" "REMOTE_PORT",
    REMOTE_USER: "defaults" "remote_user" "REMOTE_USER",
    ROLES_PATH: "defaults" "roles_path" "ROLES_PATH",
    SSH_ARGS: "ssh_connection" "ssh_args" "SSH_ARGS",
    SSH_COMMON_ARGS: "ssh_connection" "ssh_common_args" "SSH_COMMON_ARGS",
    SSH_EXECUTABLE: "ssh_connection" "ssh_executable" "SSH_EXECUTABLE",
    SSH_EXTRA_ARGS: "ssh_connection" "ssh_extra_args" "SSH_EXTRA_ARGS",
    SSH_HOST_KEY_CHECKING: "ssh_connection" "host_key_checking" "SSH_HOST_KEY_CHECKING",
    SSH_TIMEOUT: "ssh_connection" "timeout" "SSH_TIMEOUT",
    STRATEGY: "defaults" "strategy" "STRATEGY",
    TAGS_RUN: "tags" "run" "RUN_TAGS",
    TAGS_SKIP: "tags" "skip" "SKIP_TAGS",
    TASK_TIMEOUT: "defaults" "task_timeout" "TASK_TIMEOUT",
    TIMEOUT: "defaults" "timeout" "TIMEOUT",
    TRANSPORT: "defaults" "transport" "TRANSPORT",
    VAULT_ENCRYPT_IDENTITY: "defaults" "vault_encrypt_identity" "VAULT_ENCRYPT_IDENTITY",
    VAULT_IDENTITY_LIST: "defaults" "vault_identity_list" "VAULT_IDENTITY_LIST",
    VAULT_PASSWORD_FILE: "defaults" "vault_password_file" "VAULT_PASSWORD_FILE",
}

pub struct Setting {
    pub section: String,
    pub name: String,
    pub value: String,
    pub place: Place,
}

#[derive(Default)]
pub struct Config {
    pub path: Option<PathBuf>,
    settings: Vec<Setting>,
}

static CURRENT: OnceLock<Config> = OnceLock::new();

impl Config {
    /// Reads the first file there is, once for the whole run.
    pub fn load() -> Result<()> {
        // Anyone could have planted a file in a folder that all may write to.
        let is_trusted = std::fs::metadata(".").is_ok_and(|folder| folder.permissions().mode() & 0o002 == 0);
        let named = std::env::var("ANSIBLE_CONFIG")
            .ok()
            .map(|path| expand_path(&path))
            .map(|path| if path.is_dir() { path.join("ansible.cfg") } else { path });
        let usual = [is_trusted.then_some("ansible.cfg"), Some("~/.ansible.cfg"), Some("/etc/ansible/ansible.cfg")];
        if !is_trusted && named.is_none() && Path::new("ansible.cfg").is_file() {
            let complaint = Error::new("ansible.cfg is not read, since anyone may write to this folder");
            warning::raise(complaint.hint("run `chmod o-w .`, or set ANSIBLE_CONFIG=ansible.cfg"));
        }
        let mut candidates = named.into_iter().chain(usual.into_iter().flatten().map(expand_path));
        let Some(path) = candidates.find(|path| path.is_file()) else { return Ok(()) };
        let settings = read_ini(&Source::read(&path).map_err(|error| Error::unreadable(&path, error))?)?;
        CURRENT.get_or_init(|| Config { path: std::path::absolute(path).ok(), settings });
        Ok(())
    }

    pub fn current() -> &'static Config {
        CURRENT.get_or_init(Config::default)
    }

    fn in_file(&self, Key(section, name, _): Key) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.section == section && setting.name.eq_ignore_ascii_case(name))
    }

    fn in_environment(key: Key) -> Option<String> {
        std::env::var(format!("ANSIBLE_{}", key.2)).ok()
    }

    pub fn text(&self, key: Key) -> Option<String> {
        let in_file = || {
            let value = self.in_file(key)?.value.split(" ;").next()?.trim_end();
            Some(
                ['"', '\'']
                    .iter()
                    .find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote))
                    .unwrap_or(value)
                    .to_owned(),
            )
        };
        Config::in_environment(key).or_else(in_file)
    }

    /// An error about a setting, placed where it was made.
    pub fn complain(&self, key: Key, complaint: &str) -> Error {
        match self.in_file(key).filter(|_| Config::in_environment(key).is_none()) {
            Some(setting) => Error::new(format!("`{}` {complaint}", key.1)).at(&setting.place),
            None => Error::new(format!("ANSIBLE_{} {complaint}", key.2)),
        }
    }

    /// A complaint about each setting that is made, and that push does not follow.
    pub fn unfollowed(&self) -> impl Iterator<Item = Error> {
        let advice = [
            (LOG_PATH, "use --report, or --output json"),
            (EXECUTABLE, "give `executable` to each `shell` task that needs it"),
            (SSH_EXECUTABLE, "push uses the `ssh` that is first on the PATH"),
        ];
        let made = advice.into_iter().filter(|(key, _)| self.text(*key).is_some_and(|text| !text.is_empty()));
        made.map(|(key, advice)| self.complain(key, "has no effect in push").hint(advice))
    }

    pub fn flag(&self, key: Key) -> Result<Option<bool>> {
        let read = |text: String| match text.to_lowercase().as_str() {
            "y" | "yes" | "on" | "t" | "true" | "1" => Ok(true),
            "n" | "no" | "off" | "f" | "false" | "0" => Ok(false),
            _ => Err(self.complain(key, "must be true or false")),
        };
        self.text(key).map(read).transpose()
    }

    pub fn number(&self, key: Key) -> Result<Option<u32>> {
        self.text(key).map(|text| text.parse().map_err(|_| self.complain(key, "must be a whole number"))).transpose()
    }

    pub fn list(&self, key: Key, separator: char) -> Vec<String> {
        let text = self.text(key).unwrap_or_default();
        text.split(separator).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// A path in the file is relative to the file.
    pub fn paths(&self, key: Key, separator: char) -> Vec<PathBuf> {
        let base = self.path.as_deref().and_then(Path::parent).filter(|_| Config::in_environment(key).is_none());
        self.list(key, separator).iter().map(|path| base.unwrap_or(Path::new("")).join(expand_path(path))).collect()
    }

    /// By the name that the `config` lookup knows, such as `DEFAULT_ROLES_PATH`.
    pub fn by_constant(&self, name: &str) -> Result<Option<String>> {
        let key = ALL.iter().find(|key| key.2 == name.trim_start_matches("DEFAULT_"));
        key.map(|key| self.text(*key)).ok_or_else(|| Error::new(format!("push has no setting {name}")))
    }
}

/// INI as Python reads it: `=` or `:` ends a name, and an indented line continues a value.
pub fn read_ini(source: &Arc<Source>) -> Result<Vec<Setting>> {
    let (mut settings, mut section) = (Vec::<Setting>::new(), "");
    for (place, line) in source.lines().filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';'])) {
        if let Some(last) =
            settings.last_mut().filter(|last| last.section == section && place.column() > last.place.column())
        {
            last.value.extend(["\n", line]);
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|header| header.split_once(']')) {
            section = name;
        } else {
            let (name, value) = line
                .split_once(['=', ':'])
                .ok_or_else(|| Error::new("expected `name = value` or `[section]`").at(&place))?;
            settings.push(Setting {
                section: section.into(),
                name: name.trim().into(),
                value: value.trim().into(),
                place,
            });
        }
    }
    Ok(settings)
}
