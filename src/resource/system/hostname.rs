use super::remedy::Remedy;
use super::sysctl::{Reading, Running};
use super::values::Name;
use crate::error::Result;
use crate::host::{Host, Outcome, Plan, Planned, Planner, Tier, planner};
use crate::resource::file::{Attributes, TextFile};
use crate::resource::{Controller, Module};
use crate::{bail, fields, sh};

/// The kernel's limit.
const MAX_LENGTH: usize = 64;

choices! {
    pub enum System { Alpine = "alpine", Debian = "debian", Generic = "generic", Sles = "sles", Systemd = "systemd" }
}

parameters! {
    /// Sets the host's name, now and in /etc/hostname.
    pub struct Hostname {
        /// The name.
        name: Name,
        /// The kind of system. With `systemd`, hostnamectl is told too.
        r#use: Option<System>,
    }
}

impl Module for Hostname {
    const NAMES: &[&str] = &["ansible.builtin.hostname"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
        if self.name.0.len() > MAX_LENGTH || !self.name.0.chars().all(is_allowed) {
            bail!("`name` must be at most {MAX_LENGTH} letters, digits, dots and dashes");
        }
        Ok(planner(move |host| plan(host, &self.name.0, self.r#use)))
    }
}

fn plan(host: &mut Host<'_>, name: &str, system: Option<System>) -> Planned<Plan> {
    let running = Running::of("kernel.hostname");
    host.want(&running);
    let mut file = TextFile::open(host, "/etc/hostname")?;
    let mut remedy = Remedy::none("the host's name");
    match host.get(&running)? {
        Reading::Value(found) if found == name => {}
        Reading::Value(found) => {
            let command = match system {
                Some(System::Systemd) => sh!("hostnamectl --transient set-hostname {}; hostname {}", name, name),
                _ => sh!("hostname {}", name),
            };
            remedy.add(command, format!("{found} -> {name}"));
        }
        _ => bail!("the host does not say what its name is"),
    }
    let is_renamed = remedy.apply(host);
    let is_name = |line: &str| !line.trim().is_empty() && !line.starts_with('#');
    if file.lines.iter().find(|line| is_name(line)).is_none_or(|line| line.trim() != name) {
        file.put(Some(name.into()), is_name);
    }
    // In a container the file is a mount point.
    file.save_as(host, Attributes { unsafe_writes: true, ..Attributes::NONE }, false)?;
    let (short, domain) = name.split_once('.').unwrap_or((name, ""));
    let mut facts = fields! {"hostname" => short, "nodename" => name};
    if is_renamed {
        running.imagine(host, name);
        facts.extend(fields! {"fqdn" => name, "domain" => domain});
    }
    let result = fields! {"name" => name};
    Ok(Plan::Done(Outcome { result, variables: facts.into(), tier: Tier::Facts, ..Outcome::default() }))
}
