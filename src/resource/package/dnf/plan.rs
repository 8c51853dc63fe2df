//! From rpm's database to dnf's commands, which are then tried or run.

use std::sync::Arc;

use bstr::ByteSlice;

use super::{Dnf, State};
use crate::host::{Host, Outcome, Plan, Planned, Stop};
use crate::remote::Script;
use crate::resource::package::query::{after_writes, scratch_folder};
use crate::resource::package::request::fits;
use crate::resource::package::rpm::{Installed, Rpm, parse_row, versions};
use crate::resource::package::transaction::{judge, run, show, switches};
use crate::resource::package::version;
use crate::resource::system::query::Query;
use crate::resource::transfer::login::{has_login, printing_from};
use crate::template::Value;
use crate::{fields, sh};

impl Dnf {
    /// The names that no package has, and that one which is there provides. `dnf install` might upgrade that one.
    fn provided(&self, host: &mut Host<'_>, program: &Script, packages: &[Installed]) -> Planned<Vec<&String>> {
        let is_capability = |name: &&String| {
            !self.removes()
                && !name.contains(['@', '*', ' ', ':'])
                && !name.ends_with(".rpm")
                && !packages.iter().any(|package| name.starts_with(&package.name) && package.spellings().contains(name))
        };
        let providers = |name: &String| {
            Query::<true>(sh!("rpm --root {} -q --queryformat '%{NAME}\\n' --whatprovides {}", self.installroot, name))
        };
        let names: Vec<_> = self.name.iter().filter(is_capability).collect();
        names.iter().for_each(|name| host.want(&providers(name)));
        let mut provided = Vec::new();
        for name in names {
            let output = host.get(&providers(name))?;
            if output.stdout.lines().any(|line| packages.iter().any(|package| package.name.as_bytes() == line)) {
                after_writes(host)?;
                let namesakes =
                    Query::<false>(sh!("{}\n_dnf -q repoquery --queryformat '%{name}\\n' {}", program, name));
                let namesakes = host.get(&namesakes)?;
                let is_package = namesakes.stdout.lines().any(|line| line == name.as_bytes());
                provided.extend((namesakes.status == 0 && !is_package).then_some(name));
            }
        }
        Ok(provided)
    }

    /// dnf's commands for what the database does not show to be so already.
    fn commands(&self, packages: &[Installed], provided: &[&String]) -> Vec<Script> {
        let spellings: Vec<_> = packages.iter().flat_map(Installed::spellings).collect();
        let is_there = |name: &&String| match self.removes() {
            true => name.contains(['@', '/', '(', '<', '>', '=']) || spellings.iter().any(|its| fits(name, its)),
            false => *name == "*" || spellings.contains(name) || provided.contains(name),
        };
        let (there, missing): (Vec<_>, Vec<_>) = self.name.iter().partition(is_there);
        let flags = switches([
            (self.allowerasing, "--allowerasing"),
            (self.skip_broken, "--skip-broken"),
            (self.download_only, "--downloadonly"),
        ]);
        let folder =
            self.download_dir.iter().filter(|_| self.download_only).map(|folder| format!("--destdir={folder}"));
        let flags = sh!("{} {}", flags, Script::words(folder));
        let command = |verb: Script, names: &[&String]| (!names.is_empty()).then(|| self.command(&verb, names));
        let (install, kinds) =
            (sh!("install {}", flags), switches([(self.security, "--security"), (self.bugfix, "--bugfix")]));
        let commands = match self.state {
            _ if self.name.is_empty() => {
                [self.autoremove.then(|| sh!("autoremove")), self.update_cache.then(|| sh!("makecache"))]
            }
            _ if self.removes() => [command(sh!("remove"), &there), None],
            Some(State::Latest) => {
                // A glob may match packages that are there, and others too.
                let globs = missing.iter().filter(|name| spellings.iter().any(|its| fits(name, its)));
                let upgraded: Vec<_> = there.iter().chain(globs).copied().collect();
                [
                    command(install, &missing).filter(|_| !self.update_only),
                    command(sh!("upgrade {} {}", flags, kinds), &upgraded),
                ]
            }
            _ => {
                let wanted = missing.into_iter().filter(|name| self.allow_downgrade || !is_superseded(name, packages));
                [command(install, &wanted.collect::<Vec<_>>()), None]
            }
        };
        commands.into_iter().flatten().collect()
    }

    /// What it takes a login to get is fetched beforehand, which keeps the login out of dnf's arguments.
    fn command(&self, verb: &Script, names: &[&String]) -> Script {
        let (private, public): (Vec<&String>, Vec<&String>) = names.iter().partition(|name| has_login(name));
        let dnf = sh!("_dnf $_answer {} {}", verb, Script::words(public));
        if private.is_empty() {
            return dnf;
        }
        let fetch = |(number, url): (u32, &String)| {
            sh!(r#"{} >"$_folder"/{}.rpm || exit"#, printing_from(url, self.validate_certs), number)
        };
        let fetching: Script = (0..).zip(private).map(fetch).collect();
        sh!("({}\n{}\n{} \"$_folder\"/*.rpm)", scratch_folder(), fetching, dnf)
    }

    pub(super) fn plan(self: &Arc<Self>, host: &mut Host<'_>, program: &Script) -> Planned<Plan> {
        let database = Rpm(self.installroot.clone());
        let before = host.get(&database)?;
        let commands = self.commands(&before, &self.provided(host, program, &before)?);
        if commands.is_empty() {
            return Ok(Plan::Done(summarized(Outcome::default(), &before, &before)));
        }
        if host.is_check() {
            if self.download_only || self.update_cache {
                return Err(Stop::Unknown("check mode downloads nothing".into()));
            }
            let mut after = (*before).clone();
            for command in &commands {
                let output = host.get(&Query::<false>(sh!("{}\n_answer=--assumeno; {}", program, command)))?;
                let text = output.stdout.to_str_lossy();
                if output.status != 0 && !text.contains("Transaction Summary") {
                    return Err(Stop::Missing(output.complaint()));
                }
                imagine(&mut after, &text);
            }
            let changed = show(host, &versions(&before), &versions(&after));
            let outcome = summarized(Outcome { changed, ..Outcome::default() }, &before, &after);
            if changed {
                host.reach_unknown();
                host.predict(database, before, Arc::new(after));
            }
            return Ok(Plan::Done(outcome));
        }
        let lines = commands.iter().map(|command| sh!("_answer=--assumeyes; {} || exit", command));
        let dnf = self.clone();
        run([program.clone()].into_iter().chain(lines).collect(), self.lock_timeout, move |host, output| {
            let after = host.get(&database)?;
            let left = after.iter().find(|package| dnf.removes() && dnf.name.contains(&package.name));
            let unmet = left.map(|package| format!("{} is still there", package.name));
            let mut outcome = judge(host, output, (&versions(&before), &versions(&after)), unmet);
            let fetched =
                output.stdout.lines().any(|line| line.contains_str(".rpm ") && !line.starts_with(b"[SKIPPED]"));
            outcome.changed |= dnf.download_only && fetched;
            Ok(Plan::Done(summarized(outcome, &before, &after)))
        })
    }
}

/// Whether `name` is like `tree-1.8`, and a later version is installed.
fn is_superseded(name: &str, packages: &[Installed]) -> bool {
    packages.iter().any(|package| {
        let asked = name.strip_prefix(&package.name).and_then(|rest| rest.strip_prefix('-'));
        let asked =
            asked.filter(|asked| asked.starts_with(|c: char| c.is_ascii_digit()) && !asked.contains(['*', ':']));
        asked.is_some_and(|asked| version::compare(&format!("{}-{}", package.version, package.release), asked).is_gt())
    })
}

/// Applies the table of a transaction that dnf was not allowed to carry out.
fn imagine(packages: &mut Vec<Installed>, text: &str) {
    let mut heading = "";
    for line in text.lines().take_while(|line| !line.starts_with("Transaction Summary")) {
        if !line.starts_with(' ') {
            heading = line.split([' ', ':']).next().unwrap_or_default();
        } else if let Some(package) = parse_row(line).filter(|package| package.name != "replacing")
            && ["Installing", "Upgrading", "Downgrading", "Removing"].contains(&heading)
        {
            packages.retain(|old| (&old.name, &old.architecture) != (&package.name, &package.architecture));
            packages.extend((heading != "Removing").then_some(package));
        }
    }
}

fn summarized(mut outcome: Outcome, before: &[Installed], after: &[Installed]) -> Outcome {
    let (before, after) = (versions(before), versions(after));
    let installed = after.keys().filter(|name| !before.contains_key(*name)).map(|name| format!("Installed: {name}"));
    let removed = before.keys().filter(|name| !after.contains_key(*name)).map(|name| format!("Removed: {name}"));
    outcome.result.extend(fields! {"results" => Value::from_iter(installed.chain(removed))});
    let failures = outcome.failure.iter().map(|error| error.message.as_str());
    outcome.result.extend(fields! {"failures" => Value::from_iter(failures)});
    if outcome.failure.is_none() {
        outcome.result.extend(fields! {"rc" => 0, "msg" => if outcome.changed { "" } else { "Nothing to do" }});
    }
    outcome
}
