//! Names, addresses and routes.

use ipnet::IpNet;

use super::{Group, Sections};
use crate::template::Value;
use crate::template::value::{Fields, field, pairs};
use crate::{fields, sh};

pub const NETWORK: &str = "network";

pub const GROUPS: &[Group] = &[
    Group {
        name: "fqdn",
        subset: "min",
        facts: "fqdn domain",
        script: |_| sh!("_part fqdn; hostname -f || uname -n"),
        parse: |sections| fields! {"fqdn" => sections.text("fqdn"), "domain" => sections.text("fqdn").split_once('.').map_or("", |(_, domain)| domain)},
    },
    Group { name: "dns", subset: "min", facts: "dns", script: |_| sh!("_files /etc/resolv.conf"), parse: dns },
    Group {
        name: NETWORK,
        subset: "network",
        facts: "default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses",
        // Asking for the route to a documentation address sends nothing.
        script: |_| {
            sh!(
                "_part links; ip -o link; _part addresses; ip -o address; _part ipv4; ip -4 route get 203.0.113.255; _part ipv6; ip -6 route get 2001:db8:ffff::1"
            )
        },
        parse: network,
    },
];

fn dns(sections: &Sections) -> Fields {
    let words = |keyword: &'static str| {
        let lines = sections.text("/etc/resolv.conf").lines().map(str::split_whitespace);
        lines.filter_map(move |mut words| (words.next() == Some(keyword)).then_some(words)).flatten()
    };
    let options = words("options")
        .map(|option| option.split_once(':').map_or((option, true.into()), |(name, value)| (name, Value::from(value))));
    let mut dns = fields! {
        "nameservers" => Value::from_iter(words("nameserver")), "search" => Value::from_iter(words("search")),
        "domain" => words("domain").last(), "options" => Value::from_pairs(options),
    };
    dns.retain(|_, value| value.is_true());
    fields! {"dns" => Value::from_pairs(dns)}
}

/// The name of an interface's fact.
pub fn interface_fact(interface: &str) -> String {
    interface.replace(['-', ':'], "_")
}

/// The word after `keyword` in one of ip's lines.
fn after<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    line.split_whitespace().skip_while(|word| *word != keyword).nth(1)
}

fn address(line: &str) -> Option<(IpNet, Value)> {
    let written = after(line, "inet").or_else(|| after(line, "inet6"))?;
    let network: IpNet = written.parse().ok().or_else(|| written.parse::<std::net::IpAddr>().ok().map(IpNet::from))?;
    let mut described = fields! {"address" => network.addr().to_string(), "prefix" => network.prefix_len().to_string()};
    described.extend(match network {
        IpNet::V4(_) => fields! {"broadcast" => after(line, "brd").unwrap_or(""), "netmask" => network.netmask().to_string(), "network" => network.network().to_string()},
        IpNet::V6(_) => fields! {"scope" => after(line, "scope")},
    });
    Some((network, Value::from_pairs(described)))
}

fn network(sections: &Sections) -> Fields {
    let device =
        |line: &'_ str| Some(line.split_whitespace().nth(1)?.trim_end_matches(':').split('@').next()?.to_owned());
    let addresses: Vec<_> =
        sections.text("addresses").lines().filter_map(|line| Some((device(line)?, address(line)?))).collect();
    let mut facts = Fields::new();
    for (name, line) in sections.text("links").lines().filter_map(|line| Some((device(line)?, line))) {
        let own = |is_v4: bool| {
            addresses
                .iter()
                .filter(|(owner, (network, _))| *owner == name && network.addr().is_ipv4() == is_v4)
                .map(|(_, (_, described))| described.clone())
                .collect::<Vec<_>>()
        };
        let (v4, v6) = (own(true), own(false));
        let mut interface = fields! {
            "macaddress" => after(line, "link/ether"), "ipv4" => v4.first().cloned(), "ipv4_secondaries" => Value::from_iter(v4.iter().skip(1)), "ipv6" => v6,
            "device" => &name, "mtu" => after(line, "mtu").and_then(|mtu| mtu.parse::<u32>().ok()),
            "type" => line.split_whitespace().find_map(|word| word.strip_prefix("link/")),
        };
        interface.retain(|_, value| value.is_true());
        interface
            .extend(fields! {"active" => after(line, "state") != Some("DOWN"), "promisc" => line.contains("PROMISC")});
        facts.insert(interface_fact(&name).into(), Value::from_pairs(interface));
    }
    for (family, is_v4) in [("ipv4", true), ("ipv6", false)] {
        let all = addresses
            .iter()
            .map(|(_, (network, _))| network.addr())
            .filter(|address| address.is_ipv4() == is_v4 && !address.is_loopback());
        let route = sections.text(family);
        let source =
            addresses.iter().find(|(_, (network, _))| after(route, "src") == Some(&network.addr().to_string()));
        let mut default = Fields::new();
        if let (Some((_, (_, described))), Some(name)) = (source, after(route, "dev")) {
            let interface = facts.get(interface_fact(name).as_str()).cloned().unwrap_or_default();
            default.extend(pairs(described).map(|(key, value)| (key.to_string().into(), value)));
            default.extend(
                ["macaddress", "mtu", "type"].into_iter().filter_map(|key| Some((key.into(), field(&interface, key)?))),
            );
            default.extend(after(route, "via").map(|gateway| ("gateway".into(), gateway.into())));
            default.extend(fields! {"interface" => name, "alias" => name});
        }
        facts.extend(fields! {format!("all_{family}_addresses") => Value::from_iter(all.map(|address| address.to_string())), format!("default_{family}") => Value::from_pairs(default)});
    }
    facts
}
