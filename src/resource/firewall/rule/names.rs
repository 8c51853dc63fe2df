//! Names that mean the same on every host. Any other is left to the host.

/// Those that iptables knows without /etc/protocols.
#[rustfmt::skip]
pub const OWN_PROTOCOLS: &[(&str, u32)] = &[
    ("all", 0), ("icmp", 1), ("tcp", 6), ("udp", 17), ("esp", 50), ("ah", 51), ("ipv6-icmp", 58), ("sctp", 132),
    ("udplite", 136), ("icmpv6", 58),
];

/// Each with every name that it is saved by.
#[rustfmt::skip]
pub const OTHER_PROTOCOLS: &[(&str, u32)] = &[
    ("ip", 0), ("igmp", 2), ("ipencap", 4), ("ipv4", 4), ("dccp", 33), ("ipv6", 41), ("gre", 47), ("ospf", 89),
    ("pim", 103), ("vrrp", 112), ("l2tp", 115),
];

#[rustfmt::skip]
pub const TCP_SERVICES: &[(&str, u32)] = &[
    ("ftp-data", 20), ("ftp", 21), ("ssh", 22), ("telnet", 23), ("smtp", 25), ("domain", 53), ("http", 80), ("www", 80),
    ("kerberos", 88), ("pop3", 110), ("imap", 143), ("bgp", 179), ("ldap", 389), ("https", 443), ("submission", 587),
    ("ldaps", 636), ("rsync", 873), ("imaps", 993), ("pop3s", 995), ("nfs", 2049), ("mysql", 3306), ("postgresql", 5432),
];

#[rustfmt::skip]
pub const UDP_SERVICES: &[(&str, u32)] = &[
    ("domain", 53), ("bootps", 67), ("bootpc", 68), ("tftp", 69), ("kerberos", 88), ("ntp", 123), ("snmp", 161),
    ("https", 443), ("isakmp", 500), ("syslog", 514), ("openvpn", 1194), ("nfs", 2049), ("mdns", 5353),
];

#[rustfmt::skip]
pub const ICMP_TYPES: &[(&str, &str)] = &[
    ("any", "any"), ("255", "any"), ("echo-reply", "0"), ("pong", "0"), ("destination-unreachable", "3"),
    ("network-unreachable", "3/0"), ("host-unreachable", "3/1"), ("protocol-unreachable", "3/2"),
    ("port-unreachable", "3/3"), ("fragmentation-needed", "3/4"), ("source-quench", "4"), ("redirect", "5"),
    ("echo-request", "8"), ("ping", "8"), ("router-advertisement", "9"), ("router-solicitation", "10"),
    ("time-exceeded", "11"), ("parameter-problem", "12"), ("timestamp-request", "13"), ("timestamp-reply", "14"),
];

#[rustfmt::skip]
pub const ICMP6_TYPES: &[(&str, &str)] = &[
    ("destination-unreachable", "1"), ("port-unreachable", "1/4"), ("packet-too-big", "2"), ("time-exceeded", "3"),
    ("parameter-problem", "4"), ("echo-request", "128"), ("ping", "128"), ("echo-reply", "129"), ("pong", "129"),
    ("router-solicitation", "133"), ("router-advertisement", "134"), ("neighbour-solicitation", "135"),
    ("neighbor-solicitation", "135"), ("neighbour-advertisement", "136"), ("neighbor-advertisement", "136"),
    ("redirect", "137"),
];

/// The first is the default.
#[rustfmt::skip]
pub const REJECTIONS: &[&str] = &[
    "icmp-port-unreachable", "icmp-net-unreachable", "icmp-host-unreachable", "icmp-proto-unreachable",
    "icmp-net-prohibited", "icmp-host-prohibited", "icmp-admin-prohibited", "tcp-reset",
];
pub const REJECTIONS6: &[&str] =
    &["icmp6-port-unreachable", "icmp6-no-route", "icmp6-adm-prohibited", "icmp6-addr-unreachable", "tcp-reset"];

#[rustfmt::skip]
pub const LOG_LEVELS: &[(&str, u32)] = &[
    ("emerg", 0), ("alert", 1), ("crit", 2), ("error", 3), ("warning", 4), ("notice", 5), ("info", 6), ("debug", 7),
];

/// In the order that they are saved in. The state match lacks the last two.
pub const STATES: &[&str] = &["INVALID", "NEW", "RELATED", "ESTABLISHED", "UNTRACKED", "SNAT", "DNAT"];
pub const TCP_FLAGS: &[&str] = &["FIN", "SYN", "RST", "PSH", "ACK", "URG"];

/// Matches that keep no memory of packets, so that their order makes no difference.
#[rustfmt::skip]
pub const STATELESS: &[&str] = &[
    "addrtype", "comment", "connmark", "conntrack", "dccp", "dscp", "hl", "icmp", "icmp6", "iprange", "length", "mac",
    "mark", "multiport", "owner", "physdev", "pkttype", "policy", "sctp", "set", "state", "string", "tcp", "tcpmss",
    "time", "tos", "ttl", "udp",
];

/// Targets that can go without options. Any other bare target is a chain.
#[rustfmt::skip]
pub const BARE_TARGETS: &[&str] = &[
    "ACCEPT", "DROP", "RETURN", "QUEUE", "REJECT", "LOG", "NFLOG", "NFQUEUE", "MASQUERADE", "REDIRECT", "NOTRACK", "CT",
    "TRACE", "SYNPROXY", "TARPIT", "CHAOS", "DELUDE",
];

pub fn look_up<T: Copy>(names: &[(&str, T)], name: &str) -> Option<T> {
    names.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}
