//! From dpkg's database to the work that is left, which is then simulated or done.

use std::sync::Arc;

use bstr::ByteSlice;

use super::command::Work;
use super::{State, Task};
use crate::error::Error;
use crate::host::{Diff, Host, Outcome, Plan, Planned, Stop};
use crate::remote::{Output, Script};
use crate::resource::package::apt_lists::{Candidate, Freshness};
use crate::resource::package::dpkg::{Database, Dpkg, control_field};
use crate::resource::package::query::after_writes;
use crate::resource::package::request::{Bound, Request};
use crate::resource::package::transaction::{judge, printed, run, show};
use crate::resource::package::version::compare;
use crate::resource::system::query::Query;
use crate::template::value::Fields;
use crate::{fields, sh};

/// What became of the package lists in this task.
#[derive(Clone, Copy, PartialEq)]
enum Lists {
    Kept,
    Refreshed {
        differ: bool,
    },
    /// Check mode has left out a refresh.
    Due,
}

const NOT_REFRESHED: &str = "check mode does not refresh the package lists";

impl Lists {
    fn excuse(self, stop: Stop) -> Stop {
        match stop {
            Stop::Missing(error) if self == Lists::Due => {
                Stop::Unknown(format!("{}, but {NOT_REFRESHED}", error.message))
            }
            stop => stop,
        }
    }
}

impl Task {
    pub(super) fn plan(self: &Arc<Self>, host: &mut Host<'_>) -> Planned<Plan> {
        host.want(&Dpkg);
        host.want(&Freshness);
        if self.apt.state == State::Latest {
            self.requests.iter().for_each(|request| host.want(&self.candidate(&request.name)));
        }
        let valid = self.apt.cache_valid_time;
        if !self.apt.update_cache.unwrap_or(valid > 0) || host.get(&Freshness)?.seconds < valid {
            return self.converge(host, Lists::Kept);
        }
        if host.is_check() {
            return self.converge(host, Lists::Due);
        }
        let task = self.clone();
        self.apt.retries.refresh(&self.exports, self.apt.lock_timeout, move |host, differ| {
            host.want(&Freshness);
            task.converge(host, Lists::Refreshed { differ: differ? })
        })
    }

    fn converge(self: &Arc<Self>, host: &mut Host<'_>, lists: Lists) -> Planned<Plan> {
        let before = host.get(&Dpkg)?;
        let work = self.work(host, &before).map_err(|stop| lists.excuse(stop))?;
        let result = fields! {
            "cache_updated" => lists == Lists::Refreshed { differ: true },
            "cache_update_time" => host.get(&Freshness)?.updated,
        };
        let downloads = self.downloads(host)?;
        if host.is_check() {
            return self.predict(host, before, &work, (lists, downloads), result);
        }
        if work.commands.is_empty() && work.adopted.is_empty() && downloads == 0 {
            let changed = self.only_refreshes() && lists == Lists::Refreshed { differ: true };
            if changed {
                host.show(Diff::new("package lists").note("refreshed"));
            }
            return Ok(Plan::Done(Outcome { result, changed, ..Outcome::default() }));
        }
        let task = self.clone();
        run(self.script(&work), self.apt.lock_timeout, move |host, output| {
            let after = host.get(&Dpkg)?;
            let deleted = downloads.saturating_sub(task.downloads(host)?);
            let mut outcome = judge(host, output, (&before.versions(), &after.versions()), task.unmet(&after));
            outcome.changed |= show_deleted(host, deleted);
            outcome.result.extend(result.clone());
            Ok(Plan::Done(outcome))
        })
    }

    fn only_refreshes(&self) -> bool {
        self.requests.is_empty() && self.apt.deb.is_none() && self.general_command().is_none()
    }

    /// How many downloaded files the task would delete.
    fn downloads(&self, host: &mut Host<'_>) -> Planned<usize> {
        let script = match (self.apt.clean, self.apt.autoclean) {
            (true, _) => sh!("find /var/cache/apt/archives -maxdepth 1 -name '*.deb' | sed 's/^/Del /'"),
            (_, true) => sh!("apt-get --simulate autoclean"),
            _ => return Ok(0),
        };
        Ok(host.get(&Query::<false>(script))?.success()?.lines().filter(|line| line.starts_with(b"Del ")).count())
    }

    fn candidate(&self, name: &str) -> Candidate {
        Candidate { release: self.apt.default_release.clone(), name: name.into() }
    }

    fn offered(&self, host: &mut Host<'_>, name: &str) -> Planned<Option<String>> {
        host.want(&self.candidate(name));
        after_writes(host)?;
        host.get(&self.candidate(name))
    }

    fn work(&self, host: &mut Host<'_>, database: &Database) -> Planned<Work> {
        if self.apt.deb.is_some() {
            return self.file_work(host, database);
        }
        let (mut words, mut adopted) = (Vec::new(), Vec::new());
        for request in &self.requests {
            match self.apt.state {
                State::Absent => words.extend(request.leftovers(database, self.apt.purge)),
                State::BuildDep => words.push(request.word()),
                _ if !self.is_met(host, database, request)? => {
                    self.refuse_if_too_old(host, request)?;
                    words.push(request.word());
                }
                _ => {}
            }
            let is_wanted = matches!(self.apt.state, State::Present | State::Latest) && !self.apt.only_upgrade;
            if is_wanted && database.installed(&request.name).is_some_and(|record| record.is_automatic) {
                adopted.push(request.name.clone());
            }
        }
        let verb = match self.apt.state {
            State::Absent => "remove",
            State::BuildDep => "build-dep",
            _ => "install",
        };
        // A glob may match packages that are there, which `present` must leave at their versions.
        let keeps = self.apt.state == State::Present && !self.apt.only_upgrade;
        let is_unbound = |request: &Request| request.bound == Bound::Any;
        if keeps && self.requests.iter().all(is_unbound) {
            return Ok(Work { commands: Vec::from_iter(self.command(keeping(), &words, database)), adopted });
        }
        let globs = self.requests.iter().filter(|request| keeps && request.is_glob() && is_unbound(request));
        let globs: Vec<_> = globs.map(Request::word).collect();
        let (globs, named): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| globs.contains(word));
        let globs = (!globs.is_empty()).then(|| sh!("{} {}", keeping(), Script::words(globs)));
        let commands = self.command(sh!("{}", verb), &named, database).into_iter().chain(globs).collect();
        Ok(Work { commands, adopted })
    }

    fn command(&self, verb: Script, words: &[String], database: &Database) -> Option<Script> {
        if words.is_empty() {
            let stands_alone = self.requests.is_empty() || self.apt.state == State::Fixed;
            return self.general_command().filter(|_| stands_alone);
        }
        // apt would pass over a half-installed package that it is told not to upgrade.
        let is_broken =
            |word: &String| database.get(word).is_some_and(|record| record.has_files() && !record.is_installed());
        let mends = self.apt.state == State::Present && words.iter().any(is_broken);
        Some(sh!("{} {}", if mends { sh!("install") } else { verb }, Script::words(words)))
    }

    /// apt takes no lower bound, and would install what it has.
    fn refuse_if_too_old(&self, host: &mut Host<'_>, request: &Request) -> Planned<()> {
        let Bound::AtLeast(least) = &request.bound else { return Ok(()) };
        match self.offered(host, &request.name)?.filter(|offered| compare(offered, least).is_lt()) {
            Some(offered) => Err(Stop::Missing(Error::new(format!(
                "the newest {} is {offered}, not {least} or later",
                request.name
            )))),
            None => Ok(()),
        }
    }

    fn is_met(&self, host: &mut Host<'_>, database: &Database, request: &Request) -> Planned<bool> {
        if !request.is_plain() {
            return Ok(false);
        }
        let (name, wants_newest) = (database.key(&request.name), self.apt.state == State::Latest);
        Ok(match database.installed(name) {
            Some(record) if !request.accepts(record) => false,
            Some(record) if wants_newest => {
                let newer = |offered: String| compare(&offered, &record.version).is_gt();
                !self.offered(host, name)?.is_some_and(newer)
            }
            Some(_) => true,
            None if self.apt.only_upgrade => true,
            None => !wants_newest && database.is_provided(name) && self.offered(host, name)?.is_none(),
        })
    }

    fn file_work(&self, host: &mut Host<'_>, database: &Database) -> Planned<Work> {
        after_writes(host)?;
        let output = host.get(&Query::<false>(sh!("{}\ndpkg-deb --field \"$_deb\"", self.preamble())))?;
        let control = match output.success() {
            Ok(control) => control.to_str_lossy(),
            Err(error) if host.is_check() && host.settled("the file").is_err() => {
                return Err(Stop::Unknown(error.message));
            }
            Err(error) => return Err(Stop::Missing(error.within("`deb` cannot be read"))),
        };
        let [name, architecture, version] =
            ["Package", "Architecture", "Version"].map(|name| control_field(&control, name).unwrap_or_default());
        let is_there = database.installed(&format!("{name}:{architecture}")).is_some_and(|its| its.version == version);
        Ok(Work { commands: Vec::from_iter((!is_there).then(|| sh!(r#"install "$_deb""#))), ..Work::default() })
    }

    fn unmet(&self, database: &Database) -> Option<String> {
        self.requests.iter().find_map(|request| match (self.apt.state, database.installed(&request.name)) {
            (State::Absent, _) => {
                request.leftovers(database, self.apt.purge).pop().map(|name| format!("{name} is still there"))
            }
            (State::BuildDep, _) => None,
            (_, Some(record)) => {
                (!request.accepts(record)).then(|| format!("{} is at {}", request.name, record.version))
            }
            (_, None) if request.is_glob() || self.apt.only_upgrade || database.is_provided(&request.name) => None,
            (_, None) => Some(format!("{} is not installed", request.name)),
        })
    }

    fn predict(
        &self,
        host: &mut Host<'_>,
        before: Arc<Database>,
        work: &Work,
        (lists, downloads): (Lists, usize),
        mut result: Fields,
    ) -> Planned<Plan> {
        let mut after = (*before).clone();
        for command in &work.commands {
            let output = self.simulate(host, command, lists)?;
            output.stdout.to_str_lossy().lines().for_each(|line| after.imagine(line));
            result.extend(printed(&output));
        }
        // The simulation knows nothing of what earlier tasks would have done.
        for request in &self.requests {
            match self.apt.state {
                State::Absent => {
                    request.leftovers(&after, self.apt.purge).iter().for_each(|name| _ = after.packages.remove(name))
                }
                State::Present | State::Latest if !self.apt.only_upgrade => {
                    let key = after.key(&request.name);
                    let found = host.found(&Dpkg)?.installed(key).cloned().filter(|_| after.installed(key).is_none());
                    after.packages.extend(found.map(|record| (key.to_owned(), record)));
                    after.packages.get_mut(key).into_iter().for_each(|record| record.is_automatic = false);
                }
                _ => {}
            }
        }
        let changed = show(host, &before.versions(), &after.versions()) | show_deleted(host, downloads);
        let follows_lists = self.apt.state == State::Latest || (self.requests.is_empty() && self.apt.deb.is_none());
        if lists == Lists::Due && follows_lists && !changed {
            return Err(Stop::Unknown(NOT_REFRESHED.into()));
        }
        if changed || lists == Lists::Due {
            host.reach_unknown();
        }
        if changed {
            host.predict(Dpkg, before, Arc::new(after));
        }
        Ok(Plan::Done(Outcome { result, changed, ..Outcome::default() }))
    }

    fn simulate(&self, host: &mut Host<'_>, command: &Script, lists: Lists) -> Planned<Arc<Output>> {
        let output = host.get(&Query::<false>(self.simulation(command)))?;
        output.success().map_err(|error| lists.excuse(Stop::Missing(error)))?;
        Ok(output)
    }
}

fn keeping() -> Script {
    sh!("install --no-upgrade")
}

fn show_deleted(host: &mut Host<'_>, count: usize) -> bool {
    if count > 0 {
        host.show(Diff::new("downloaded packages").note(format!("{count} deleted")));
    }
    count > 0
}
