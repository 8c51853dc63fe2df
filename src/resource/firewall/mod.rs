//! iptables: rules in one canonical form, whether they were typed or saved, and one commit for each table.

mod boot;
mod chain;
mod commit;
mod connection;
mod edit;
mod import;
mod modules;
mod reach;
mod rule;
mod rules_file;
mod spelling;
mod table;
mod ufw;
mod wanted;

pub use import::import;
pub use modules::MODULES;
pub use rule::Rule;
pub use rules_file::RulesFile;

choices! {
    pub enum Family { V4 = "ipv4", V6 = "ipv6" }
}

impl Family {
    fn tool(self) -> &'static str {
        if self == Family::V4 { "iptables" } else { "ip6tables" }
    }

    fn of(address: std::net::IpAddr) -> Family {
        if address.is_ipv4() { Family::V4 } else { Family::V6 }
    }
}
