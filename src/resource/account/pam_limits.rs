use std::path::PathBuf;

use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::file::{Attributes, TextFile};
use crate::resource::system::values::{Line, Name};
use crate::resource::{Controller, Module};
use crate::{bail, fields};

choices! {
    pub enum LimitType { Hard = "hard", Soft = "soft", Both = "-" }
}

choices! {
    pub enum Item {
        Core = "core", Data = "data", Fsize = "fsize", Memlock = "memlock", Nofile = "nofile", Rss = "rss",
        Stack = "stack", Cpu = "cpu", Nproc = "nproc", As = "as", Maxlogins = "maxlogins",
        Maxsyslogins = "maxsyslogins", Priority = "priority", Locks = "locks", Sigpending = "sigpending",
        Msgqueue = "msgqueue", Nice = "nice", Rtprio = "rtprio", Chroot = "chroot",
    }
}

parameters! {
    /// Sets one limit for pam_limits.
    pub struct PamLimits {
        /// A user, an `@group`, a range of ids or `*`.
        domain: Name,
        /// Which of the two limits; `-` is both.
        limit_type: LimitType,
        /// What is limited.
        limit_item: Item,
        /// A number, or `unlimited`.
        value: Line,
        /// Keep the file's value if it is greater.
        use_max: bool = false,
        /// Keep the file's value if it is less.
        use_min: bool = false,
        /// Goes after the value when the line is written.
        comment: Line = "",
        /// The file.
        dest: PathBuf = "/etc/security/limits.conf",
        /// Keep a dated copy of the file when it changes.
        backup: bool = false,
    }
}

impl Module for PamLimits {
    const NAMES: &[&str] = &["community.general.pam_limits"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.use_max && self.use_min {
            bail!("`use_max` cannot be given along with `use_min`");
        }
        if self.limit_item != Item::Chroot && self.amount(&self.value.0).is_none() {
            bail!("`value` must be a whole number or `unlimited`");
        }
        Ok(planner(move |host| self.plan(host)))
    }
}

impl PamLimits {
    fn amount(&self, value: &str) -> Option<i128> {
        match value {
            "-1" if matches!(self.limit_item, Item::Nice | Item::Priority) => Some(-1),
            "unlimited" | "infinity" | "-1" => Some(i128::MAX),
            _ => value.parse().ok(),
        }
    }

    /// The value and the comment, if the line is about this limit.
    fn setting_in<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (setting, comment) = line.split_once('#').unwrap_or((line, ""));
        let [domain, kind, item, value] = setting.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let is_ours =
            domain == self.domain.0 && kind == self.limit_type.to_string() && item == self.limit_item.to_string();
        is_ours.then_some((value, comment))
    }

    fn is_met_by(&self, found: &str) -> bool {
        match self.amount(found).zip(self.amount(&self.value.0)) {
            Some((found, wanted)) => {
                found == wanted || (self.use_max && found > wanted) || (self.use_min && found < wanted)
            }
            None => found == self.value.0,
        }
    }

    fn plan(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let mut file = TextFile::open(host, &self.dest)?;
        let found = file.lines.iter().rev().find_map(|line| Some((line, self.setting_in(line)?)));
        let line = match found {
            Some((line, (value, _))) if self.is_met_by(value) => line.clone(),
            _ => {
                let old_comment = found.map_or("", |(_, (_, comment))| comment);
                let comment = if self.comment.0.is_empty() { old_comment } else { &self.comment.0 };
                let comment = if comment.is_empty() { String::new() } else { format!("\t#{comment}") };
                let line =
                    format!("{}\t{}\t{}\t{}{comment}", self.domain, self.limit_type, self.limit_item, self.value);
                file.put(Some(line.clone()), |line| self.setting_in(line).is_some());
                line
            }
        };
        let mut result = file.save_as(host, Attributes::NONE, self.backup)?;
        result.extend(fields! {"msg" => line + "\n"});
        Plan::returning(result)
    }
}
