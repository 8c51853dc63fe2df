//! The one spelling of each kind of value. `None` means that only the host can tell; an error, that it is surely wrong.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use super::names::{self, look_up};
use crate::bail;
use crate::error::Result;
use crate::resource::firewall::Family;

/// Plain decimals only: `--dport 065` is octal for TCP and decimal for UDP.
pub fn number(text: &str) -> Option<u32> {
    text.parse::<u32>().ok().filter(|number| number.to_string() == text)
}

/// As C reads it, and iptables in an address: a leading zero is octal.
fn c_number(text: &str) -> Option<u32> {
    let (digits, radix) = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None => (text, if text.starts_with('0') { 8 } else { 10 }),
    };
    u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// The family of an address or network that is written in figures, and not as a name.
pub fn family_of(text: &str) -> Option<Family> {
    let address = text.split('/').next().unwrap_or(text);
    let is_figures = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()) || c_number(part).is_some();
    if address.contains(':') { Some(Family::V6) } else { address.split('.').all(is_figures).then_some(Family::V4) }
}

/// iptables fills a short IPv4 address up with zeros.
fn address(text: &str, family: Family) -> Option<IpAddr> {
    if family == Family::V6 {
        return text.parse().ok().map(IpAddr::V6);
    }
    let mut octets = [0; 4];
    for (index, part) in text.split('.').enumerate() {
        *octets.get_mut(index)? = c_number(part)?.try_into().ok()?;
    }
    Some(IpAddr::from(octets))
}

pub fn network(text: &str, family: Family) -> Result<Option<String>> {
    match family_of(text) {
        None => return Ok(None),
        Some(other) if other != family => bail!("'{text}' is an {other} address, in an {family} rule"),
        Some(_) => {}
    }
    let (host, mask) = text.split_once('/').unwrap_or((text, if family == Family::V4 { "32" } else { "128" }));
    let Some(host) = address(host, family) else { bail!("'{text}' is not an {family} address") };
    let prefix = match (host, mask.parse::<IpAddr>()) {
        (_, Ok(mask))
            if Family::of(mask) == family
                && let Ok(length) = ipnet::ip_mask_to_prefix(mask) =>
        {
            Some(length)
        }
        (IpAddr::V4(host), Ok(IpAddr::V4(mask))) => return Ok(Some(format!("{}/{mask}", host & mask))),
        (IpAddr::V6(host), Ok(IpAddr::V6(mask))) => return Ok(Some(format!("{}/{mask}", host & mask))),
        _ => c_number(mask).and_then(|length| length.try_into().ok()),
    };
    match prefix.and_then(|length| IpNet::new(host, length).ok()) {
        Some(network) => Ok(Some(network.trunc().to_string())),
        None => bail!("'{mask}' is not a prefix length or mask for the address {host}"),
    }
}

pub fn address_range(text: &str, family: Family) -> Option<String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (first.parse::<IpAddr>().ok()?, last.parse::<IpAddr>().ok()?);
    (first <= last && Family::of(first) == family && Family::of(last) == family).then(|| format!("{first}-{last}"))
}

/// A name only where every host knows it. A number that is not listed may be saved by a name that only the host has.
pub fn protocol(text: &str) -> Result<Option<String>> {
    let (name, tables) = (text.to_lowercase(), [names::OWN_PROTOCOLS, names::OTHER_PROTOCOLS]);
    let Some(number) = number(text).or(tables.iter().find_map(|table| look_up(table, &name))) else { return Ok(None) };
    if number > 255 {
        bail!("there is no protocol {text}");
    }
    let [own, other] = tables.map(|table| table.iter().find(|(_, known)| *known == number));
    Ok(own.map(|(name, _)| name.to_string()).or(other.map(|_| number.to_string())))
}

fn port(text: &str, protocol: &str) -> Result<Option<u16>> {
    let services = match protocol {
        "tcp" => names::TCP_SERVICES,
        "udp" => names::UDP_SERVICES,
        _ => &[],
    };
    match number(text).or(look_up(services, text)).map(u16::try_from) {
        Some(Ok(port)) => Ok(Some(port)),
        None if text.contains(char::is_alphabetic) || text.starts_with('0') => Ok(None),
        _ => bail!("'{text}' is not a port, which is a number up to 65535 or the name of a service"),
    }
}

/// iptables has no dashed range, but there is no doubt what one means.
pub fn port_range(text: &str, protocol: &str) -> Result<Option<(u16, u16)>> {
    let dashed = text.split_once('-').filter(|(first, last)| number(first).and(number(last)).is_some());
    let Some((first, last)) = text.split_once(':').or(dashed) else {
        return Ok(port(text, protocol)?.map(|port| (port, port)));
    };
    let end = |text: &str, open: u16| if text.is_empty() { Ok(Some(open)) } else { port(text, protocol) };
    match end(first, 0)?.zip(end(last, u16::MAX)?) {
        Some((first, last)) if first > last && protocol == "udp" => Ok(None),
        Some((first, last)) if first > last => bail!("the port range {text} is reversed"),
        range => Ok(range),
    }
}

pub fn range_text((first, last): (u16, u16)) -> String {
    if first == last { first.to_string() } else { format!("{first}:{last}") }
}

pub fn port_list(text: &str, protocol: &str) -> Result<Option<String>> {
    let (mut ranges, mut slots) = (Vec::new(), 0);
    for item in text.split(',') {
        let Some(range) = port_range(item, protocol)? else { return Ok(None) };
        slots += if range.0 == range.1 { 1 } else { 2 };
        ranges.push(range_text(range));
    }
    if slots > 15 {
        bail!("a list holds at most 15 ports, and a range counts as two");
    }
    Ok(Some(ranges.join(",")))
}

/// The members of a comma list, in the order of `known`.
pub fn set_of(text: &str, known: &[&str]) -> Option<String> {
    let given: Vec<_> = text.split(',').map(str::to_uppercase).collect();
    let members: Vec<_> = known.iter().copied().filter(|name| given.iter().any(|other| other == name)).collect();
    given.iter().all(|name| known.contains(&name.as_str())).then(|| members.join(","))
}

pub fn tcp_flags(text: &str) -> Option<String> {
    match text.to_uppercase().as_str() {
        "ALL" => Some(names::TCP_FLAGS.join(",")),
        "NONE" => Some("NONE".into()),
        _ => set_of(text, names::TCP_FLAGS),
    }
}

pub fn icmp_type(text: &str, known: &[(&str, &str)]) -> Option<String> {
    if let Some(numbers) = look_up(known, &text.to_lowercase()) {
        return Some(numbers.into());
    }
    let parts = text.splitn(2, '/').map(|part| Some(number(part).filter(|number| *number < 255)?.to_string()));
    Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
}

/// The kernel keeps a rate as a whole period in 1/10000 s. Only a rate that survives that rounding is taken here.
pub fn rate(text: &str) -> Option<String> {
    const UNITS: [(&str, &str, u32); 4] =
        [("second", "sec", 1), ("minute", "min", 60), ("hour", "hour", 3600), ("day", "day", 86400)];
    let (count, unit) = text.split_once('/').unwrap_or((text, "s"));
    let count = count.parse::<u32>().ok().filter(|count| *count > 0)?;
    let (.., seconds) = UNITS.iter().find(|(name, ..)| !unit.is_empty() && name.starts_with(unit))?;
    let period = Some(seconds * 10_000 / count).filter(|period| period * count == seconds * 10_000)?;
    let (_, name, seconds) = UNITS.iter().find(|(.., seconds)| (seconds * 10_000).is_multiple_of(period))?;
    // Where a shorter unit comes close, iptables-save rounds to it.
    let is_rounded = |(.., shorter): &(&str, &str, u32)| {
        shorter < seconds && shorter * 10_000 >= period && shorter * 10_000 / period >= shorter * 10_000 % period
    };
    (!UNITS.iter().any(is_rounded)).then(|| format!("{}/{name}", seconds * 10_000 / period))
}

/// `ADDRESS` or `ADDRESS:PORT`, if it is written as it would be saved.
pub fn nat_address(text: &str) -> Option<String> {
    let is_plain = text.parse::<Ipv4Addr>().is_ok()
        || text.parse::<std::net::SocketAddrV4>().is_ok_and(|socket| socket.port() > 0 && socket.to_string() == text);
    is_plain.then(|| text.into())
}

/// iptables cuts text silently.
pub fn cut(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].into()
}
