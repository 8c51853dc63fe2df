//! Reaching hosts: SSH and the local connection, become, the framed shell, and LDAP through a relay.
//!
//! Nothing here knows what the scripts and searches are for.

mod escalation;
mod guard;
pub mod ldap;
mod link;
mod operation;
mod poll;
mod process;
mod relay;
mod script;
mod shell;
mod ssh;
mod transfer;

pub use escalation::Become;
pub use guard::Guarded;
pub use link::{Link, Pool, Route, Target};
pub use operation::{Failure, Operation, Output, Reply, STALE};
pub use poll::{Channel, Poll};
pub use script::{Script, Word};
pub use ssh::SshTarget;
pub use transfer::Transfer;
