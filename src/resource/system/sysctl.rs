//! Kernel parameters: a line in a file, and the running value.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::ByteSlice;
use itertools::Itertools;

use super::remedy::Remedy;
use super::values::{Line, Name};
use crate::error::{Error, Result};
use crate::host::{Fact, Host, Plan, Planned, Planner, Probe, Stop, planner};
use crate::remote::Script;
use crate::resource::file::TextFile;
use crate::resource::parameters::Presence;
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

parameters! {
    /// Sets a kernel parameter in a file and in the running kernel.
    pub struct Sysctl {
        /// The parameter, with dots or slashes.
        name | key: Name,
        /// Its value. True and false stand for 1 and 0.
        value | val: Option<Line>,
        /// Whether the file is to have it.
        state: Presence = "present",
        /// The file.
        sysctl_file: PathBuf = "/etc/sysctl.conf",
        /// Load the whole file when it or the running value differs.
        reload: bool = true,
        /// Set the running value, even without `reload`.
        sysctl_set: bool = false,
        /// Pass over parameters that the kernel lacks or refuses.
        ignoreerrors: bool = false,
    }
}

/// The running value of a parameter, by its path under /proc/sys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Running(String);

#[derive(Clone, PartialEq)]
pub enum Reading {
    Value(String),
    /// Some parameters can only be written.
    Unreadable,
    Missing,
}

impl Running {
    /// Where dots separate the parts, a slash stands for a dot, as in an interface's name.
    pub fn of(name: &str) -> Running {
        let is_dotted = name.chars().find(|c| matches!(c, '.' | '/')) == Some('.');
        let swap = |c| match c {
            '.' if is_dotted => '/',
            '/' if is_dotted => '.',
            c => c,
        };
        Running(format!("/proc/sys/{}", name.chars().map(swap).collect::<String>()))
    }

    pub fn setting(&self, value: &str) -> Script {
        let refusal = format!("the kernel refuses '{value}' for {}", self.0);
        sh!("printf '%s\\n' {} >{} || { echo {} >&2; false; }", value, self.0, refusal)
    }

    /// Whether writing `wanted` would leave the value as it is. Both are canonical.
    fn holds(&self, found: &str, wanted: &str) -> bool {
        if self.0.ends_with("reserved_ports") {
            return ports(wanted).is_some_and(|wanted| ports(found) == Some(wanted));
        }
        // The numbers that a write leaves out at the end stay as they are.
        let are_numbers = found.split(' ').all(|word| word.parse::<i128>().is_ok());
        found == wanted || (are_numbers && found.starts_with(&format!("{wanted} ")))
    }

    /// Lets later tasks in check mode see the value.
    pub fn imagine(self, host: &mut Host<'_>, value: &str) {
        if host.is_check() {
            host.predict(self, Reading::Missing, Reading::Value(canonical(value)));
        }
    }
}

impl Fact for Running {
    type State = Reading;

    fn probes(facts: &[Running]) -> Vec<Probe<Running>> {
        facts.chunks(400).map(probe).collect()
    }
}

fn probe(facts: &[Running]) -> Probe<Running> {
    let scripts = [
        sh!(
            r#"set -- {}; for _name; do if [ -f "$_name" ]; then printf y; else printf n; fi; done"#,
            Script::words(facts.iter().map(|fact| &fact.0))
        ),
        sh!(r#"grep -H '' "$@""#),
    ];
    Probe::shell(facts, scripts, |facts, [present, values]| {
        let values = values.stdout.to_str_lossy();
        let reading = |(fact, present): (&Running, &u8)| {
            let own = values.lines().filter_map(|line| line.strip_prefix(&fact.0)?.strip_prefix(':'));
            Ok(match own.collect::<Vec<_>>() {
                _ if *present != b'y' => Reading::Missing,
                lines if lines.is_empty() => Reading::Unreadable,
                lines => Reading::Value(canonical(&lines.join(" "))),
            })
        };
        Ok(facts.iter().zip(&present.stdout).map(reading).collect())
    })
}

/// The kernel prints tabs between numbers, and prints in decimal what it took in hexadecimal.
fn canonical(value: &str) -> String {
    let hexadecimal = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    value.split_whitespace().map(|word| hexadecimal(word).map_or(word.into(), |number| number.to_string())).join(" ")
}

/// The kernel sorts a list of ports, and joins neighbours into ranges.
fn ports(list: &str) -> Option<BTreeSet<u16>> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.trim().parse::<u16>().ok()?..=last.trim().parse().ok()?)
    };
    Some(list.split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

fn setting_in(line: &str) -> Option<(Running, &str)> {
    let (name, value) = line.split_once('=').filter(|_| !line.trim_start().starts_with(['#', ';']))?;
    Some((Running::of(name.trim().trim_start_matches('-')), value.trim()))
}

impl Module for Sysctl {
    const NAMES: &[&str] = &["ansible.posix.sysctl"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.name.0.contains('=') || Running::of(&self.name.0).0.split('/').any(|part| part == "..") {
            bail!("`name`: `{}` cannot be a kernel parameter", self.name);
        }
        let value = match (self.state, self.value.as_ref().map(|value| value.0.trim())) {
            (Presence::Absent, _) => None,
            (_, None | Some("")) => bail!("`value` is required"),
            (_, Some(value)) => Some(match value.to_lowercase().as_str() {
                "true" | "yes" | "on" => "1".to_owned(),
                "false" | "no" | "off" => "0".to_owned(),
                _ => value.to_owned(),
            }),
        };
        Ok(planner(move |host| self.plan(host, value.as_deref())))
    }
}

impl Sysctl {
    fn plan(&self, host: &mut Host<'_>, value: Option<&str>) -> Planned<Plan> {
        let running = Running::of(&self.name.0);
        host.want(&running);
        let mut file = TextFile::open(host, &self.sysctl_file)?;
        let in_effect = file.lines.iter().filter_map(|line| setting_in(line)).rfind(|(name, _)| *name == running);
        if in_effect.map(|(_, value)| canonical(value)) != value.map(canonical) {
            let line = value.map(|value| format!("{}={value}", self.name));
            file.put(line, |line| setting_in(line).is_some_and(|(name, _)| name == running));
        }
        // The kernel goes first, so that a value which it refuses never reaches the file.
        let is_set = match value.filter(|_| self.reload || self.sysctl_set) {
            Some(value) => self.set(host, running, value)?.apply(host),
            None => false,
        };
        file.save(host)?;
        if self.reload && (is_set || file.is_edited()) {
            self.load(host, &file);
        }
        Plan::returning(fields! {})
    }

    fn set(&self, host: &mut Host<'_>, running: Running, value: &str) -> Planned<Remedy> {
        let mut remedy = Remedy::none(&self.name);
        match host.get(&running)? {
            Reading::Missing if !self.ignoreerrors => {
                return Err(Stop::Missing(Error::new(format!("the kernel has no parameter {}", self.name))));
            }
            Reading::Value(found) if !running.holds(&found, &canonical(value)) => {
                let set = running.setting(value);
                let command = if self.ignoreerrors { sh!("{} || :", set) } else { set };
                remedy.add(command, format!("running value {found} -> {value}"));
                running.imagine(host, value);
            }
            _ => {}
        }
        Ok(remedy)
    }

    fn load(&self, host: &mut Host<'_>, file: &TextFile) {
        host.write(match self.ignoreerrors {
            true => sh!("sysctl -q -e -p {} || [ $? != 127 ]", file.at.path),
            false => sh!("sysctl -q -p {}", file.at.path),
        });
        host.reach_unknown();
        file.lines.iter().filter_map(|line| setting_in(line)).for_each(|(name, value)| name.imagine(host, value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_parameter_agree() {
        assert_eq!(Running::of("net.ipv4.conf.eth0/7.rp_filter"), Running::of("net/ipv4/conf/eth0.7/rp_filter"));
        assert_eq!(canonical(" 0x10\t20 "), "16 20");
    }
}
