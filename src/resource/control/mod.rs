//! Modules that steer a play, and leave hosts as they are.

mod argument_spec;
mod assert;
pub mod background;
mod debug;
mod fail;
mod include_vars;
mod membership;
mod pause;
mod ping;
mod set_fact;

use super::Definition;

pub const MODULES: &[Definition] = &[
    Definition::of::<argument_spec::ValidateArgumentSpec>(),
    Definition::of::<assert::Assert>(),
    Definition::of::<background::AsyncStatus>(),
    Definition::of::<debug::Debug>(),
    Definition::of::<fail::Fail>(),
    Definition::of::<include_vars::IncludeVars>(),
    Definition::of::<membership::AddHost>(),
    Definition::of::<membership::GroupBy>(),
    Definition::of::<pause::Pause>(),
    Definition::of::<ping::Ping>(),
    Definition::of::<set_fact::SetFact>(),
];
