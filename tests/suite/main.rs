//! Tests of the built program, on this machine and on throwaway hosts.

#[path = "../lab/mod.rs"]
pub mod lab;

mod batching;
mod certificates;
mod errors;
mod examples;
mod files;
mod firewall;
mod firewall_spellings;
mod inventory;
mod layers;
mod ldap;
mod ldap_directives;
mod logins;
mod oracle;
mod packages;
