use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::ByteSlice;
use itertools::Itertools;

use super::command::split_words;
use super::query::Query;
use super::remedy::{Remedied, Remedy};
use super::values::{Line, Name};
use crate::error::{Error, Result};
use crate::host::{Fact, Host, Plan, Planned, Planner, Probe, Stop};
use crate::remote::Script;
use crate::resource::file::TextFile;
use crate::resource::parameters::Presence;
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

choices! {
    pub enum Persistence { Disabled = "disabled", Absent = "absent", Present = "present" }
}

parameters! {
    /// Loads or unloads a kernel module.
    pub struct Modprobe {
        /// The module.
        name: Name,
        /// Its options, as `name=value` words.
        params: Line = "",
        /// Whether it is to be loaded.
        state: Presence = "present",
        /// Whether it and its options are to be loaded at boot. `disabled` leaves that as it is.
        persistent: Persistence = "disabled",
    }
}

/// A module by its name with underscores.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct KernelModule(String);

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Loaded,
    BuiltIn,
    Unloaded,
}

impl KernelModule {
    fn of(name: &str) -> KernelModule {
        KernelModule(name.trim().replace('-', "_"))
    }
}

impl Fact for KernelModule {
    type State = Status;

    fn probes(modules: &[KernelModule]) -> Vec<Probe<KernelModule>> {
        let scripts = [
            sh!("[ ! -e /proc/modules ] || cat /proc/modules"),
            sh!(r#"_name=/lib/modules/$(uname -r)/modules.builtin; [ ! -e "$_name" ] || cat "$_name""#),
        ];
        vec![Probe::shell(modules, scripts, |modules, [loaded, built_in]| {
            let (loaded, built_in) = (loaded.success()?.to_str_lossy(), built_in.success()?.to_str_lossy());
            let built_in = built_in.replace('-', "_");
            let status = |KernelModule(name): &KernelModule| match () {
                _ if loaded.lines().any(|line| line.split(' ').next() == Some(name)) => Status::Loaded,
                _ if built_in.contains(&format!("/{name}.ko\n")) => Status::BuiltIn,
                _ => Status::Unloaded,
            };
            Ok(modules.iter().map(|module| Ok(status(module))).collect())
        })]
    }
}

impl Module for Modprobe {
    const NAMES: &[&str] = &["community.general.modprobe"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        self.options()?;
        if self.name.0.contains('/') {
            bail!("`name` must be a module's name, not a path");
        }
        Ok(self.into_planner())
    }
}

impl Remedied for Modprobe {
    fn remedy(&self, host: &mut Host<'_>) -> Planned<Remedy> {
        let (module, mut remedy) = (KernelModule::of(&self.name.0), Remedy::none(format!("module {}", self.name)));
        let before = host.get(&module)?;
        let after = match (self.state, before) {
            (Presence::Present, Status::Unloaded) => {
                // A dry run knows aliases, and prints nothing for what is loaded under another name.
                let trial = Query::<false>(sh!("modprobe -nv -- {}", self.name)).output(host)?;
                match trial.success() {
                    Err(error) => return Err(Stop::Missing(error)),
                    Ok(steps) if steps.is_empty() && host.predicted(&module).is_none() => return Ok(remedy),
                    Ok(_) => remedy.add(sh!("modprobe -- {} {}", self.name, Script::words(self.options()?)), "load"),
                }
                Status::Loaded
            }
            (Presence::Absent, Status::Loaded) => {
                remedy.add(sh!("modprobe -r -- {}", self.name), "unload");
                Status::Unloaded
            }
            (Presence::Absent, Status::BuiltIn) => {
                return Err(Error::new(format!("{} is built into the kernel", self.name)).into());
            }
            _ => return Ok(remedy),
        };
        if host.is_check() {
            host.predict(module, before, after);
        }
        Ok(remedy)
    }

    fn finish(&self, host: &mut Host<'_>) -> Planned<Plan> {
        if self.persistent != Persistence::Disabled {
            self.persist(host)?;
        }
        Plan::returning(fields! {"name" => &self.name.0, "params" => &self.params.0, "state" => self.state.to_string()})
    }
}

impl Modprobe {
    fn options(&self) -> Result<Vec<String>> {
        Ok(split_words(&self.params.0).ok_or("`params` has a quote that is never closed")?)
    }

    fn persist(&self, host: &mut Host<'_>) -> Planned<()> {
        let (module, is_wanted) = (KernelModule::of(&self.name.0), self.persistent == Persistence::Present);
        let loading = is_wanted.then(|| self.name.0.clone());
        self.keep(host, "/etc/modules-load.d", loading, |line| KernelModule::of(line) == module)?;
        let options = is_wanted.then(|| format!("options {} {}", self.name, self.params.0.trim()));
        if is_wanted && self.params.0.trim().is_empty() {
            return Ok(());
        }
        self.keep(host, "/etc/modprobe.d", options, |line| {
            matches!(line.split_whitespace().collect::<Vec<_>>()[..], ["options", name, ..] if KernelModule::of(name) == module)
        })
    }

    /// Unless a folder's files say the same, leaves `wanted` as their one line about the module, and comments out others.
    fn keep(
        &self,
        host: &mut Host<'_>,
        folder: &str,
        mut wanted: Option<String>,
        is_about: impl Fn(&str) -> bool,
    ) -> Planned<()> {
        let own = PathBuf::from(format!("{folder}/{}.conf", self.name));
        let listed = Query::<true>(sh!("printf '%s\\0' {}/*.conf", folder)).text(host)?;
        let mut paths: Vec<_> = listed.split_terminator('\0').map(PathBuf::from).filter(|path| *path != own).collect();
        paths.push(own.clone());
        paths.iter().for_each(|path| TextFile::want(host, path));
        let files: Vec<_> = paths.iter().map(|path| TextFile::open(host, path)).try_collect()?;
        let found = files.iter().flat_map(|file| &file.lines).filter(|line| is_about(line)).collect_vec();
        // modprobe joins the options of all lines about a module.
        let options = |lines: &[&String]| -> BTreeSet<String> {
            lines.iter().flat_map(|line| line.split_whitespace().skip(2)).map(str::to_owned).collect()
        };
        if wanted.as_ref().is_some_and(|wanted| !found.is_empty() && options(&found) == options(&[wanted])) {
            return Ok(());
        }
        for (path, mut file) in paths.into_iter().zip(files) {
            for line in file.lines.iter_mut().filter(|line| is_about(line)) {
                if wanted.take_if(|wanted| wanted.split_whitespace().eq(line.split_whitespace())).is_none() {
                    line.insert(0, '#');
                }
            }
            file.lines.extend(wanted.take_if(|_| path == own));
            file.save(host)?;
        }
        Ok(())
    }
}
