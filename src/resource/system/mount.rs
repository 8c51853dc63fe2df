//! File systems: a line in fstab, and what is mounted.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::remedy::Remedy;
use super::values::{Line, Name};
use crate::error::Result;
use crate::host::{Difference, Fact, Host, Plan, Planned, Planner, Probe, planner};
use crate::remote::Script;
use crate::resource::file::{Attributes, Follow, Located, TextFile, locate};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

choices! {
    pub enum State {
        Absent = "absent", AbsentFromFstab = "absent_from_fstab", Mounted = "mounted", Present = "present",
        Unmounted = "unmounted", Remounted = "remounted", Ephemeral = "ephemeral",
    }
}

parameters! {
    /// Manages a file system in fstab, and mounts or unmounts it.
    pub struct Mount {
        /// The mount point.
        path | name: PathBuf,
        /// `present` and `absent_from_fstab` only edit fstab. `unmounted`, `remounted` and `ephemeral` leave it alone.
        /// `mounted` and `absent` do both.
        state: State,
        /// The device or share.
        src: Option<Line>,
        /// The kind of file system.
        fstype: Option<Name>,
        /// The mount options.
        opts: Option<Line>,
        /// Keep `opts` out of all output.
        opts_no_log: bool = false,
        /// The fifth field of fstab.
        dump: u32 = 0,
        /// The sixth field of fstab.
        passno: u32 = 0,
        /// Mount it at boot. False adds `noauto`.
        boot: bool = true,
        /// The file to use.
        fstab: PathBuf = "/etc/fstab",
        /// Keep a dated copy of fstab when it changes.
        backup: bool = false,
    }
}

/// The source of what is mounted at a path, as fstab would spell both.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct MountedAt(String);

impl Fact for MountedAt {
    type State = Option<String>;

    fn probes(points: &[MountedAt]) -> Vec<Probe<MountedAt>> {
        vec![Probe::shell(points, [sh!("cat /proc/self/mounts")], |points, [output]| {
            let table = output.success()?.to_str_lossy();
            let rows: Vec<_> = table.lines().filter_map(fields_of).collect();
            let source = |point: &MountedAt| rows.iter().rfind(|row| row[1] == point.0).map(|row| row[0].to_owned());
            Ok(points.iter().map(|point| Ok(source(point))).collect())
        })]
    }

    fn differences(&self, predicted: &Option<String>, found: &Option<String>) -> Vec<Difference> {
        let word = |source: &Option<String>| if source.is_some() { "mounted" } else { "unmounted" };
        Difference::between(&self.0, word(predicted), word(found)).into_iter().collect()
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\134").replace(' ', r"\040").replace('\t', r"\011").replace('\n', r"\012")
}

/// The six fields of a line, with the defaults of those that it leaves out.
fn fields_of(line: &str) -> Option<[&str; 6]> {
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    let required = [words.next()?, words.next()?, words.next()?];
    let [options, dump, pass] = ["defaults", "0", "0"].map(|default| words.next().unwrap_or(default));
    Some([required[0], required[1], required[2], options, dump, pass])
}

impl Module for Mount {
    const NAMES: &[&str] = &["ansible.posix.mount"];

    fn prepare(mut self, _: &Controller<'_>) -> Result<Planner> {
        self.opts = self.opts.filter(|options| !options.0.is_empty());
        self.src = self.src.filter(|source| !source.0.is_empty());
        if matches!(self.state, State::Mounted | State::Present | State::Ephemeral) && self.line().is_none() {
            bail!("`state: {}` needs `src` and `fstype`", self.state);
        }
        let acts = matches!(self.state, State::Mounted | State::Ephemeral | State::Remounted | State::Unmounted);
        if acts && !self.path.is_absolute() && !matches!(self.path.to_str(), Some("none" | "swap")) {
            bail!("`path` must be absolute, or `none` for swap");
        }
        for Line(options) in self.opts.iter() {
            options.split(',').filter_map(|option| option.strip_prefix("password=")).for_each(crate::secret::register);
            if self.opts_no_log {
                crate::secret::register(options);
            }
        }
        Ok(planner(move |host| self.plan(host)))
    }
}

impl Mount {
    fn point(&self) -> String {
        escape(&self.path.to_string_lossy())
    }

    fn options(&self) -> String {
        let options = self.opts.as_ref().map_or("defaults".into(), |options| escape(&options.0));
        let has_noauto = options.split(',').any(|option| option == "noauto");
        if self.boot || has_noauto { options } else { format!("{options},noauto") }
    }

    fn line(&self) -> Option<String> {
        let (source, kind) = (escape(&self.src.as_ref()?.0), self.fstype.as_ref()?);
        Some(format!("{source} {} {kind} {} {} {}", self.point(), self.options(), self.dump, self.passno))
    }

    /// Swap areas all have the same mount point, and are told apart by their source.
    fn is_ours(&self, line: &str) -> bool {
        fields_of(line).is_some_and(|[source, point, ..]| {
            Path::new(point) == Path::new(&self.point())
                && (point.starts_with('/') || self.src.as_ref().is_none_or(|own| escape(&own.0) == source))
        })
    }

    fn plan(&self, host: &mut Host<'_>) -> Planned<Plan> {
        host.want(&MountedAt(self.point()));
        TextFile::want(host, &self.fstab);
        let at = locate(host, &self.path, Follow::Yes)?;
        let mut file = TextFile::open(host, &self.fstab)?;
        let listed = file.lines.iter().rfind(|line| self.is_ours(line));
        let old_source = listed.and_then(|line| fields_of(line)).map(|[source, ..]| source.to_owned());
        let is_listed = |line: &String| file.lines.iter().any(|listed| self.is_same(listed, line));
        match (self.state, self.line()) {
            (State::Absent | State::AbsentFromFstab, _) => file.put(None, |line| self.is_ours(line)),
            (State::Present | State::Mounted, Some(line)) if !is_listed(&line) => {
                file.put(Some(line), |line| self.is_ours(line));
            }
            _ => {}
        }
        // Mounting goes first, so that a line which does not work never reaches fstab.
        if self.path.is_absolute() {
            self.mount(host, &at, file.is_edited(), old_source)?;
        }
        let mut result = file.save_as(host, Attributes::NONE, self.backup)?;
        result.extend(fields! {
            "name" => self.path.to_string_lossy(), "fstab" => self.fstab.to_string_lossy(), "opts" => self.options(),
            "src" => self.src.clone().map(|source| source.0), "fstype" => self.fstype.clone().map(|kind| kind.0),
            "dump" => self.dump.to_string(), "passno" => self.passno.to_string(),
        });
        Plan::returning(result)
    }

    fn is_same(&self, listed: &str, wanted: &str) -> bool {
        let without_point = |line| fields_of(line).map(|[source, _, rest @ ..]| (source, rest));
        self.is_ours(listed) && without_point(listed) == without_point(wanted)
    }

    fn mount(&self, host: &mut Host<'_>, at: &Located, is_edited: bool, old_source: Option<String>) -> Planned<()> {
        let (fact, mut remedy) = (MountedAt(escape(&at.path.to_string_lossy())), Remedy::none(at.path.display()));
        let before = host.get(&fact)?;
        let mut after = before.clone();
        match (self.state, &before) {
            (State::Mounted | State::Ephemeral, None) => {
                // The folder is not predicted, since the mount hides it.
                if at.inode.is_none() {
                    remedy.add(sh!("mkdir -p {}", at.path), "make the mount point");
                }
                remedy.add(self.with_own_table(sh!(r#"mount -T "$_table" {}"#, self.path)), "mount");
                after = self.src.as_ref().map(|source| escape(&source.0));
            }
            (State::Mounted, Some(_)) if !is_edited => {}
            (State::Mounted | State::Ephemeral, Some(_)) => {
                remedy.add(self.with_own_table(self.remounting(old_source)), "remount");
            }
            (State::Remounted, _) => {
                let options = self.opts.as_ref().map_or("remount".into(), |options| format!("remount,{options}"));
                let mount = if before.is_some() { sh!("-o {}", options) } else { Script::default() };
                remedy.add(sh!("mount -T {} {} {}", self.fstab, mount, self.path), "remount");
                after.get_or_insert_default();
            }
            (State::Unmounted | State::Absent, Some(_)) => {
                remedy.add(sh!("umount {}", at.path), "unmount");
                after = None;
            }
            _ => {}
        }
        if self.state == State::Absent && is_edited && at.inode.is_some() {
            remedy.add(sh!("rmdir {} 2>/dev/null || :", at.path), "remove the mount point, if it is empty");
        }
        if remedy.apply(host) {
            host.predict(fact, before, after);
        }
        Ok(())
    }

    /// A remount succeeds whatever the source is, so another device, share or folder takes a new mount.
    fn remounting(&self, old_source: Option<String>) -> Script {
        let (path, source) = (&self.path, self.src.as_ref().map_or("", |source| &source.0));
        let image = sh!(r#""$(losetup -nO BACK-FILE "$(findmnt -no SOURCE -M {})" 2>/dev/null)""#, path);
        let is_device = sh!("findmnt -S {} -M {} >/dev/null", source, path);
        let is_same = sh!("{ [ {} -ef {} ] || {} || [ {} -ef {} ]; }", source, path, is_device, source, image);
        let remount = sh!(r#"mount -T "$_table" -o remount {}"#, path);
        let anew = sh!(
            r#"{ umount {} && { mount -T "$_table" {} || { mount -T {} {}; false; }; }; }"#,
            path,
            path,
            self.fstab,
            path
        );
        let is_replaced = source.contains(['/', '=']) && old_source.is_some_and(|old| old != escape(source));
        match self.fstype.as_ref().map(|kind| kind.0.as_str()) {
            _ if self.state == State::Ephemeral => {
                sh!("{} || { echo something else is mounted at {} >&2; exit 1; }; {}", is_same, path, remount)
            }
            _ if is_replaced => sh!("{} && {} || {}", is_same, remount, anew),
            // Unmounting these would lose their files.
            Some("tmpfs" | "ramfs") => remount,
            _ => sh!("{} || {}", remount, anew),
        }
    }

    /// Options may hold a password, so they reach mount in a private table and not as an argument.
    fn with_own_table(&self, command: Script) -> Script {
        let line = Script::printing(format!("{}\n", self.line().unwrap_or_default()).as_bytes());
        sh!(r#"_table=$(mktemp); trap 'rm -f "$_table"' EXIT; {} >"$_table"; {}"#, line, command)
    }
}
