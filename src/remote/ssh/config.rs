//! The settings for one host, from the output of `ssh -G`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use russh::keys::Algorithm;
use russh::{Preferred, client, kex};

use super::SshTarget;
use super::jump::{forwarding_ssh, last_hop};
use super::known_hosts::Trust;
use super::tokens::Tokens;
use crate::error::Result;

const DEFAULT_CONNECT_TIMEOUT: u64 = 10;

/// Settings that russh cannot honour, where they are anything but off.
const FOR_SYSTEM_SSH: [&str; 9] = [
    "pkcs11provider",
    "knownhostscommand",
    "revokedhostkeys",
    "verifyhostkeydns",
    "bindaddress",
    "bindinterface",
    "proxyusefdpass",
    "forwardagent",
    "hostbasedauthentication",
];

pub struct Config {
    pub address: String,
    pub port: u16,
    pub user: String,
    pub identity_files: Vec<PathBuf>,
    pub certificate_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,
    pub known_hosts_files: Vec<PathBuf>,
    /// The one of those in which new keys are recorded.
    pub own_known_hosts: Option<PathBuf>,
    /// The name under which the host's key is listed, and the one that its certificate must have.
    pub host_key_name: String,
    pub principal: String,
    pub new_keys: NewKeys,
    pub connect_timeout: Duration,
    pub keepalive: Duration,
    pub proxy: Option<Proxy>,
    /// A setting that only the system's `ssh` can follow.
    pub for_system_ssh: Option<&'static str>,
    settings: Vec<(String, String)>,
}

/// `StrictHostKeyChecking`.
#[derive(Clone, Copy, PartialEq)]
pub enum NewKeys {
    Refuse,
    Ask,
    Accept,
    /// Changed ones too.
    AcceptAny,
}

pub enum Proxy {
    Jump(SshTarget),
    /// `pattern` is the line before its tokens are filled in, which the hosts behind one proxy share.
    Command {
        line: String,
        pattern: String,
    },
}

impl Config {
    /// With `is_shared` the dump was made for another address, and differs from this host's in that alone.
    pub fn parse(dump: &str, target: &SshTarget, is_shared: bool) -> Result<Config> {
        let settings: Vec<_> = dump.lines().filter_map(|line| line.split_once(' ')).collect();
        let all = |name: &'static str| settings.iter().filter(move |(key, _)| *key == name).map(|(_, value)| *value);
        let get = |name| all(name).next().filter(|value| !matches!(*value, "none" | "no" | "false" | "0"));
        let seconds = |name| get(name).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        let address = get("hostname").filter(|_| !is_shared).unwrap_or(&target.address);
        let (user, port) =
            (get("user").unwrap_or_default(), get("port").and_then(|port| port.parse().ok()).unwrap_or(22));
        let tokens = Tokens { address, given: &target.address, alias: get("hostkeyalias"), user, port };
        let agent = match all("identityagent").next().unwrap_or("SSH_AUTH_SOCK") {
            "none" => None,
            name if name == "SSH_AUTH_SOCK" || name.starts_with('$') => {
                std::env::var_os(name.trim_start_matches('$')).map(PathBuf::from)
            }
            socket => Some(tokens.path(socket)),
        };
        let proxy = match (get("proxyjump"), get("proxycommand")) {
            (Some(hops), _) => Some(Proxy::Jump(last_hop(hops, target))),
            (_, Some(pattern)) => {
                // The shell will see them. ssh makes the same demand.
                if [address, user, &target.address]
                    .iter()
                    .any(|name| name.contains(|c: char| c.is_whitespace() || "'\"`$;&|<>(){}\\".contains(c)))
                {
                    crate::bail!("this host's name or user cannot be put into a ProxyCommand");
                }
                Some(forwarding_ssh(pattern).map_or_else(
                    || Proxy::Command { line: tokens.fill(pattern), pattern: pattern.into() },
                    Proxy::Jump,
                ))
            }
            _ => None,
        };
        let principal = get("hostkeyalias").unwrap_or(address).to_lowercase();
        let is_unchecked = get("nohostauthenticationforlocalhost").is_some()
            && (proxy.is_none() && get("hostkeyalias").is_none())
            && (address == "localhost" || address.parse().is_ok_and(|address: IpAddr| address.is_loopback()));
        let [own_files, global_files] = ["userknownhostsfile", "globalknownhostsfile"].map(|name| {
            let listed = split_paths(get(name).filter(|_| !is_unchecked).unwrap_or_default());
            listed.iter().map(|text| tokens.path(text)).collect::<Vec<_>>()
        });
        let connect_timeout = seconds("connecttimeout").unwrap_or(Duration::from_secs(DEFAULT_CONNECT_TIMEOUT));
        Ok(Config {
            address: address.into(),
            port,
            user: user.into(),
            identity_files: all("identityfile").map(|text| tokens.path(text)).collect(),
            certificate_files: all("certificatefile").map(|text| tokens.path(text)).collect(),
            identities_only: get("identitiesonly").is_some(),
            agent,
            own_known_hosts: own_files.first().cloned(),
            known_hosts_files: [own_files, global_files].concat(),
            host_key_name: if port == 22 || get("hostkeyalias").is_some() {
                principal.clone()
            } else {
                format!("[{principal}]:{port}")
            },
            principal,
            new_keys: match get("stricthostkeychecking").filter(|_| !is_unchecked) {
                None => NewKeys::AcceptAny,
                Some("accept-new") => NewKeys::Accept,
                Some("ask") => NewKeys::Ask,
                Some(_) => NewKeys::Refuse,
            },
            connect_timeout,
            keepalive: seconds("serveraliveinterval").unwrap_or(connect_timeout),
            proxy,
            for_system_ssh: FOR_SYSTEM_SSH.into_iter().find(|name| get(name).is_some()),
            settings: settings.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect(),
        })
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn is_on(&self, name: &str) -> bool {
        !matches!(self.setting(name), None | Some("no" | "false"))
    }

    /// Whether a setting that is a list has this in it. One that is not given has everything.
    pub fn allows(&self, list: &str, name: &str) -> bool {
        self.setting(list).is_none_or(|listed| listed.split(',').any(|item| item == name))
    }

    pub fn allows_address(&self, address: IpAddr) -> bool {
        self.setting("addressfamily") != Some(if address.is_ipv4() { "inet6" } else { "inet" })
    }

    fn allowed<N: AsRef<str> + Clone>(&self, list: &str, ours: &[N]) -> Option<Vec<N>> {
        Some(ours.iter().filter(|name| self.allows(list, name.as_ref())).cloned().collect::<Vec<_>>())
            .filter(|names| !names.is_empty())
    }

    /// None if the configuration allows only algorithms that russh lacks.
    pub fn client_settings(&self, trust: &Trust) -> Option<client::Config> {
        let (mut settings, ours) = (client::Config::default(), Preferred::DEFAULT);
        let (signals, exchanges): (Vec<_>, Vec<_>) = ours
            .kex
            .iter()
            .partition(|name| name.as_ref().starts_with("ext-info") || name.as_ref().starts_with("kex-strict"));
        let exchanges =
            [exchanges, vec![kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]].concat();
        let mut keys: Vec<Algorithm> = self.allowed("hostkeyalgorithms", &ours.key)?;
        // A host that is known by one kind of key must not present another.
        keys.sort_by_key(|algorithm| !trust.knows_kind(algorithm));
        settings.preferred.kex = [self.allowed("kexalgorithms", &exchanges)?, signals].concat().into();
        let mut ciphers = self.allowed("ciphers", &ours.cipher)?;
        // Processors do AES themselves, at a third of the cost of ChaCha20.
        ciphers.sort_by_key(|name| *name != russh::cipher::AES_256_GCM);
        settings.preferred.cipher = ciphers.into();
        settings.preferred.mac = self.allowed("macs", &ours.mac)?.into();
        settings.preferred.host_key_certificates =
            if trust.has_authorities() { keys.clone() } else { Vec::new() }.into();
        settings.preferred.key = keys.into();
        settings.keepalive_interval = Some(self.keepalive);
        settings.keepalive_max = self.setting("serveralivecountmax").and_then(|count| count.parse().ok()).unwrap_or(3);
        Some(settings)
    }
}

/// ssh prints a list of paths without quotes, so a word that cannot start a full path belongs to the one before it.
fn split_paths(listed: &str) -> Vec<String> {
    let join = |path: String, word: String| match path.starts_with('/') && !word.starts_with(['/', '~']) {
        true => Ok(format!("{path} {word}")),
        false => Err((path, word)),
    };
    listed.split_whitespace().map(str::to_owned).coalesce(join).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(dump: &str) -> Config {
        Config::parse(dump, &SshTarget { address: "web".into(), ..SshTarget::default() }, false).unwrap()
    }

    #[test]
    fn new_keys_never_go_to_the_systems_file() {
        let config = parse("userknownhostsfile none\nglobalknownhostsfile /etc/a /etc/my b");
        assert_eq!(config.own_known_hosts, None);
        assert_eq!(config.known_hosts_files, ["/etc/a", "/etc/my b"].map(PathBuf::from));
    }

    #[test]
    fn only_the_loopback_can_go_unchecked() {
        let checking = "nohostauthenticationforlocalhost yes\nstricthostkeychecking true\nuserknownhostsfile /a";
        let is_checked = |more: &str| parse(&format!("{more}\n{checking}")).new_keys == NewKeys::Refuse;
        assert!(!is_checked("hostname 127.0.0.1") && !is_checked("hostname localhost"));
        assert!(is_checked("hostname web") && is_checked("hostname localhost\nproxyjump bastion"));
    }

    #[test]
    fn a_keys_path_has_its_tokens_and_variables_filled_in() {
        let config = parse("hostname a.b\nuser ops\nidentityfile /${CARGO_PKG_NAME}/%k-%r@%h:%p-%%h-%i");
        let wanted = format!("/push-ssh/web-ops@a.b:22-%h-{}", nix::unistd::getuid());
        assert_eq!(config.identity_files, [PathBuf::from(wanted)]);
    }
}
