mod fields;
mod firewall;
mod iptables;
mod iptables_state;

pub use firewall::TAG_PREFIX;

use super::Family;
use crate::resource::Definition;

pub const MODULES: &[Definition] = &[
    Definition::of::<firewall::Firewall>(),
    Definition::of::<iptables::Iptables>(),
    Definition::of::<iptables_state::IptablesState>(),
    Definition::of::<super::ufw::Ufw>(),
];

choices! {
    pub enum IpVersion { V4 = "ipv4", V6 = "ipv6", Both = "both" }
}

impl IpVersion {
    fn families(self) -> &'static [Family] {
        match self {
            IpVersion::V4 => &[Family::V4],
            IpVersion::V6 => &[Family::V6],
            IpVersion::Both => &[Family::V4, Family::V6],
        }
    }
}

choices! {
    pub enum Policy { Accept = "ACCEPT", Drop = "DROP" }
}
