//! The SSH connection that we came in by, and whether a filter table would let its like through.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use super::rule::{Clause, values};
use super::table::Chains;
use crate::host::{Fact, Probe};
use crate::sh;

/// None on a local connection.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OurConnection;

#[derive(Clone, Copy, PartialEq)]
pub struct Connection {
    pub client: SocketAddr,
    pub server: SocketAddr,
}

impl Fact for OurConnection {
    type State = Option<Connection>;
    const LASTING: bool = true;

    /// sudo clears the variable, so it is looked for in the shell's ancestors.
    fn probes(_: &[OurConnection]) -> Vec<Probe<OurConnection>> {
        let script = sh!(r#"_pid=$$; while [ "${_pid:-0}" -gt 1 ]; do
              tr '\0' '\n' <"/proc/$_pid/environ" | grep '^SSH_CONNECTION=' && break
              _pid=$(sed -n 's/^PPid:[^0-9]*//p' "/proc/$_pid/status")
            done"#);
        vec![Probe::single(&OurConnection, script, |_, output| {
            Ok(Connection::parse(&String::from_utf8_lossy(&output.stdout)))
        })]
    }
}

#[derive(Clone, Copy)]
struct Packet {
    from: SocketAddr,
    to: SocketAddr,
    is_first: bool,
}

impl Connection {
    fn parse(line: &str) -> Option<Connection> {
        let mut words = line.strip_prefix("SSH_CONNECTION=")?.split_whitespace();
        let mut socket = || {
            let address: IpAddr = words.next()?.split('%').next()?.parse().ok()?;
            Some(SocketAddr::new(address.to_canonical(), words.next()?.parse().ok()?))
        };
        Some(Connection { client: socket()?, server: socket()? })
    }

    /// Whether a filter table lets such a connection through. A rule that may or may not match is taken to match only
    /// if it does not drop, and `hopeful` is set.
    pub fn passes(self, chains: &Chains, hopeful: bool) -> bool {
        let first = Packet { from: self.client, to: self.server, is_first: true };
        let reply = Packet { from: self.server, to: self.client, is_first: false };
        [("INPUT", first), ("OUTPUT", reply), ("INPUT", Packet { is_first: false, ..first })].iter().all(
            |(name, packet)| {
                let accepts = chains.get(*name).is_none_or(|chain| chain.policy.as_deref() != Some("DROP"));
                packet.verdict(chains, name, hopeful, &mut BTreeSet::new()).unwrap_or(accepts)
            },
        )
    }
}

impl Packet {
    /// None if the packet comes back out of the chain, as it did if it has been in it before.
    fn verdict<'a>(
        &self,
        chains: &'a Chains,
        name: &'a str,
        hopeful: bool,
        seen: &mut BTreeSet<&'a str>,
    ) -> Option<bool> {
        let chain = chains.get(name).filter(|_| seen.len() < 1000 && seen.insert(name))?;
        for parts in chain.rules().map(|rule| rule.parts()) {
            let clauses = parts.base.iter().chain(parts.matches.iter().flat_map(|extension| &extension.clauses));
            let answers: Vec<_> = clauses.map(|clause| Some(self.fits(clause)? != clause.negated)).collect();
            let drops = ["DROP", "REJECT"].contains(&parts.target_name());
            if !answers.iter().all(|answer| answer.unwrap_or(hopeful && !drops)) {
                continue;
            }
            match parts.target_name() {
                "ACCEPT" | "DROP" | "REJECT" => return Some(!drops),
                "RETURN" => return None,
                other => match self.verdict(chains, other, hopeful, seen) {
                    None if !parts.goes_to => {}
                    verdict => return verdict,
                },
            }
        }
        None
    }

    fn fits(&self, clause: &Clause) -> Option<bool> {
        let value = clause.value();
        let has_port = |socket: SocketAddr| {
            let ranges = value.split(',').map(|item| values::port_range(item, "tcp").ok().flatten());
            Some(
                ranges
                    .collect::<Option<Vec<_>>>()?
                    .iter()
                    .any(|(first, last)| (*first..=*last).contains(&socket.port())),
            )
        };
        let listed = |list: &str, name: &str| list.split(',').any(|item| item == name);
        match clause.name.as_str() {
            "-s" => Some(value.parse::<IpNet>().ok()?.contains(&self.from.ip())),
            "-d" => Some(value.parse::<IpNet>().ok()?.contains(&self.to.ip())),
            "-i" | "-o" if value == "lo" => Some(self.from.ip().is_loopback()),
            "-p" => Some(value == "tcp"),
            "-f" => Some(false),
            "--sport" | "--sports" => has_port(self.from),
            "--dport" | "--dports" => has_port(self.to),
            "--ports" => Some(has_port(self.from)? || has_port(self.to)?),
            "--state" | "--ctstate" => Some(listed(value, if self.is_first { "NEW" } else { "ESTABLISHED" })),
            "--tcp-flags" => {
                let flag = if self.is_first { "SYN" } else { "ACK" };
                Some(clause.values.get(1)? == if listed(value, flag) { flag } else { "NONE" })
            }
            "--comment" | "--limit" | "--limit-burst" => Some(true),
            _ => None,
        }
    }
}
