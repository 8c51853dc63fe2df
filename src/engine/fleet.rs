//! What the hosts of a run share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::Options;
use super::event::{Event, Events};
use super::variables::Learned;
use super::visit::Visits;
use crate::host::Predictions;
use crate::inventory::Inventory;
use crate::remote::Pool;

pub struct Fleet {
    pub options: Options,
    pub inventory: RwLock<Arc<Inventory>>,
    pub pool: Pool,
    pub visits: Visits,
    members: Mutex<HashMap<Arc<str>, Arc<Member>>>,
    events: Events,
}

/// What outlasts a play on one host.
#[derive(Default)]
pub struct Member {
    pub learned: Mutex<Learned>,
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
}

pub type Flow<T> = Result<T, Halt>;

impl Fleet {
    pub fn new(inventory: Inventory, options: Options, events: Events) -> Fleet {
        let (inventory, pool) = (RwLock::new(Arc::new(inventory)), Pool::new(options.forks));
        Fleet { options, inventory, pool, visits: Visits::default(), members: Mutex::default(), events }
    }

    pub fn inventory(&self) -> Arc<Inventory> {
        self.inventory.read().clone()
    }

    pub fn member(&self, host: &Arc<str>) -> Arc<Member> {
        self.members.lock().entry(host.clone()).or_default().clone()
    }

    pub fn any_halted(&self, halt: Halt) -> bool {
        self.members.lock().values().any(|member| *member.halt.lock() == Some(halt))
    }

    pub fn tell(&self, event: Event) {
        // A report that has gone away, as when its pipe is closed, is no reason to leave hosts half done.
        _ = self.events.send(event);
    }
}
