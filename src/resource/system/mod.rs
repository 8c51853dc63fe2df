//! Commands, and the settings of the operating system.

pub mod accounts;
mod alternatives;
pub mod command;
mod cron;
mod hostname;
mod locale_gen;
pub mod login;
mod modprobe;
mod mount;
pub mod query;
pub mod remedy;
mod script;
mod sysctl;
mod timezone;
pub mod values;

use super::Definition;

pub const MODULES: &[Definition] = &[
    Definition::of::<alternatives::Alternatives>(),
    Definition::of::<command::Command>(),
    Definition::of::<command::Shell>(),
    Definition::of::<cron::Cron>(),
    Definition::of::<hostname::Hostname>(),
    Definition::of::<locale_gen::LocaleGen>(),
    Definition::of::<modprobe::Modprobe>(),
    Definition::of::<mount::Mount>(),
    Definition::of::<script::LocalScript>(),
    Definition::of::<script::Raw>(),
    Definition::of::<sysctl::Sysctl>(),
    Definition::of::<timezone::Timezone>(),
];
