//! The options that are understood without asking the host.

use super::names::{self, look_up};
use super::{Clause, values};
use crate::bail;
use crate::error::Result;
use crate::resource::firewall::Family;

pub struct Known {
    /// The saved name, then the others.
    pub names: &'static [&'static str],
    pub values: usize,
    pub negatable: bool,
}

/// Each entry is the names, the number of values, and whether `!` may come first.
macro_rules! known {
    ($([$($name:literal),+] $values:literal $negatable:literal),*) => {
        &[$(Known { names: &[$($name),+], values: $values, negatable: $negatable }),*]
    };
}

pub const BASE: &[Known] = known![
    ["-s", "--source", "--src"] 1 true, ["-d", "--destination", "--dst"] 1 true, ["-i", "--in-interface"] 1 true,
    ["-o", "--out-interface"] 1 true, ["-p", "--protocol", "--proto"] 1 true, ["-f", "--fragment"] 0 true
];

/// The options of a match or target, in the order that they are saved in.
pub fn options_of(extension: &str) -> Option<&'static [Known]> {
    Some(match extension {
        "tcp" => known![
            ["--sport", "--source-port"] 1 true, ["--dport", "--destination-port"] 1 true, ["--tcp-flags"] 2 true,
            ["--syn"] 0 true
        ],
        "udp" => known![["--sport", "--source-port"] 1 true, ["--dport", "--destination-port"] 1 true],
        "multiport" => known![
            ["--sports", "--source-ports"] 1 true, ["--dports", "--destination-ports"] 1 true, ["--ports"] 1 true
        ],
        "icmp" => known![["--icmp-type"] 1 true],
        "icmp6" => known![["--icmpv6-type"] 1 true],
        "state" => known![["--state"] 1 true],
        "conntrack" => known![["--ctstate"] 1 true],
        "comment" => known![["--comment"] 1 false],
        "limit" => known![["--limit"] 1 false, ["--limit-burst"] 1 false],
        "iprange" => known![["--src-range"] 1 true, ["--dst-range"] 1 true],
        "owner" => known![["--uid-owner"] 1 true, ["--gid-owner"] 1 true],
        "set" => known![["--match-set"] 2 true],
        "REJECT" => known![["--reject-with"] 1 false],
        "LOG" => known![["--log-prefix"] 1 false, ["--log-level"] 1 false],
        "DNAT" => known![["--to-destination"] 1 false],
        "SNAT" => known![["--to-source"] 1 false],
        "REDIRECT" => known![["--to-ports"] 1 false],
        "ACCEPT" | "DROP" | "RETURN" | "MASQUERADE" => &[],
        _ => return None,
    })
}

pub fn rejections(family: Family) -> &'static [&'static str] {
    if family == Family::V4 { names::REJECTIONS } else { names::REJECTIONS6 }
}

/// Respells a known option. Returns false if only the host can.
pub fn respell(clause: &mut Clause, protocol: &str, family: Family) -> Result<bool> {
    if clause.name == "--syn" {
        (clause.name, clause.values) = ("--tcp-flags".into(), vec!["FIN,SYN,RST,ACK".into(), "SYN".into()]);
    }
    let Some(value) = clause.values.last().map(String::as_str) else { return Ok(family == Family::V4) };
    let kept_if = |is_plain: bool| is_plain.then(|| value.to_owned());
    let number_in =
        |range: std::ops::RangeInclusive<u32>| values::number(value).filter(|number| range.contains(number));
    let spelled = match clause.name.as_str() {
        "-s" | "-d" => values::network(value, family)?,
        "-p" => values::protocol(value)?,
        "-i" | "-o" if value.is_empty() || value.len() > 15 => bail!("'{value}' is not the name of an interface"),
        "-i" | "-o" => kept_if(true),
        "--sport" | "--dport" => return respell_ports(clause, protocol),
        "--sports" | "--dports" | "--ports" => values::port_list(value, protocol)?,
        "--tcp-flags" => {
            let Some(mask) = values::tcp_flags(&clause.values[0]).filter(|mask| mask != "NONE") else {
                return Ok(false);
            };
            let flags = values::tcp_flags(value);
            clause.values[0] = mask;
            flags
        }
        "--icmp-type" => values::icmp_type(value, names::ICMP_TYPES).filter(|_| family == Family::V4),
        "--icmpv6-type" => values::icmp_type(value, names::ICMP6_TYPES).filter(|_| family == Family::V6),
        "--state" => values::set_of(value, &names::STATES[..5]),
        "--ctstate" => values::set_of(value, names::STATES),
        "--comment" => Some(values::cut(value, 255)),
        "--log-prefix" => Some(values::cut(value, 29)).filter(|prefix| !prefix.is_empty()),
        "--log-level" => number_in(0..=7).or(look_up(names::LOG_LEVELS, value)).map(|level| level.to_string()),
        "--limit" => values::rate(value),
        "--limit-burst" => number_in(1..=10_000).map(|burst| burst.to_string()),
        "--src-range" | "--dst-range" => values::address_range(value, family),
        "--uid-owner" | "--gid-owner" => number_in(0..=u32::MAX - 1).map(|id| id.to_string()),
        "--match-set" => kept_if(value.split(',').all(|side| side == "src" || side == "dst")),
        "--reject-with" if value == "tcp-reset" && protocol != "tcp" => bail!("tcp-reset needs the protocol tcp"),
        "--reject-with" => kept_if(rejections(family).contains(&value)),
        "--to-destination" | "--to-source" => values::nat_address(value).filter(|_| family == Family::V4),
        "--to-ports" => kept_if(number_in(1..=65_535).is_some_and(|port| port.to_string() == value)),
        _ => None,
    };
    Ok(spelled.zip(clause.values.last_mut()).map(|(spelled, value)| *value = spelled).is_some())
}

/// Some builds save a negated range that touches an end as the range that is left.
fn respell_ports(clause: &mut Clause, protocol: &str) -> Result<bool> {
    let (negated, range) = match (clause.negated, values::port_range(&clause.values[0], protocol)?) {
        (_, None) | (true, Some((0, u16::MAX))) => return Ok(false),
        (true, Some((0, last))) if last > 0 => (false, (last + 1, u16::MAX)),
        (true, Some((first, u16::MAX))) if first < u16::MAX => (false, (0, first - 1)),
        (negated, Some(range)) => (negated, range),
    };
    (clause.negated, clause.values[0]) = (negated, values::range_text(range));
    Ok(true)
}

/// Whether iptables-save leaves the option out.
pub fn is_default(clause: &Clause) -> bool {
    matches!(
        (clause.name.as_str(), clause.value()),
        ("-s" | "-d", "0.0.0.0/0" | "::/0")
            | ("-p", "all")
            | ("-i" | "-o", "+")
            | ("--sport" | "--dport", "0:65535")
            | ("--limit-burst", "5")
            | ("--log-level", "4")
    )
}
