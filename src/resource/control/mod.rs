//! Modules that work on the controller alone.

mod assert;
mod debug;
mod set_fact;

use super::Definition;

pub const MODULES: &[Definition] =
    &[Definition::of::<assert::Assert>(), Definition::of::<debug::Debug>(), Definition::of::<set_fact::SetFact>()];
