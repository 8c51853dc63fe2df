//! The settings for one host, as `ssh -G` works them out. No library agrees with it on `Include` and `Match`.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use bstr::ByteSlice;

use super::SshTarget;
use crate::bail;
use crate::error::Result;

const DEFAULT_CONNECT_TIMEOUT: u64 = 10;

pub struct Config {
    pub address: String,
    pub port: u16,
    pub user: String,
    pub identity_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,
    /// The user's own come first.
    pub known_hosts_files: Vec<PathBuf>,
    /// The name under which the host's key is listed.
    pub host_key_name: String,
    pub accepts_new_keys: bool,
    pub connect_timeout: Duration,
}

impl Config {
    pub async fn resolve(target: &SshTarget) -> Result<Config> {
        let mut ssh = tokio::process::Command::new("ssh");
        ssh.args(["-G", "-T"]).stdin(Stdio::null());
        ssh.args(target.port.iter().flat_map(|port| ["-p".into(), port.to_string()]));
        ssh.args(target.user.iter().flat_map(|user| ["-l", user]));
        ssh.args(target.key_file.iter().flat_map(|file| ["-i", file]));
        let output = ssh.args(&target.arguments).args(["--", &target.address]).output().await;
        let output =
            output.map_err(|error| format!("cannot run `ssh -G`, which reads the SSH configuration: {error}"))?;
        if !output.status.success() {
            bail!("`ssh -G` failed: {}", output.stderr.trim().as_bstr());
        }
        Config::parse(&output.stdout.to_str_lossy())
    }

    fn parse(dump: &str) -> Result<Config> {
        let settings: Vec<_> = dump.lines().filter_map(|line| line.split_once(' ')).collect();
        let all = |name: &'static str| settings.iter().filter(move |(key, _)| *key == name).map(|(_, value)| *value);
        let get = |name| all(name).next().filter(|value| *value != "none");
        if let Some(name) = ["proxyjump", "proxycommand"].into_iter().find(|name| get(name).is_some()) {
            bail!("the SSH setting `{name}` is not supported");
        }
        let (address, user) = (get("hostname").unwrap_or_default(), get("user").unwrap_or_default());
        let port = get("port").and_then(|port| port.parse().ok()).unwrap_or(22);
        let home = std::env::home_dir().unwrap_or_default().to_string_lossy().into_owned();
        let expand = |path: &str| {
            let path = path.strip_prefix("~/").map_or(path.into(), |rest| format!("%d/{rest}"));
            PathBuf::from(
                path.replace("%h", address).replace("%r", user).replace("%p", &port.to_string()).replace("%d", &home),
            )
        };
        let agent = match all("identityagent").next() {
            None | Some("SSH_AUTH_SOCK") => std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from),
            Some(_) => get("identityagent").map(expand),
        };
        let known_hosts = get("userknownhostsfile").into_iter().chain(get("globalknownhostsfile"));
        Ok(Config {
            address: address.into(),
            port,
            user: user.into(),
            identity_files: all("identityfile").map(expand).collect(),
            identities_only: get("identitiesonly") == Some("yes"),
            agent,
            known_hosts_files: known_hosts.flat_map(str::split_whitespace).map(expand).collect(),
            host_key_name: match get("hostkeyalias") {
                Some(alias) => alias.to_lowercase(),
                None if port == 22 => address.to_lowercase(),
                None => format!("[{}]:{port}", address.to_lowercase()),
            },
            accepts_new_keys: matches!(get("stricthostkeychecking"), Some("false" | "no" | "accept-new")),
            connect_timeout: Duration::from_secs(
                get("connecttimeout").and_then(|s| s.parse().ok()).unwrap_or(DEFAULT_CONNECT_TIMEOUT),
            ),
        })
    }
}
