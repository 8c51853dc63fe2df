//! What is known of one host: cached reads, and over them the predicted effect of planned changes.
//!
//! A planner sees a [`Host`]. It does no I/O: where the model lacks a [`Fact`], the planner stops, the engine reads
//! all that is wanted in one request, and the planner runs again from its start.

mod batch;
mod diff;
mod expiry;
mod fact;
mod key;
mod model;
mod plan;
mod view;

pub use batch::{Batch, Fate};
pub use diff::{Diff, DiffLine};
pub use expiry::{Expiry, Validity};
pub use fact::{Change, Difference, Fact, Probe};
pub use key::{AnyState, Findings};
pub use model::{Mode, Model, Predictions, Reading};
pub use plan::{Inquiry, Outcome, Plan, Planned, Planner, Question, Site, Stop, Tier, planner};
pub use view::{Effects, Host, Replacement};
