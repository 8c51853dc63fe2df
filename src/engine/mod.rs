//! Walks plays: conditions, loops, blocks, handlers, batching, and waiting between hosts.
//!
//! Each host has a [`walker::Walker`] that goes through the tasks in order. Reads are a cache that is filled ahead;
//! writes wait in a queue until something needs their outcome.

mod ahead;
mod call;
mod casting;
pub mod event;
mod fleet;
mod handlers;
mod hiding;
mod includes;
mod job;
mod judging;
mod learned;
mod looping;
mod magic;
mod meta;
mod owed;
mod pace;
mod perform;
mod plays;
mod preflight;
mod queue;
mod record;
mod route;
mod stage;
mod station;
mod together;
mod unknowns;
mod variables;
mod visit;
mod walker;

use std::sync::Arc;

use crate::playbook::Tags;
use crate::template::Vars;
pub use casting::list_hosts;
pub use plays::{Ending, run};
pub use preflight::{check_play, check_syntax};

/// What the command line says about a run.
#[derive(Clone, Default)]
pub struct Options {
    pub check: bool,
    pub diff: bool,
    pub limit: Option<String>,
    pub forks: usize,
    pub verbosity: u8,
    pub extra_vars: Arc<Vars>,
    pub tags: Tags,
    pub start_at: Option<String>,
    pub force_handlers: bool,
    /// What hosts are locked with. Check mode has none.
    pub claim: Option<crate::remote::Claim>,
    /// Commands' output is reported as it comes.
    pub shows_output: bool,
    /// What `vars_prompt` was told, by the question's place, where the same plays are run several times.
    pub answers: Option<Arc<parking_lot::Mutex<crate::template::value::Fields>>>,
    /// Connection variables from flags and `ansible.cfg`. The project's own variables and keywords win over them.
    pub connection: Arc<crate::template::value::Fields>,
}
