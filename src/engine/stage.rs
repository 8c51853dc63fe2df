//! A play as it runs on one batch of hosts: what those hosts share.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tokio::sync::Semaphore;

use super::event::Position;
use super::fleet::Fleet;
use super::pace::Pace;
use super::together::Solo;
use super::variables::Standing;
use crate::config::{self, Config};
use crate::error::Result;
use crate::inventory::VarFiles;
use crate::playbook::{Play, Role};
use crate::template::Vars;

pub struct Stage {
    pub fleet: Arc<Fleet>,
    pub play: Arc<Play>,
    pub var_files: Arc<VarFiles>,
    /// What `vars_prompt` was told.
    pub answers: Arc<Vars>,
    /// Those of all the play's roles, in one layer each.
    pub role_defaults: Arc<Vars>,
    pub role_vars: Arc<Vars>,
    pub injects_facts: bool,
    pub all_hosts: Arc<[Arc<str>]>,
    pub hosts: Arc<[Arc<str>]>,
    pub pace: Pace,
    pub max_fail_percentage: Option<f64>,
    pub shared: Mutex<Shared>,
    standings: RwLock<HashMap<Arc<str>, (u64, Standing)>>,
}

#[derive(Default)]
pub struct Shared {
    /// How many hosts have failed for good.
    pub failures: usize,
    /// Where a host has failed under `any_errors_fatal`.
    pub fatal: BTreeSet<Position>,
    /// Where `meta` has ended the batch.
    pub ended: BTreeSet<Position>,
    pub ends_play: bool,
    /// No later batch or play may run.
    pub aborts_run: bool,
    /// By a task's position and identity.
    pub solos: HashMap<(Position, usize), Solo>,
    pub throttles: HashMap<usize, Arc<Semaphore>>,
}

impl Stage {
    pub fn new(fleet: &Arc<Fleet>, play: &Arc<Play>, var_files: &Arc<VarFiles>) -> Result<Stage> {
        let merged = |start: Vars, part: fn(&Role) -> &Vec<Arc<Vars>>| {
            let all = play.gathered.roles.iter().flat_map(|role| part(role)).flat_map(|vars| vars.0.clone());
            Arc::new(Vars(start.0.into_iter().chain(all).collect()))
        };
        Ok(Stage {
            fleet: fleet.clone(),
            play: play.clone(),
            var_files: var_files.clone(),
            answers: Arc::default(),
            role_defaults: merged(super::magic::defaults(), |role| &role.defaults),
            role_vars: merged(Vars::default(), |role| &role.vars),
            injects_facts: Config::current().flag(config::INJECT_FACTS)? != Some(false),
            all_hosts: Arc::default(),
            hosts: Arc::default(),
            pace: Pace::new(&[], false),
            max_fail_percentage: None,
            shared: Mutex::default(),
            standings: RwLock::default(),
        })
    }

    /// A name that the inventory lacks is a host with no variables.
    pub fn standing(&self, name: &str) -> Result<Standing> {
        let inventory = self.fleet.inventory();
        if let Some((_, known)) =
            self.standings.read().get(name).filter(|(revision, _)| *revision == inventory.revision)
        {
            return Ok(known.clone());
        }
        let standing = match inventory.host_id(name) {
            Some(id) => Standing {
                name: inventory.host_name(id).clone(),
                layers: inventory.layers(id, &self.var_files)?.into(),
            },
            None => Standing { name: name.into(), layers: Arc::default() },
        };
        self.standings.write().insert(name.into(), (inventory.revision, standing.clone()));
        Ok(standing)
    }
}
