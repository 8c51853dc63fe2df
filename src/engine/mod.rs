//! Walks plays: conditions, loops, blocks, handlers, batching, and waiting between hosts.
//!
//! Each host has a [`walker::Walker`] that goes through the tasks in order. Reads are a cache that is filled ahead;
//! writes wait in a queue until something needs their outcome.

mod ahead;
mod call;
pub mod event;
mod fleet;
mod handlers;
mod job;
mod looping;
mod pace;
mod perform;
mod plays;
mod preflight;
mod queue;
mod record;
mod route;
mod station;
mod variables;
mod visit;
mod walker;

use std::sync::Arc;

use crate::template::Vars;
pub use plays::{Ending, run};
pub use preflight::check_project;

/// What the command line says about a run.
#[derive(Clone, Default)]
pub struct Options {
    pub check: bool,
    pub diff: bool,
    pub limit: Option<String>,
    pub forks: usize,
    pub verbosity: u8,
    pub extra_vars: Arc<Vars>,
}
