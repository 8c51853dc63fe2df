//! `dnf` and `yum`, and rpm's database.

use std::sync::Arc;

use bstr::ByteSlice;

use super::query::after_writes;
use super::request::fits;
use super::transaction::{Versions, check_name, judge, run, show, switches};
use crate::error::Result;
use crate::host::{Fact, Host, Outcome, Plan, Planned, Planner, Probe, Stop, planner};
use crate::remote::Script;
use crate::resource::system::command::exports;
use crate::resource::system::query::Query;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::{bail, fields, sh};

/// The packages under a root folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rpm(pub String);

#[derive(Clone, PartialEq)]
pub struct Installed {
    pub name: String,
    pub architecture: String,
    pub epoch: Option<u32>,
    pub version: String,
    pub release: String,
}

impl Installed {
    /// `full` is like `1:2.4-1.el9`.
    fn new(name: &str, architecture: &str, full: &str) -> Option<Installed> {
        let (epoch, rest) = full.split_once(':').unwrap_or(("", full));
        let (version, release) = rest.rsplit_once('-')?;
        let [name, architecture, version, release] = [name, architecture, version, release].map(str::to_owned);
        Some(Installed { name, architecture, epoch: epoch.parse().ok(), version, release })
    }

    fn spellings(&self) -> [String; 7] {
        let Installed { name, architecture, version, release, .. } = self;
        let epoch = self.epoch.unwrap_or(0);
        [
            name.clone(),
            format!("{name}.{architecture}"),
            format!("{name}-{version}"),
            format!("{name}-{version}-{release}"),
            format!("{name}-{epoch}:{version}-{release}"),
            format!("{name}-{epoch}:{version}-{release}.{architecture}"),
            format!("{name}-{version}-{release}.{architecture}"),
        ]
    }
}

impl Fact for Rpm {
    type State = Arc<Vec<Installed>>;
    const LASTING: bool = true;

    fn probes(roots: &[Rpm]) -> Vec<Probe<Rpm>> {
        let format = r"%{NAME} %{ARCH} %{EPOCH}:%{VERSION}-%{RELEASE}\n";
        let probe = |root: &Rpm| {
            Probe::single(root, sh!("rpm --root {} -qa --queryformat {}", root.0, format), |_, output| {
                Ok(Arc::new(output.success()?.to_str_lossy().lines().filter_map(parse_row).collect()))
            })
        };
        roots.iter().map(probe).collect()
    }
}

/// A line that starts with a name, an architecture and a version.
fn parse_row(line: &str) -> Option<Installed> {
    let mut words = line.split_whitespace();
    Installed::new(words.next()?, words.next()?, words.next()?)
}

fn versions(packages: &[Installed]) -> Versions {
    packages.iter().map(|package| (package.spellings()[6].clone(), String::new())).collect()
}

choices! {
    pub enum State { Present = "present", Installed = "installed", Latest = "latest", Absent = "absent", Removed = "removed" }
}

choices! {
    pub enum Backend { Auto = "auto", Dnf = "dnf", Dnf4 = "dnf4", Dnf5 = "dnf5", Yum = "yum", Yum4 = "yum4" }
}

parameters! {
    /// Installs, upgrades and removes RPM packages. Returns `results`, `msg` and `rc`.
    pub struct Dnf {
        /// Packages, groups like `@core`, paths or URLs. `*` with `latest` upgrades all.
        name | pkg: Vec<String>,
        /// By default `present`, or `absent` with `autoremove`.
        state: Option<State>,
        /// Change nothing, and list `installed`, `updates`, `available`, `repos` or the packages of a name.
        list: Option<String>,
        /// Repositories to use for this task.
        enablerepo: Vec<String>,
        /// Repositories to leave out.
        disablerepo: Vec<String>,
        /// Plugins to use for this task.
        enable_plugin: Vec<String>,
        /// Plugins to leave out.
        disable_plugin: Vec<String>,
        /// Packages to leave alone.
        exclude: Vec<String>,
        /// Whose exclusions to ignore: `all`, `main` or a repository's.
        disable_excludes: Option<String>,
        /// Another settings file.
        conf_file: Option<String>,
        /// The root folder to install under.
        installroot: String = "/",
        /// Another release.
        releasever: Option<String>,
        /// Refresh the metadata first.
        update_cache | "expire-cache": bool = false,
        /// Use only what has been downloaded.
        cacheonly: bool = false,
        /// With `latest`, install nothing that is not there.
        update_only: bool = false,
        /// Take only security updates.
        security: bool = false,
        /// Take only updates that mend faults.
        bugfix: bool = false,
        /// Go back to an older version that is named.
        allow_downgrade: bool = false,
        /// Remove packages that are in the way.
        allowerasing: bool = false,
        /// Remove dependencies that nothing needs any more.
        autoremove: bool = false,
        /// Insist on the newest version.
        best: Option<bool>,
        /// The reverse of `best`.
        nobest: Option<bool>,
        /// Pass over packages that cannot be installed.
        skip_broken: bool = false,
        /// Install recommended packages too.
        install_weak_deps: bool = true,
        /// Take packages without a trusted signature.
        disable_gpg_check: bool = false,
        /// Check the certificates of repositories.
        sslverify: bool = true,
        /// Check the certificate of a URL in `name`.
        validate_certs: bool = true,
        /// Download the packages, and do not install them.
        download_only: bool = false,
        /// Where `download_only` puts them.
        download_dir: Option<String>,
        /// How many seconds to wait for another process's lock.
        lock_timeout: u64 = 30,
        /// The program. By default dnf, or yum where there is no dnf.
        use_backend: Backend = "auto",
        /// Makes no difference: nothing has to be installed first.
        install_repoquery: bool = true,
    }
}

impl Module for Dnf {
    const NAMES: &[&str] = &["ansible.builtin.dnf", "ansible.builtin.yum", "ansible.builtin.dnf5"];

    fn prepare(mut self, controller: &Controller<'_>) -> Result<Planner> {
        self.name.retain(|name| !name.trim().is_empty());
        self.name.iter().chain(&self.list).try_for_each(|name| check_name(name))?;
        if self.list.is_some() && !self.name.is_empty() {
            bail!("`list` cannot be given along with name");
        }
        if self.best.is_some() && self.nobest.is_some() {
            bail!("`nobest` cannot be given along with best");
        }
        let (program, dnf) = (self.program(&exports(controller.environment)?), Arc::new(self));
        Ok(planner(move |host| match &dnf.list {
            Some(what) => list(host, &program, what),
            None => dnf.plan(host, &program),
        }))
    }
}

impl Dnf {
    fn removes(&self) -> bool {
        self.state.map_or(self.autoremove, |state| matches!(state, State::Absent | State::Removed))
    }

    /// Defines the shell function `_dnf`.
    fn program(&self, exports: &Script) -> Script {
        let program = match self.use_backend {
            Backend::Dnf5 => sh!("dnf5"),
            _ => sh!(r#""$(command -v dnf || echo yum)""#),
        };
        let switches = switches([
            (self.update_cache, "--refresh"),
            (self.cacheonly, "--cacheonly"),
            (self.disable_gpg_check, "--nogpgcheck"),
            (!self.disable_gpg_check, "--setopt=localpkg_gpgcheck=1"),
            (!self.install_weak_deps, "--setopt=install_weak_deps=0"),
            (!self.sslverify || !self.validate_certs, "--setopt=sslverify=0"),
            (!self.autoremove, "--setopt=clean_requirements_on_remove=0"),
        ]);
        let best = self.best.or(self.nobest.map(|nobest| !nobest)).map(|best| format!("best={best}"));
        let root = Some(self.installroot.clone()).filter(|root| root != "/");
        let valued: [(&str, &[String]); 10] = [
            ("disablerepo", &self.disablerepo),
            ("enablerepo", &self.enablerepo),
            ("disableplugin", &self.disable_plugin),
            ("enableplugin", &self.enable_plugin),
            ("exclude", &self.exclude),
            ("disableexcludes", self.disable_excludes.as_slice()),
            ("config", self.conf_file.as_slice()),
            ("releasever", self.releasever.as_slice()),
            ("installroot", root.as_slice()),
            ("setopt", best.as_slice()),
        ];
        let options =
            valued.iter().flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}")));
        let options = sh!("--setopt=exit_on_lock=1 {} {}", switches, Script::words(options));
        sh!("{}\nexport LC_ALL=C.UTF-8; _dnf() { {} {} \"$@\"; }", exports, program, options)
    }

    /// dnf's commands for what the database does not show to be so already.
    fn commands(&self, packages: &[Installed]) -> Vec<Script> {
        let spellings: Vec<_> = packages.iter().flat_map(Installed::spellings).collect();
        let is_there = |name: &&String| match self.removes() {
            true => name.contains(['@', '/', '(', '<', '>', '=']) || spellings.iter().any(|its| fits(name, its)),
            false => *name == "*" || spellings.contains(name),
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
        let command =
            |verb: Script, names: &[&String]| (!names.is_empty()).then(|| sh!("{} {}", verb, Script::words(names)));
        let (install, kinds) =
            (sh!("install {}", flags), switches([(self.security, "--security"), (self.bugfix, "--bugfix")]));
        let commands = match self.state {
            _ if self.name.is_empty() => {
                [self.autoremove.then(|| sh!("autoremove")), self.update_cache.then(|| sh!("makecache"))]
            }
            _ if self.removes() => [command(sh!("remove"), &there), None],
            Some(State::Latest) => [
                command(install, &missing).filter(|_| !self.update_only),
                command(sh!("upgrade {} {}", flags, kinds), &there),
            ],
            _ => {
                let wanted = missing.into_iter().filter(|name| self.allow_downgrade || !is_superseded(name, packages));
                [command(install, &wanted.collect::<Vec<_>>()), None]
            }
        };
        commands.into_iter().flatten().collect()
    }

    fn plan(self: &Arc<Self>, host: &mut Host<'_>, program: &Script) -> Planned<Plan> {
        let database = Rpm(self.installroot.clone());
        let before = host.get(&database)?;
        let commands = self.commands(&before);
        if commands.is_empty() {
            return Ok(Plan::Done(summarized(Outcome::default(), &before, &before)));
        }
        if host.is_check() {
            if self.download_only || self.update_cache {
                return Err(Stop::Unknown("check mode downloads nothing".into()));
            }
            let mut after = (*before).clone();
            for command in &commands {
                let output = host.get(&Query::<false>(sh!("{}\n_dnf --assumeno {}", program, command)))?;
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
        let lines = commands.iter().map(|command| sh!("_dnf --assumeyes {} || exit", command));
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
        asked.is_some_and(|asked| {
            super::version::compare(&format!("{}-{}", package.version, package.release), asked).is_gt()
        })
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
    if outcome.failure.is_none() {
        outcome.result.extend(fields! {"rc" => 0, "msg" => if outcome.changed { "" } else { "Nothing to do" }});
    }
    outcome
}

fn list(host: &mut Host<'_>, program: &Script, what: &str) -> Planned<Plan> {
    let query = |state: &str, which: Script| {
        let format = format!("%{{name}} %{{arch}} %{{epoch}}:%{{version}}-%{{release}} {state} %{{repoid}}\\n");
        sh!("_dnf -q repoquery --queryformat {} {}", format, which)
    };
    let script = match what {
        "repos" | "repositories" => sh!("_dnf -q repolist"),
        "installed" => query("installed", sh!("--installed")),
        "available" => query("available", sh!("--available")),
        "updates" | "upgrades" => query("available", sh!("--upgrades")),
        name => sh!("{} && {}", query("installed", sh!("--installed {}", name)), query("available", sh!("{}", name))),
    };
    after_writes(host)?;
    let output = host.get(&Query::<false>(sh!("{}\n{}", program, script)))?;
    let describe = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        if matches!(what, "repos" | "repositories") {
            return (!line.starts_with("repo id"))
                .then_some(fields! {"repoid" => *words.first()?, "state" => "enabled"});
        }
        let its = parse_row(line)?;
        let (epoch, nevra) = (its.epoch.unwrap_or(0).to_string(), its.spellings()[6].clone());
        Some(fields! {
            "envra" => format!("{epoch}:{nevra}"), "nevra" => nevra, "epoch" => epoch, "name" => its.name,
            "arch" => its.architecture, "version" => its.version, "release" => its.release,
            "yumstate" => *words.get(3)?, "repo" => *words.get(4)?,
        })
    };
    let results =
        Value::from_iter(output.success()?.to_str_lossy().lines().filter_map(describe).map(Value::from_pairs));
    Plan::returning(fields! {"results" => results, "msg" => ""})
}
