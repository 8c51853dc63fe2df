//! POSIX ACLs: read with getfacl, worked out here exactly as setfacl would, and written only where they differ.

mod entry;
mod module;
mod names;
mod rules;

use super::Definition;

pub const MODULES: &[Definition] = &[Definition::of::<module::AclModule>()];
