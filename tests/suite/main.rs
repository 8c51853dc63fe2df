//! Tests of the built program, on this machine and on throwaway hosts.

#[path = "../lab/mod.rs"]
pub mod lab;

mod batching;
mod certificates;
mod confirm;
mod errors;
mod escalation;
mod examples;
mod faults;
mod files;
mod firewall;
mod firewall_spellings;
mod import;
mod inventory;
mod language;
mod layers;
mod ldap;
mod ldap_directives;
mod logins;
mod manual;
mod oracle;
mod packages;
mod reports;
mod semantics;
mod together;
mod transfers;
mod ufw;
mod vagrant;
mod vault;
