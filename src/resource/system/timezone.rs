use std::path::{Component, Path};

use super::values::Name;
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, Stop, planner};
use crate::resource::file::{Digest, Follow, Kind, TextFile, link, locate};
use crate::resource::{Controller, Module};
use crate::{bail, fields};

const ZONES: &str = "/usr/share/zoneinfo";

choices! {
    pub enum Clock { Local = "local", Utc = "UTC" }
}

parameters! {
    /// Sets the time zone, and what the hardware clock is taken to show.
    pub struct Timezone {
        /// The zone, such as `Europe/Oslo`.
        name: Option<Name>,
        /// Whether the hardware clock keeps local time or UTC.
        hwclock | rtc: Option<Clock>,
    }
}

impl Module for Timezone {
    const NAMES: &[&str] = &["community.general.timezone"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        match &self.name {
            None if self.hwclock.is_none() => bail!("one of `name` and `hwclock` is required"),
            Some(name) if !Path::new(&name.0).components().all(|part| matches!(part, Component::Normal(_))) => {
                bail!("`name`: `{name}` cannot be a time zone")
            }
            _ => {}
        }
        Ok(planner(move |host| {
            self.name.iter().try_for_each(|name| set_zone(host, &name.0))?;
            self.hwclock.iter().try_for_each(|clock| set_clock(host, *clock))?;
            Plan::returning(fields! {})
        }))
    }
}

fn set_zone(host: &mut Host<'_>, name: &str) -> Planned<()> {
    let path = Path::new(ZONES).join(name);
    TextFile::want(host, "/etc/timezone");
    let (current, zone) = (locate(host, Path::new("/etc/localtime"), Follow::No), locate(host, &path, Follow::Yes));
    let (current, zone) = (current?, zone?);
    if zone.inode.as_ref().is_none_or(|inode| inode.kind != Kind::File) {
        return Err(Stop::Missing(Error::new(format!("the host has no time zone {name} in {ZONES}"))));
    }
    let is_set = match current.inode.as_ref().map(|inode| &inode.kind) {
        Some(Kind::Link(target)) => target.ends_with(Path::new("zoneinfo").join(name)),
        Some(Kind::File) => host.get(&Digest(current.path.clone()))? == host.get(&Digest(zone.path))?,
        _ => false,
    };
    if !is_set {
        link(host, &current, &path)?;
    }
    let mut named = TextFile::open(host, "/etc/timezone")?;
    if named.at.inode.is_some() {
        named.lines = vec![name.into()];
    }
    named.save(host)
}

/// The third line of /etc/adjtime says which it is. Without one it is UTC.
fn set_clock(host: &mut Host<'_>, clock: Clock) -> Planned<()> {
    let mut file = TextFile::open(host, "/etc/adjtime")?;
    let wanted = if clock == Clock::Local { "LOCAL" } else { "UTC" };
    if file.lines.get(2).map_or("UTC", |line| line.trim()) != wanted {
        let line = |index: usize, default: &str| file.lines.get(index).cloned().unwrap_or(default.into());
        file.lines = vec![line(0, "0.0 0 0"), line(1, "0"), wanted.into()];
    }
    file.save(host)
}
