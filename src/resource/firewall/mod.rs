//! iptables: rules in one canonical form, whether they were typed or saved, and one commit for each table.

mod iptables;
mod rule;
mod table;

use super::Definition;

pub const MODULES: &[Definition] = &[Definition::of::<iptables::Iptables>()];

choices! {
    pub enum Family { V4 = "ipv4", V6 = "ipv6" }
}
