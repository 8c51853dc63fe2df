//! Reaching hosts: SSH and the local connection, become, the framed shell, and LDAP through a relay.
//!
//! Nothing here knows what the scripts and searches are for.

mod escalation;
mod guard;
pub mod ldap;
mod link;
mod lock;
mod operation;
mod poll;
pub mod process;
mod relay;
mod script;
mod shell;
pub mod ssh;
mod start;
mod transfer;

pub use escalation::{Become, Method};
pub use guard::Guarded;
pub use link::{Link, Pool, Route, Target};
pub use lock::Claim;
pub use operation::{Failure, NOT_FOUND, Operation, Output, Reply, STALE};
pub use poll::{Channel, Poll};
pub use script::{Script, Word};
pub use shell::{Listener, Notice};
pub use ssh::SshTarget;
pub use transfer::Transfer;
