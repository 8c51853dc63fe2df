//! A ufw rule: as a task gives it, as the command takes it, and as ufw records it.

use std::fmt;

use ipnet::IpNet;
use itertools::Itertools;

use crate::error::Result;
use crate::host::{Host, Planned};
use crate::remote::Script;
use crate::resource::system::query::Query;
use crate::resource::system::values::{Line, Name};
use crate::{bail, sh};

const ANYWHERE: [&str; 2] = ["0.0.0.0/0", "::/0"];

choices! {
    pub enum Action { Allow = "allow", Deny = "deny", Limit = "limit", Reject = "reject" }
}

choices! {
    pub enum Direction { In = "in", Incoming = "incoming", Out = "out", Outgoing = "outgoing", Routed = "routed" }
}

choices! {
    pub enum Protocol {
        Any = "any", Tcp = "tcp", Udp = "udp", Ipv6 = "ipv6", Esp = "esp", Ah = "ah", Gre = "gre", Igmp = "igmp", Vrrp = "vrrp",
    }
}

parameters! {
    /// What a rule matches.
    pub struct Match {
        /// Which way the traffic goes, for a rule or for `default`.
        direction: Option<Direction>,
        /// The rule is for forwarded traffic.
        route: bool = false,
        /// The interface, in `direction`.
        interface | r#if: Option<Name>,
        /// The interface that traffic comes in on.
        interface_in | if_in: Option<Name>,
        /// The interface that traffic goes out on.
        interface_out | if_out: Option<Name>,
        /// The source address or network.
        from_ip | from | src: Name = "any",
        /// The source port, range or list.
        from_port: Option<Line>,
        /// The destination address or network.
        to_ip | dest | to: Name = "any",
        /// The destination port, range or list.
        to_port | port: Option<Line>,
        /// The protocol.
        proto | protocol: Protocol = "any",
        /// An application's profile, in place of a port.
        name | app: Option<Line>,
        /// Log new connections that match.
        log: bool = false,
        /// A remark on the rule.
        comment: Option<Line>,
    }
}

/// One rule of one family, from a `### tuple ###` line. An application's ports count as its name, in any case.
#[derive(Clone, Debug, PartialEq)]
pub struct Tuple {
    /// With `_log`, if it logs.
    pub action: String,
    pub traffic: String,
    pub is_ipv6: bool,
    /// In hexadecimal.
    pub comment: String,
}

impl fmt::Display for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.action, self.traffic)
    }
}

impl Tuple {
    pub fn parse(line: &str) -> Option<Tuple> {
        let (line, comment) = line.split_once(" comment=").unwrap_or((line, ""));
        let words: Vec<_> = line.split_whitespace().collect();
        let (action, [protocol, port, to, from_port, from], way) = match words[..] {
            [action, protocol, port, to, from_port, from, way] => (action, [protocol, port, to, from_port, from], way),
            [action, _, _, to, from_port, from, app, "-", way] => (action, ["app", app, to, from_port, from], way),
            [action, _, port, to, _, from, _, app, way] => (action, ["app", port, to, app, from], way),
            _ => return None,
        };
        let (route, action) = action.strip_prefix("route:").map_or(("", action), |action| ("route ", action));
        let (port, from_port) = (port.to_lowercase(), from_port.to_lowercase());
        let traffic = format!("{route}{way} {protocol} from {from} port {from_port} to {to} port {port}");
        Some(Tuple { action: action.into(), traffic, is_ipv6: to.contains(':'), comment: comment.trim().into() })
    }
}

/// None stands for anywhere.
fn network(name: &str, text: &str) -> Result<Option<String>> {
    let parsed = text.parse::<IpNet>().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
    match parsed {
        _ if text == "any" => Ok(None),
        Ok(net) if net.prefix_len() == net.max_prefix_len() => Ok(Some(net.addr().to_string())),
        Ok(net @ IpNet::V4(_)) => Ok(Some(net.trunc().to_string())),
        Ok(net) => Ok(Some(net.to_string())),
        Err(_) => bail!("`{name}`: `{text}` is not an address or a network"),
    }
}

fn given(text: &Option<Line>) -> Option<&str> {
    text.as_ref().map(|text| text.0.trim()).filter(|text| !text.is_empty())
}

impl Match {
    pub fn check(&self) -> Result<()> {
        network("from_ip", &self.from_ip.0).and(network("to_ip", &self.to_ip.0))?;
        match (&self.interface, &self.interface_in, &self.interface_out) {
            _ if self.direction == Some(Direction::Routed) => bail!("`direction: routed` is only for `default`"),
            _ if given(&self.comment).is_some_and(|text| text.contains('\'')) => {
                bail!("`comment`: ufw does not take an apostrophe")
            }
            (Some(_), ..) if self.direction.is_none() => bail!("`interface` needs `direction`"),
            (_, Some(_), Some(_)) if !self.route => bail!("only a `route` has both `interface_in` and `interface_out`"),
            _ if self.name.is_some() && self.proto != Protocol::Any => {
                bail!("`name` cannot be given along with `proto`")
            }
            _ => Ok(()),
        }
    }

    /// `in` or `out`, each with its interface.
    fn ways(&self) -> Vec<(&'static str, Option<&Name>)> {
        let sides = [("in", &self.interface_in), ("out", &self.interface_out)];
        let named: Vec<_> = sides.iter().filter_map(|(way, name)| Some((*way, Some(name.as_ref()?)))).collect();
        let way = if matches!(self.direction, Some(Direction::Out | Direction::Outgoing)) { "out" } else { "in" };
        if named.is_empty() { vec![(way, self.interface.as_ref())] } else { named }
    }

    /// What follows the action in the command.
    pub fn words(&self) -> Script {
        let way = |(way, name): (&str, Option<&Name>)| name.map_or(sh!("{}", way), |name| sh!("{} on {}", way, name));
        let option = |name: &str, value: Option<&str>| value.map(|value| sh!("{} {}", name, value));
        let protocol = Some(self.proto.to_string()).filter(|_| self.proto != Protocol::Any);
        let rest = [
            self.log.then(|| sh!("log")),
            option("from", Some(&self.from_ip.0)),
            option("port", given(&self.from_port)),
            option("to", Some(&self.to_ip.0)),
            option("port", given(&self.to_port)),
            option("proto", protocol.as_deref()),
            option("app", given(&self.name)),
            option("comment", given(&self.comment)),
        ];
        // A route has a direction only along with an interface.
        let ways = self.ways().into_iter().filter(|(_, name)| !self.route || name.is_some());
        Script::words(ways.map(way).chain(rest.into_iter().flatten()))
    }

    /// A port as ufw records it. A service's name settles the protocol too, if it has only one.
    fn port(host: &mut Host<'_>, text: Option<&str>, protocol: &mut String) -> Planned<String> {
        let Some(text) = text else { return Ok("any".into()) };
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            let start = |range: &&str| range.split(':').next().and_then(|port| port.parse::<u32>().ok());
            return Ok(text.split(',').sorted_by_key(start).join(","));
        }
        let listed = Query::<true>(sh!("getent -- services {}/tcp {}/udp || :", text, text)).text(host)?;
        let known: Vec<_> = listed.lines().filter_map(|line| line.split_whitespace().nth(1)?.split_once('/')).collect();
        match known[..] {
            [] => bail!("the host knows no port named {text}"),
            [(_, only)] if protocol == "any" => *protocol = only.into(),
            _ => {}
        }
        Ok(known[0].0.into())
    }

    /// The rule for each family that it concerns.
    pub fn tuples(&self, host: &mut Host<'_>, action: Action, has_ipv6: bool) -> Planned<Vec<Tuple>> {
        let mut protocol = self.proto.to_string();
        let from_port = Match::port(host, given(&self.from_port), &mut protocol)?;
        let port = Match::port(host, given(&self.to_port), &mut protocol)?;
        let (from, to) = (network("from_ip", &self.from_ip.0)?, network("to_ip", &self.to_ip.0)?);
        let way = self
            .ways()
            .iter()
            .map(|(way, name)| name.map_or(way.to_string(), |name| format!("{way}_{name}")))
            .join("!");
        let action =
            format!("{}{action}{}", if self.route { "route:" } else { "" }, if self.log { "_log" } else { "" });
        let app = given(&self.name).map(|name| format!("{} -", name.replace(' ', "%20"))).unwrap_or_default();
        let comment = data_encoding::HEXLOWER.encode(given(&self.comment).unwrap_or_default().as_bytes());
        let is_wanted = |is_ipv6: bool| match from.as_ref().or(to.as_ref()) {
            Some(address) => address.contains(':') == is_ipv6,
            None => !is_ipv6 || (has_ipv6 && !matches!(self.proto, Protocol::Ipv6 | Protocol::Igmp)),
        };
        let tuple = |is_ipv6: bool| {
            let [from, to] = [&from, &to].map(|address| address.as_deref().unwrap_or(ANYWHERE[usize::from(is_ipv6)]));
            Tuple::parse(&format!("{action} {protocol} {port} {to} {from_port} {from} {app} {way} comment={comment}"))
        };
        let tuples: Option<_> = [false, true].into_iter().filter(|is_ipv6| is_wanted(*is_ipv6)).map(tuple).collect();
        Ok(tuples.ok_or("a port cannot contain a blank")?)
    }
}
