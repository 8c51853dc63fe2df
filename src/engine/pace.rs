//! Lets hosts wait for one another where running ahead could be noticed.
//!
//! A host announces a position once all before it has really been done. It announces before it waits, so the
//! slowest host never waits and there is no deadlock.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::event::Position;

pub struct Pace {
    /// False under `strategy: free`.
    pub waits: bool,
    hosts: IndexMap<Arc<str>, watch::Sender<Position>>,
    /// How many hosts are at each position.
    crowd: Mutex<BTreeMap<Position, usize>>,
    slowest: watch::Sender<Position>,
}

impl Pace {
    pub fn new(hosts: &[Arc<str>], waits: bool) -> Pace {
        let crowd = Mutex::new([(Position::new(), hosts.len())].into());
        let hosts = hosts.iter().map(|host| (host.clone(), watch::Sender::default())).collect();
        Pace { waits, hosts, crowd, slowest: watch::Sender::default() }
    }

    pub fn has(&self, host: &str) -> bool {
        self.hosts.contains_key(host)
    }

    /// The host's place in the batch.
    pub fn rank(&self, host: &str) -> usize {
        self.hosts.get_index_of(host).unwrap_or(usize::MAX)
    }

    pub fn announce(&self, host: &str, position: &Position) {
        let Some(own) = self.hosts.get(host).filter(|own| *own.borrow() < *position) else { return };
        let left = own.send_replace(position.clone());
        let mut crowd = self.crowd.lock();
        *crowd.entry(position.clone()).or_default() += 1;
        if *crowd.entry(left.clone()).and_modify(|count| *count -= 1).or_default() == 0 {
            crowd.remove(&left);
            if let Some((slowest, _)) = crowd.first_key_value().filter(|(slowest, _)| **slowest > left) {
                self.slowest.send_replace(slowest.clone());
            }
        }
    }

    pub fn leave(&self, host: &str) {
        self.announce(host, &vec![u32::MAX]);
    }

    pub async fn wait_for_all(&self, position: &Position) {
        _ = self.slowest.subscribe().wait_for(|slowest| !self.waits || slowest >= position).await;
    }

    /// A host that is not in the play is not waited for.
    pub async fn wait_for(&self, host: &str, position: &Position) {
        if let Some(other) = self.hosts.get(host) {
            _ = other.subscribe().wait_for(|reached| reached >= position).await;
        }
    }
}
