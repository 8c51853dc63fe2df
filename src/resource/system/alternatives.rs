use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::remedy::{Remedied, Remedy};
use super::values::{Line, Name};
use crate::error::{Error, Result};
use crate::host::{Fact, Host, Planned, Planner, Probe, Stop};
use crate::remote::Script;
use crate::resource::file::{Follow, locate};
use crate::resource::parameters::Many;
use crate::resource::{Controller, Module};
use crate::sh;

const DEFAULT_PRIORITY: i64 = 50;

choices! {
    pub enum State { Present = "present", Selected = "selected", Auto = "auto", Absent = "absent" }
}

parameters! {
    /// A link that changes along with the main one.
    pub struct Follower {
        /// Its name among the alternatives.
        name: Name,
        /// The link.
        link: Line,
        /// What it leads to.
        path: Line,
    }
}

parameters! {
    /// Manages a link through Debian's update-alternatives.
    pub struct Alternatives {
        /// The name of the group of alternatives, such as `editor`.
        name: Name,
        /// The program that the link can lead to.
        path: Line,
        /// The link. It is needed if the group is new.
        link: Option<Line>,
        /// Decides in automatic mode. A new alternative gets 50.
        priority: Option<i64>,
        /// `present` only registers it, `selected` chooses it, and `auto` lets the priorities choose.
        state: State = "selected",
        /// Links that change along with it.
        subcommands | slaves: Option<Many<Follower>>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct GroupNamed(String);

#[derive(Clone, Default, PartialEq)]
struct Group {
    link: Option<String>,
    is_manual: bool,
    chosen: String,
    /// Each follower's link, by name.
    links: BTreeMap<String, String>,
    /// By path.
    choices: BTreeMap<String, Choice>,
}

#[derive(Clone, Default, PartialEq)]
struct Choice {
    priority: i64,
    /// Each follower's path, by name.
    followers: BTreeMap<String, String>,
}

impl Fact for GroupNamed {
    type State = Group;

    fn probes(names: &[GroupNamed]) -> Vec<Probe<GroupNamed>> {
        let probe = |name: &GroupNamed| {
            Probe::single(name, sh!("update-alternatives --query {}", name.0), |_, output| {
                match output.stderr.contains_str("no alternatives for") {
                    true => Ok(Group::default()),
                    false => Ok(parse(&output.success()?.to_str_lossy())),
                }
            })
        };
        names.iter().map(probe).collect()
    }
}

fn parse(printed: &str) -> Group {
    let (mut group, mut path) = (Group::default(), None::<String>);
    for line in printed.lines() {
        let choice = path.clone().map(|path| group.choices.entry(path).or_default());
        if let Some((name, value)) = line.strip_prefix(' ').and_then(|follower| follower.split_once(' ')) {
            choice.map_or(&mut group.links, |choice| &mut choice.followers).insert(name.into(), value.into());
            continue;
        }
        match (line.split_once(": "), choice) {
            (Some(("Link", link)), _) => group.link = Some(link.into()),
            (Some(("Status", status)), _) => group.is_manual = status == "manual",
            (Some(("Value", value)), _) => group.chosen = value.into(),
            (Some(("Alternative", value)), _) => path = Some(value.into()),
            (Some(("Priority", priority)), Some(choice)) => choice.priority = priority.parse().unwrap_or_default(),
            _ => {}
        }
    }
    group
}

impl Module for Alternatives {
    const NAMES: &[&str] = &["community.general.alternatives"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(self.into_planner())
    }
}

impl Remedied for Alternatives {
    fn remedy(&self, host: &mut Host<'_>) -> Planned<Remedy> {
        let (fact, mut remedy) = (GroupNamed(self.name.0.clone()), Remedy::none(format!("alternative {}", self.name)));
        let before = host.get(&fact)?;
        let (mut group, name, path) = (before.clone(), &self.name, &self.path);
        if self.state != State::Absent {
            self.register(host, &mut group, &mut remedy)?;
        }
        match self.state {
            State::Absent if group.choices.remove(&path.0).is_some() => {
                remedy.add(sh!("update-alternatives --remove {} {}", name, path), format!("remove {path}"));
            }
            State::Selected if group.chosen != path.0 => {
                remedy.add(sh!("update-alternatives --set {} {}", name, path), format!("choose {path}"));
                (group.chosen, group.is_manual) = (path.0.clone(), true);
            }
            State::Auto if group.is_manual => {
                remedy.add(sh!("update-alternatives --auto {}", name), "manual -> auto");
                group.is_manual = false;
            }
            _ => {}
        }
        if host.is_check() && group != before {
            host.predict(fact, before, group);
        }
        Ok(remedy)
    }
}

impl Alternatives {
    fn register(&self, host: &mut Host<'_>, group: &mut Group, remedy: &mut Remedy) -> Planned<()> {
        let (before, mut choice) = (group.clone(), group.choices.get(&self.path.0).cloned());
        let choice = choice.get_or_insert(Choice { priority: DEFAULT_PRIORITY, ..Choice::default() });
        choice.priority = self.priority.unwrap_or(choice.priority);
        if let Some(Many(followers)) = &self.subcommands {
            choice.followers = followers.iter().map(|one| (one.name.0.clone(), one.path.0.clone())).collect();
            group.links.extend(followers.iter().map(|one| (one.name.0.clone(), one.link.0.clone())));
        }
        group.link = self.link.clone().map(|link| link.0).or(group.link.take());
        group.choices.insert(self.path.0.clone(), choice.clone());
        if *group == before {
            return Ok(());
        }
        let lacks_link = || Stop::Missing(Error::new(format!("`link` is required, since {} is new", self.name)));
        let link = group.link.as_ref().ok_or_else(lacks_link)?;
        locate(host, self.path.0.as_ref(), Follow::Yes)?.existing()?;
        let follower = |(name, path)| Some(sh!("--slave {} {} {}", group.links.get::<String>(name)?, name, path));
        let followers = Script::words(choice.followers.iter().filter_map(follower));
        let priority = choice.priority.to_string();
        remedy.add(
            sh!("update-alternatives --install {} {} {} {} {}", link, self.name, self.path, priority, followers),
            format!("register {} with priority {priority}", self.path),
        );
        Ok(())
    }
}
