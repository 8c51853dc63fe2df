//! Facts about a host, gathered by shell. The cheap ones come with the first read, and each other group when it is used.

mod hardware;
mod network;
mod platform;
mod sections;
mod session;
mod setup;

use std::sync::Arc;

use super::Definition;
use crate::host::{Fact, Probe};
use crate::remote::Script;
use crate::template::value::Fields;
use sections::Sections;

pub const MODULES: &[Definition] = &[Definition::of::<setup::Setup>()];

/// Facts that are read together.
struct Group {
    name: &'static str,
    /// The `gather_subset` that it belongs to.
    subset: &'static str,
    /// The facts that it can give, with blanks between them.
    facts: &'static str,
    /// Prints sections. It is given what follows a colon in the group's name.
    script: fn(&str) -> Script,
    parse: fn(&Sections) -> Fields,
}

fn groups() -> impl Iterator<Item = &'static Group> {
    [platform::GROUPS, session::GROUPS, network::GROUPS, hardware::GROUPS].into_iter().flatten()
}

/// One group of facts, by its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FactGroup(pub Arc<str>);

impl Fact for FactGroup {
    type State = Arc<Fields>;

    fn probes(wanted: &[FactGroup]) -> Vec<Probe<FactGroup>> {
        let probe = |wanted: &FactGroup| {
            let (name, argument) = wanted.0.split_once(':').unwrap_or((&wanted.0, ""));
            let group = groups().find(|group| group.name == name)?;
            let parse = |_: &FactGroup, output: crate::remote::Output| {
                Ok(Arc::new((group.parse)(&Sections::parse(&output.stdout))))
            };
            Some(Probe::single(wanted, Sections::script((group.script)(argument)), parse))
        };
        wanted.iter().filter_map(probe).collect()
    }
}
