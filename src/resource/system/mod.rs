//! Commands, accounts and the rest of the operating system.

pub mod accounts;
pub mod command;
pub mod login;

use super::Definition;

pub const MODULES: &[Definition] = &[Definition::of::<command::Command>(), Definition::of::<command::Shell>()];
