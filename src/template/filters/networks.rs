//! The common uses of `ipaddr` and its kin.

use std::net::IpAddr;

use ipnet::IpNet;
use minijinja::Value;

use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional};
use crate::template::value::{is_list, one_or_many};

pub const FILTERS: Table<Filter> = &[
    ("ipaddr", |value, arguments| ipaddr(value, &arguments, |_| true)),
    ("ipv4", |value, arguments| ipaddr(value, &arguments, IpAddr::is_ipv4)),
    ("ipv6", |value, arguments| ipaddr(value, &arguments, IpAddr::is_ipv6)),
    ("ipwrap", |value, _| Ok(if is_list(value) { one_or_many(value).iter().map(wrap).collect() } else { wrap(value) })),
];

fn parse(text: &str) -> Option<IpNet> {
    let Some((address, mask)) = text.split_once('/') else { return text.parse::<IpAddr>().ok().map(IpNet::from) };
    text.parse().ok().or_else(|| IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok())
}

fn wrap(value: &Value) -> Value {
    match parse(&value.to_string()) {
        Some(IpNet::V6(network)) if network.prefix_len() == 128 => format!("[{}]", network.addr()).into(),
        Some(IpNet::V6(network)) => format!("[{}]/{}", network.addr(), network.prefix_len()).into(),
        _ => value.clone(),
    }
}

/// What is no address gives false, and is dropped from a list.
fn ipaddr(value: &Value, arguments: &Arguments, has_family: fn(&IpAddr) -> bool) -> Result<Value> {
    let query = arguments.bind(["query"])?[0].text_or("");
    let ask = |value: &Value| match parse(&value.to_string()).filter(|network| has_family(&network.addr())) {
        Some(network) => answer(value, network, &query),
        None => Ok(false.into()),
    };
    if !is_list(value) {
        return ask(value);
    }
    Ok(one_or_many(value).iter().map(ask).collect::<Result<Vec<_>>>()?.into_iter().filter(Value::is_true).collect())
}

fn answer(written: &Value, network: IpNet, query: &str) -> Result<Value> {
    let (address, is_single) = (network.addr(), network.prefix_len() == network.max_prefix_len());
    let is_host = is_single || address != network.network() || network.prefix_len() + 1 == network.max_prefix_len();
    let is_private = match address {
        IpAddr::V4(address) => address.is_private() || address.is_link_local(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
    };
    let itself_if = |holds: bool| Value::from(holds.then(|| written.clone()));
    Ok(match query {
        "" => written.clone(),
        "bool" => true.into(),
        "address" => is_host.then(|| address.to_string()).into(),
        "host" | "host/prefix" | "address/prefix" => is_host.then(|| network.to_string()).into(),
        "net" => (!is_host).then(|| network.to_string()).into(),
        "cidr" => network.to_string().into(),
        "subnet" | "network/prefix" => network.trunc().to_string().into(),
        "network" => network.network().to_string().into(),
        "netmask" => network.netmask().to_string().into(),
        "hostmask" | "wildcard" => network.hostmask().to_string().into(),
        "broadcast" => (!is_single).then(|| network.broadcast().to_string()).into(),
        "prefix" => network.prefix_len().into(),
        "size" => 1u128.checked_shl((network.max_prefix_len() - network.prefix_len()).into()).into(),
        "version" => if address.is_ipv4() { 4 } else { 6 }.into(),
        "first_usable" => network.hosts().next().map(|host| host.to_string()).into(),
        "last_usable" => network.hosts().next_back().map(|host| host.to_string()).into(),
        "private" => itself_if(is_private),
        "public" => {
            itself_if(!(is_private || address.is_loopback() || address.is_multicast() || address.is_unspecified()))
        }
        "loopback" => itself_if(address.is_loopback()),
        "multicast" => itself_if(address.is_multicast()),
        _ if let Ok(index) = query.parse::<i64>() => {
            nth(network, index).map_or(false.into(), |host| format!("{host}/{}", network.prefix_len()).into())
        }
        _ if let Some(outer) = parse(query) => {
            if outer.contains(&network) {
                written.clone()
            } else {
                false.into()
            }
        }
        _ => bail!("the query '{query}' is not supported"),
    })
}

/// A negative index counts from the end.
fn nth(network: IpNet, index: i64) -> Option<IpAddr> {
    let (base, offset) = if index < 0 { (network.broadcast(), index + 1) } else { (network.network(), index) };
    let address = match base {
        IpAddr::V4(base) => IpAddr::V4(base.to_bits().checked_add_signed(offset.try_into().ok()?)?.into()),
        IpAddr::V6(base) => IpAddr::V6(base.to_bits().checked_add_signed(offset.into())?.into()),
    };
    network.contains(&address).then_some(address)
}
