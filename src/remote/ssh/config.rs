//! The settings for one host, from the output of `ssh -G`.

use std::path::PathBuf;
use std::time::Duration;

use russh::keys::Algorithm;
use russh::{Preferred, client, kex};

use super::SshTarget;
use super::known_hosts::Trust;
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

/// The options of `ssh` that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";

pub struct Config {
    pub address: String,
    pub port: u16,
    pub user: String,
    pub identity_files: Vec<PathBuf>,
    pub certificate_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,
    /// The user's own come first.
    pub known_hosts_files: Vec<PathBuf>,
    /// The name under which the host's key is listed, and the one that its certificate must have.
    pub host_key_name: String,
    pub principal: String,
    pub new_keys: NewKeys,
    pub connect_timeout: Duration,
    pub keepalive: Duration,
    pub proxy: Option<Proxy>,
    pub needs_system_ssh: bool,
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
        let home = std::env::home_dir().unwrap_or_default().to_string_lossy().into_owned();
        let (local_user, port_text) = (std::env::var("USER").unwrap_or_default(), port.to_string());
        let tokens = [
            ("%h", address),
            ("%n", &target.address),
            ("%r", user),
            ("%p", &port_text),
            ("%d", &home),
            ("%u", &local_user),
        ];
        let fill = |text: &str| {
            text.split("%%")
                .map(|part| tokens.iter().fold(part.to_owned(), |part, (token, value)| part.replace(token, value)))
                .collect::<Vec<_>>()
                .join("%")
        };
        let path =
            |text: &str| PathBuf::from(fill(&text.strip_prefix("~/").map_or(text.into(), |rest| format!("%d/{rest}"))));
        let agent = match all("identityagent").next().unwrap_or("SSH_AUTH_SOCK") {
            "none" => None,
            name if name == "SSH_AUTH_SOCK" || name.starts_with('$') => {
                std::env::var_os(name.trim_start_matches('$')).map(PathBuf::from)
            }
            socket => Some(path(socket)),
        };
        let proxy = match (get("proxyjump"), get("proxycommand")) {
            (Some(hops), _) => Some(Proxy::Jump(last_hop(hops, target))),
            (_, Some(pattern)) => {
                // The shell will see them. ssh makes the same demand.
                if [address, user]
                    .iter()
                    .any(|name| name.contains(|c: char| c.is_whitespace() || "'\"`$;&|<>(){}\\".contains(c)))
                {
                    crate::bail!("this host's name or user cannot be put into a ProxyCommand");
                }
                Some(
                    forwarding_ssh(pattern)
                        .map_or_else(|| Proxy::Command { line: fill(pattern), pattern: pattern.into() }, Proxy::Jump),
                )
            }
            _ => None,
        };
        let principal = get("hostkeyalias").unwrap_or(address).to_lowercase();
        let connect_timeout = seconds("connecttimeout").unwrap_or(Duration::from_secs(DEFAULT_CONNECT_TIMEOUT));
        Ok(Config {
            address: address.into(),
            port,
            user: user.into(),
            identity_files: all("identityfile").map(path).collect(),
            certificate_files: all("certificatefile").map(path).collect(),
            identities_only: get("identitiesonly").is_some(),
            agent,
            known_hosts_files: ["userknownhostsfile", "globalknownhostsfile"]
                .into_iter()
                .filter_map(get)
                .flat_map(str::split_whitespace)
                .map(path)
                .collect(),
            host_key_name: if port == 22 || get("hostkeyalias").is_some() {
                principal.clone()
            } else {
                format!("[{principal}]:{port}")
            },
            principal,
            new_keys: match get("stricthostkeychecking") {
                None => NewKeys::AcceptAny,
                Some("accept-new") => NewKeys::Accept,
                Some("ask") => NewKeys::Ask,
                Some(_) => NewKeys::Refuse,
            },
            connect_timeout,
            keepalive: seconds("serveraliveinterval").unwrap_or(connect_timeout),
            proxy,
            needs_system_ssh: FOR_SYSTEM_SSH.into_iter().any(|name| get(name).is_some()),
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
        settings.preferred.cipher = self.allowed("ciphers", &ours.cipher)?.into();
        settings.preferred.mac = self.allowed("macs", &ours.mac)?.into();
        settings.preferred.host_key_certificates =
            if trust.has_authorities() { keys.clone() } else { Vec::new() }.into();
        settings.preferred.key = keys.into();
        settings.keepalive_interval = Some(self.keepalive);
        settings.keepalive_max = self.setting("serveralivecountmax").and_then(|count| count.parse().ok()).unwrap_or(3);
        Some(settings)
    }
}

/// The hop next to the host, which is itself reached through those before it. Like ssh, hand on only `-F`.
fn last_hop(hops: &str, target: &SshTarget) -> SshTarget {
    let (earlier, last) = hops.rsplit_once(',').map_or((None, hops), |(earlier, last)| (Some(earlier), last));
    let last = last.trim_start_matches("ssh://");
    let (user, place) = last.rsplit_once('@').map_or((None, last), |(user, place)| (Some(user.to_owned()), place));
    let (address, port) = match place.rsplit_once(':').and_then(|(address, port)| Some((address, port.parse().ok()?))) {
        Some((address, port)) if !address.contains(':') || address.ends_with(']') => (address, Some(port)),
        _ => (place, None),
    };
    let file = target
        .arguments
        .iter()
        .position(|word| word.starts_with("-F"))
        .map(|at| target.arguments.iter().skip(at).take(if target.arguments[at] == "-F" { 2 } else { 1 }).cloned());
    let arguments = file
        .into_iter()
        .flatten()
        .chain(earlier.into_iter().flat_map(|earlier| ["-J".into(), earlier.into()]))
        .collect();
    SshTarget { address: address.trim_matches(['[', ']']).into(), port, user, arguments, ..SshTarget::default() }
}

/// `ssh -W %h:%p bastion` is a jump by another name, and so can share one connection.
fn forwarding_ssh(pattern: &str) -> Option<SshTarget> {
    let mut words =
        shlex::split(pattern).filter(|_| !pattern.contains(['$', '`', ';', '|', '&', '<', '>']))?.into_iter();
    words.next().filter(|program| program == "ssh" || program.ends_with("/ssh"))?;
    let (mut hop, mut forwards) = (SshTarget::default(), false);
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            Some("q") => {}
            Some("W") => forwards = matches!(words.next()?.as_str(), "%h:%p" | "[%h]:%p"),
            Some(flag) if flag.len() == 1 && WITH_VALUE.contains(flag) => hop.arguments.extend([word, words.next()?]),
            Some(flag) if flag.len() == 1 || flag.starts_with('o') => hop.arguments.push(word),
            None if hop.address.is_empty() => {
                (hop.user, hop.address) = word
                    .rsplit_once('@')
                    .map_or((None, word.clone()), |(user, address)| (Some(user.into()), address.into()))
            }
            _ => return None,
        }
    }
    let has_tokens = hop.arguments.iter().chain([&hop.address]).chain(&hop.user).any(|word| word.contains('%'));
    (forwards && !has_tokens && !hop.address.is_empty()).then_some(hop)
}
