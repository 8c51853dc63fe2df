//! The variables that a host gains while it runs: facts, included files, `set_fact` and `register`.

use std::collections::HashMap;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use super::fleet::{Fleet, Member};
use super::station::Station;
use crate::error::{Blocker, Error, Result};
use crate::host::{Mode, Stop, Tier};
use crate::remote::{Failure, Route};
use crate::resource::facts::FactGroup;
use crate::template::value::Fields;
use crate::template::{Layer, Scope, Surroundings, Var, Vars};

type Map = RedBlackTreeMapSync<Arc<str>, Var>;

/// By [`Tier`]. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Learned([Map; 3]);

impl Learned {
    pub fn set(&mut self, name: Arc<str>, var: Var) {
        self.0[Tier::Set as usize].insert_mut(name, var);
    }

    pub fn extend(&mut self, tier: Tier, vars: &Vars) {
        vars.0.iter().for_each(|(name, var)| self.0[tier as usize].insert_mut(name.clone(), var.clone()));
    }

    pub fn clear_facts(&mut self) {
        self.0[Tier::Facts as usize] = Map::default();
    }
}

/// Facts rank much lower, and are a layer of their own.
impl Layer for Learned {
    fn get(&self, name: &str) -> Option<Var> {
        [Tier::Set, Tier::Included].iter().find_map(|&tier| self.0[tier as usize].get(name)).cloned()
    }

    fn names(&self) -> Vec<Arc<str>> {
        [Tier::Included, Tier::Set].iter().flat_map(|&tier| self.0[tier as usize].keys()).cloned().collect()
    }
}

/// How a host's facts were gathered, and the costly groups that have been read since.
#[derive(Default)]
pub struct Gathering {
    pub route: Option<Route>,
    pub groups: HashMap<Arc<str>, Arc<Fields>>,
}

#[derive(Clone)]
pub struct FactsLayer {
    facts: Map,
    member: Arc<Member>,
    /// They are those of the host whose task is being rendered.
    is_own: bool,
    spelling: Spelling,
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    /// Inside `ansible_facts`.
    Bare,
    /// `ansible_facts`, and each fact as a variable too.
    Both,
    Nested,
}

impl FactsLayer {
    pub fn new(learned: &Learned, member: Arc<Member>, is_own: bool, injects: bool) -> FactsLayer {
        FactsLayer {
            facts: learned.0[Tier::Facts as usize].clone(),
            member,
            is_own,
            spelling: if injects { Spelling::Both } else { Spelling::Nested },
        }
    }

    fn fact(&self, name: &str) -> Option<Var> {
        let Var::Blocked(Blocker::Facts { group, .. }) = self.facts.get(name)? else {
            return self.facts.get(name).cloned();
        };
        match self.member.gathering.lock().groups.get(group) {
            Some(read) => read.get(name).cloned().map(Var::Value),
            None => Some(Var::Blocked(Blocker::Facts { group: group.clone(), everywhere: !self.is_own })),
        }
    }
}

/// The facts of modules such as `getent` and `package_facts` have no prefix.
fn is_unprefixed(name: &str) -> bool {
    matches!(name, "ansible_local" | "packages" | "services" | "module_setup") || name.starts_with("getent_")
}

impl Layer for FactsLayer {
    fn get(&self, name: &str) -> Option<Var> {
        match self.spelling {
            Spelling::Bare => self.fact(name),
            _ if name == "ansible_facts" => {
                let bare = FactsLayer { spelling: Spelling::Bare, ..self.clone() };
                Some(Var::Value(Scope::new(vec![Arc::new(bare)], Surroundings::default()).as_value()))
            }
            _ if name == "ansible_local" => self.fact(name),
            Spelling::Both if is_unprefixed(name) => self.fact(name),
            Spelling::Both => self.fact(name.strip_prefix("ansible_")?),
            Spelling::Nested => None,
        }
    }

    fn names(&self) -> Vec<Arc<str>> {
        let spell = |name: &Arc<str>| {
            if self.spelling == Spelling::Bare || is_unprefixed(name) {
                name.clone()
            } else {
                format!("ansible_{name}").into()
            }
        };
        let own = self.facts.keys().filter(|_| self.spelling != Spelling::Nested).map(spell);
        own.chain((self.spelling != Spelling::Bare).then(|| "ansible_facts".into())).collect()
    }
}

impl Fleet {
    /// Reads a costly group of a host's facts, unless it has been read or the host gathered none.
    pub async fn read_facts(&self, member: &Member, group: &Arc<str>) -> Result<()> {
        let _one_reader = member.reading_facts.lock().await;
        let route = Some(member.gathering.lock())
            .filter(|gathering| !gathering.groups.contains_key(group))
            .and_then(|gathering| gathering.route.clone());
        let Some(route) = route else { return Ok(()) };
        let mut station = Station::new(self, &route);
        let facts = loop {
            match station.plan(Mode::default(), |host| host.get(&FactGroup(group.clone()))) {
                Ok((facts, _)) => break facts,
                Err(Stop::Failed(error)) => return Err(error),
                Err(_) => {
                    station.read().await.map_err(|(Failure::Unreachable(error) | Failure::Refused(error))| error)?
                }
            }
        };
        member.gathering.lock().groups.insert(group.clone(), facts);
        Ok::<_, Error>(())
    }

    /// A template that reads one other host's fact will read them all, so they are all asked at once.
    pub async fn read_facts_everywhere(&self, group: &Arc<str>) {
        let read = async |member: Arc<Member>| {
            if self.read_facts(&member, group).await.is_err() {
                member.gathering.lock().groups.insert(group.clone(), Arc::default());
            }
        };
        futures_util::future::join_all(self.members().into_iter().map(read)).await;
    }
}
