//! What the hosts of a run share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use super::Options;
use super::event::{Event, Events};
use super::learned::{Gathering, Learned};
use super::visit::Visits;
use crate::host::Predictions;
use crate::inventory::Inventory;
use crate::remote::{Listener, Notice, Pool};

pub struct Fleet {
    pub options: Options,
    inventory: RwLock<Arc<Inventory>>,
    pub pool: Pool,
    pub visits: Visits,
    pub interrupted: tokio::sync::watch::Sender<bool>,
    has_started: AtomicBool,
    members: RwLock<HashMap<Arc<str>, Arc<Member>>>,
    events: Events,
}

/// What outlasts a play on one host.
#[derive(Default)]
pub struct Member {
    pub learned: Mutex<Learned>,
    pub gathering: Mutex<Gathering>,
    pub reading_facts: tokio::sync::Mutex<()>,
    /// Held by a task that another host has delegated here, from its reads to its writes.
    pub guest: tokio::sync::Mutex<()>,
    /// Other hosts have sent tasks or questions here, so more may follow after its own part.
    pub is_visited: AtomicBool,
    /// A check has passed over a task that might have set any variable.
    pub misses_variables: AtomicBool,
    /// What check mode has planned for the host, by its own tasks or by delegated ones.
    pub imagined: Mutex<Predictions>,
    /// Why it takes no part in later tasks.
    pub halt: Mutex<Option<Halt>>,
}

/// Why a walk stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Failed,
    Unreachable,
    /// Another host has failed under `any_errors_fatal`.
    Dragged,
    /// The play is over for this host, without a failure.
    Ended,
    RoleEnded,
}

pub type Flow<T> = Result<T, Halt>;

impl Fleet {
    pub fn new(inventory: Inventory, options: Options, events: Events) -> Fleet {
        let (inventory, pool) = (RwLock::new(Arc::new(inventory)), Pool::new(options.forks, options.claim.clone()));
        Fleet {
            options,
            inventory,
            pool,
            visits: Visits::default(),
            interrupted: Default::default(),
            has_started: AtomicBool::new(false),
            members: RwLock::default(),
            events,
        }
    }

    pub fn inventory(&self) -> Arc<Inventory> {
        self.inventory.read().clone()
    }

    pub fn member(&self, host: &Arc<str>) -> Arc<Member> {
        let known = self.members.read().get(host).cloned();
        known.unwrap_or_else(|| self.members.write().entry(host.clone()).or_default().clone())
    }

    pub fn members(&self) -> Vec<Arc<Member>> {
        self.members.read().values().cloned().collect()
    }

    /// Those of `hosts` that have not failed.
    pub fn still_running(&self, hosts: &[Arc<str>]) -> Vec<Arc<str>> {
        hosts.iter().filter(|host| self.member(host).halt.lock().is_none()).cloned().collect()
    }

    pub fn change_inventory<T>(&self, change: impl FnOnce(&mut Inventory) -> T) -> T {
        change(Arc::make_mut(&mut self.inventory.write()))
    }

    /// Some host has reached the task that `--start-at-task` names.
    pub fn has_started(&self) -> bool {
        self.has_started.load(Ordering::SeqCst)
    }

    pub fn start(&self) {
        self.has_started.store(true, Ordering::SeqCst);
    }

    pub fn any_halted(&self, halt: Halt) -> bool {
        self.members.read().values().any(|member| *member.halt.lock() == Some(halt))
    }

    /// Passes on what a host says in the middle of a request.
    pub fn listener(&self, host: &Arc<str>, wants_output: bool) -> Listener {
        let (events, host) = (self.events.clone(), host.clone());
        let notify = move |notice: Notice<'_>| {
            _ = events.send(match notice {
                Notice::Output(line) => Event::Output { host: host.clone(), line: line.into() },
                Notice::Waiting(who) => {
                    Event::Warning(format!("waiting for {host}, which is held by another run: {who}").into())
                }
            });
        };
        Listener { notify: Some(Arc::new(notify)), wants_output: wants_output && self.options.shows_output }
    }

    pub fn is_interrupted(&self) -> bool {
        *self.interrupted.borrow()
    }

    /// Waits for `work`, unless Ctrl-C comes first.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Flow<T> {
        let mut interrupted = self.interrupted.subscribe();
        tokio::select! {
            done = work => Ok(done),
            _ = interrupted.wait_for(|is_set| *is_set) => Err(Halt::Ended),
        }
    }

    pub fn tell(&self, event: Event) {
        // A report that has gone away, as when its pipe is closed, is no reason to leave hosts half done.
        _ = self.events.send(event);
    }
}
