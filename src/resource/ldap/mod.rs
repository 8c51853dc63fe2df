//! LDAP entries: compared as the server would, and written only where they differ.

mod entry;
mod module;
mod values;

use super::Definition;

pub const MODULES: &[Definition] = &[Definition::of::<module::Ldap>()];
