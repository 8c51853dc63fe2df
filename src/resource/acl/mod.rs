//! POSIX ACLs: read with getfacl, worked out here exactly as setfacl would, and written only where they differ.

mod entry;
mod import;
mod module;
mod names;
mod rules;

pub use import::import;

use super::Definition;

pub const MODULES: &[Definition] = &[Definition::of::<module::AclModule>()];
