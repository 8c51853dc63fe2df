//! All that a run has to tell. The engine never prints; it sends these.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Error;
use crate::host::{Diff, Expiry};
use crate::source::Place;
use crate::template::Value;

pub type Events = tokio::sync::mpsc::UnboundedSender<Event>;

/// Where a task stands in its play. Hosts go at their own pace, and sorting by this gives the playbook's order.
pub type Position = Vec<u32>;

pub enum Event {
    PlayStarted {
        name: String,
        hosts: Vec<Arc<str>>,
        /// Under `serial` a play starts once for each batch. They count from 0.
        batch: usize,
    },
    Task(Box<TaskReport>),
    /// The host has nothing more to do in this play.
    HostFinished(Arc<str>),
    PlayFinished,
    Warning(Error),
    /// A pause begins once this is dropped, so that all before it can be shown first.
    Pausing(tokio::sync::oneshot::Sender<()>),
    /// A line that a running command has printed.
    Output {
        host: Arc<str>,
        line: String,
    },
    /// A task has looked at a certificate that it manages on this host.
    Certificate {
        host: Arc<str>,
        expiry: Expiry,
    },
    /// An earlier run notified this handler and never ran it.
    Owed {
        host: Arc<str>,
        handler: String,
    },
    /// With the number of requests that each host was sent.
    RunFinished {
        requests: HashMap<Arc<str>, u64>,
    },
}

/// The final word on one task on one host.
pub struct TaskReport {
    pub host: Arc<str>,
    pub name: String,
    pub place: Place,
    pub position: Position,
    pub verdict: Verdict,
    /// Something was changed, even if the task then failed.
    pub changed: bool,
    /// One for each item of a loop, or else one.
    pub items: Vec<ItemReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    Ok,
    Changed,
    Skipped,
    /// Check mode cannot know.
    Unknown,
    Failed,
    /// It failed under `ignore_errors`.
    Ignored,
    /// It failed in a block that has a `rescue`.
    Rescued,
    Unreachable,
}

/// Under `no_log` an item has no label, diffs, text or result.
pub struct ItemReport {
    pub label: Option<String>,
    pub verdict: Verdict,
    pub diffs: Vec<Diff>,
    /// Why it failed or is unknown.
    pub cause: Option<Error>,
    /// What the task shows, as `debug` does.
    pub shown: Option<Value>,
    /// The return values, under `-v`.
    pub result: Option<Value>,
    /// Equal for equal diffs from equal states, also where they are hidden. It is never shown.
    pub fingerprint: u64,
}
