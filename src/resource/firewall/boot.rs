//! The file that a system loads its rules from at boot, and merging one chain into it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::chain::{Chain, rule_line};
use super::connection::{Connection, OurConnection};
use super::rules_file::{Command, Section};
use super::table::{Chains, Table, TableName};
use super::{Family, RulesFile, edit};
use crate::error::{Error, Result};
use crate::host::{Host, Planned};
use crate::resource::file::{self, Attributes, Body, Follow, WriteOptions};
use crate::resource::parameters::Record;
use crate::template::Value;
use crate::{bail, fields};

struct Layout {
    /// A path that only such a system has.
    marker: &'static str,
    /// For IPv4 and IPv6.
    files: [&'static str; 2],
    /// If one of these is there, the file is loaded. `{}` is `iptables` or `ip6tables`.
    loaders: &'static [&'static str],
    remedy: &'static str,
}

const UNITS: &[&str] =
    &["/etc/systemd/system/multi-user.target.wants/{}.service", "/etc/systemd/system/basic.target.wants/{}.service"];

/// The first also serves a system that is none of them.
const LAYOUTS: [Layout; 4] = [
    Layout {
        marker: "/etc/debian_version",
        files: ["/etc/iptables/rules.v4", "/etc/iptables/rules.v6"],
        loaders: &["/usr/share/netfilter-persistent/plugins.d/15-ip4tables"],
        remedy: "install iptables-persistent",
    },
    Layout {
        marker: "/etc/redhat-release",
        files: ["/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"],
        loaders: UNITS,
        remedy: "install iptables-services and enable {}.service",
    },
    Layout {
        marker: "/etc/alpine-release",
        files: ["/etc/iptables/rules-save", "/etc/iptables/rules6-save"],
        loaders: &["/etc/runlevels/default/{}", "/etc/runlevels/boot/{}"],
        remedy: "run `rc-update add {}`",
    },
    Layout {
        marker: "/etc/arch-release",
        files: ["/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"],
        loaders: UNITS,
        remedy: "enable {}.service",
    },
];

fn exists(host: &mut Host<'_>, path: &str) -> Planned<bool> {
    Ok(file::locate(host, Path::new(path), Follow::No)?.inode.is_some())
}

impl Layout {
    fn file(&self, family: Family) -> &'static Path {
        Path::new(self.files[family as usize])
    }

    fn of(host: &mut Host<'_>) -> Planned<&'static Layout> {
        for layout in &LAYOUTS {
            if exists(host, layout.marker)? {
                return Ok(layout);
            }
        }
        Ok(&LAYOUTS[0])
    }

    fn is_loaded(&self, host: &mut Host<'_>, family: Family) -> Planned<bool> {
        let found: Vec<_> = self.loaders.iter().map(|path| exists(host, &path.replace("{}", family.tool()))).collect();
        found.into_iter().try_fold(false, |any, found| Ok(found? || any))
    }
}

/// Asks for every layout's paths, so that finding out which it is costs no request of its own.
pub fn want(host: &mut Host<'_>, family: Family) {
    host.want(&OurConnection);
    for layout in &LAYOUTS {
        file::want_text(host, layout.file(family));
        _ = (exists(host, layout.marker), file::locate(host, layout.file(family), Follow::Yes));
        _ = layout.is_loaded(host, family);
    }
}

/// A table as it will be after a reboot.
pub struct BootState {
    path: PathBuf,
    text: Arc<[u8]>,
    table: Table,
    connection: Option<Connection>,
}

impl BootState {
    /// Judged once for consecutive tasks, since a later one may bring the chain or the rule that an earlier one needs.
    pub fn vet(&self, live: &Chains, is_guarded: bool) -> Result<()> {
        let (path, text) = (self.path.display(), self.text.to_str_lossy());
        let chains = self.table.chains_of(RulesFile::parse(&text)?.section(self.table.1));
        let remedy = |what: &str| format!("{what} with a `firewall` task next to this one, or set `persist: false`");
        for (name, rule) in chains.iter().flat_map(|(name, chain)| chain.rules().map(move |rule| (name, rule))) {
            if let Some(jump) = rule.parts().chain_jumped_to().filter(|jump| !chains.contains_key(*jump)) {
                let error =
                    format!("{path} would not load at boot: it has no chain {jump} for `{}`", rule_line(name, rule));
                return Err(Error::new(error).hint(remedy("declare that chain")));
            }
        }
        let is_concerned = |ours: &Connection| self.table == Table(Family::of(ours.server.ip()), TableName::Filter);
        if let Some(ours) = self.connection.filter(|ours| is_guarded && is_concerned(ours))
            && [false, true].iter().any(|&hopeful| ours.passes(live, hopeful) && !ours.passes(&chains, hopeful))
        {
            let error = format!("{path} would lock out SSH after a reboot: the rule that allows it is only live");
            return Err(Error::new(error).hint(remedy("allow SSH")));
        }
        Ok(())
    }
}

/// Brings one chain of the boot file to what `arrange` makes of it. Returns the new state if that is a change.
pub fn persist(
    host: &mut Host<'_>,
    table: Table,
    name: &str,
    arrange: impl FnOnce(&Chain) -> Result<Chain>,
) -> Planned<Option<Arc<BootState>>> {
    let layout = Layout::of(host)?;
    let target = file::locate(host, layout.file(table.0), Follow::Yes)?;
    let old = target.inode.as_ref().map(|_| file::read(host, &target)).transpose()?;
    let path = target.path.display();
    let merged =
        merge(old.as_deref().unwrap_or_default(), table, name, arrange).map_err(|error| error.within(&path))?;
    if (old.is_some() || merged.is_some()) && !layout.is_loaded(host, table.0)? {
        let remedy = layout.remedy.replace("{}", table.0.tool());
        host.warn(format!("nothing on the host loads {path} at boot; {remedy}, or set `persist: false`"));
    }
    let Some(text) = merged.map(Arc::<[u8]>::from) else { return Ok(None) };
    if text.contains_str("--match-set") {
        host.warn(format!("{path} uses an ipset, and will load at boot only if something makes that set first"));
    }
    let connection = host.get(&OurConnection)?;
    let private = fields! {"mode" => if old.is_none() { Value::from("0640") } else { Value::from(()) }};
    let options = WriteOptions::from_mapping(&Value::from_pairs(private))?;
    host.after_commit(|host| {
        let folder = target.parent(host)?;
        file::make_folders(host, &folder, &Attributes::NONE)?;
        file::write(host, &target, &Body::of(text.clone()), Some(old.unwrap_or_default()), &options)
    })?;
    Ok(Some(Arc::new(BootState { path: target.path, text, table, connection })))
}

/// The file with that chain changed and every other byte kept, unless it is right as it is.
fn merge(
    old: &[u8],
    table: Table,
    name: &str,
    arrange: impl FnOnce(&Chain) -> Result<Chain>,
) -> Result<Option<Vec<u8>>> {
    let text = old.to_str_lossy();
    let file = RulesFile::parse(&text)?;
    let section = file.section(table.1);
    let chains = table.chains_of(section);
    let before = chains.get(name).cloned().unwrap_or_default();
    let after = arrange(&before)?;
    if chains.get(name) == Some(&after) {
        return Ok(None);
    }
    let mut lines: Vec<Vec<u8>> = old.lines().map(|line| [line, b"\n"].concat()).collect();
    match section {
        Some(section) => splice(&mut lines, section, name, &before, &after)?,
        None => {
            let rules: String = after.rules().map(|rule| rule_line(name, rule) + "\n").collect();
            lines.push(format!("*{}\n{}{rules}COMMIT\n", table.1, declaration(name, &after)).into());
        }
    }
    Ok(Some(lines.concat()))
}

pub fn declaration(name: &str, chain: &Chain) -> String {
    format!(":{name} {} [0:0]\n", chain.policy.as_deref().unwrap_or("-"))
}

/// Lines are emptied or added to, so that their numbers hold.
fn splice(lines: &mut [Vec<u8>], section: &Section<'_>, name: &str, before: &Chain, after: &Chain) -> Result<()> {
    let (mut declared, mut rules) = (None, Vec::new());
    for line in section.lines.iter().filter(|line| line.chain == name) {
        match line.command {
            Command::Declare(_) => declared = Some(line.number - 1),
            Command::Append { .. } => rules.push(line.number - 1),
            _ => bail!("line {}: rules can be merged only into a chain that is written with -A", line.number),
        }
    }
    match declared {
        Some(_) if before.policy == after.policy => {}
        Some(index) => lines[index] = declaration(name, after).into(),
        None => lines[section.start - 1].extend(declaration(name, after).bytes()),
    }
    let kept: BTreeMap<_, _> = edit::kept(before, after).into_iter().map(|(from, to)| (to, rules[from])).collect();
    let staying: BTreeSet<_> = kept.values().collect();
    rules.iter().filter(|index| !staying.contains(index)).for_each(|index| lines[*index].clear());
    // New rules go just before the next one that stays, or else after the chain's last line.
    let last = rules.last().copied().unwrap_or(section.end - 2);
    for (index, rule) in after.rules().enumerate().filter(|(index, _)| !kept.contains_key(index)) {
        let at = kept.range(index..).next().map_or(last, |(_, line)| line - 1);
        lines[at].extend((rule_line(name, rule) + "\n").bytes());
    }
    Ok(())
}
