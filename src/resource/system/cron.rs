//! Entries in a user's crontab or in a file of /etc/cron.d.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::values::{Line, Name};
use crate::error::{Error, Result};
use crate::host::{Diff, Difference, Fact, Host, Plan, Planned, Planner, Probe, Stop, planner};
use crate::remote::{STALE, Script};
use crate::resource::file::{Attributes, TextFile, remove};
use crate::resource::parameters::Presence;
use crate::resource::system::accounts::{Account, Database};
use crate::resource::system::login::WhoAmI;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::value::Fields;
use crate::{bail, fields, sh};

/// The line before a job. It is Ansible's, so that each tool finds the other's entries.
const MARKER: &str = "#Ansible: ";

const FOLDER: &str = "/etc/cron.d";

choices! {
    pub enum Special {
        Annually = "annually", Daily = "daily", Hourly = "hourly", Monthly = "monthly",
        Reboot = "reboot", Weekly = "weekly", Yearly = "yearly",
    }
}

parameters! {
    /// Manages one job or variable in a crontab.
    pub struct Cron {
        /// What the job is found by, or the variable's name.
        name: Line,
        /// The command, or the variable's value.
        job | value: Option<Line>,
        /// Whether it is to be there.
        state: Presence = "present",
        /// Whose crontab it is; with `cron_file`, whom the job runs as.
        user: Option<Name>,
        /// A file to use in place of the user's crontab. A relative one is in /etc/cron.d.
        cron_file: Option<PathBuf>,
        /// The minute.
        minute: Name = "*",
        /// The hour.
        hour: Name = "*",
        /// The day of the month.
        day | dom: Name = "*",
        /// The month.
        month: Name = "*",
        /// The day of the week.
        weekday | dow: Name = "*",
        /// A named time, in place of the five fields.
        special_time: Option<Special>,
        /// Keep the job, commented out.
        disabled: bool = false,
        /// Manage a variable and not a job.
        env: bool = false,
        /// The variable that a new one follows. Without this, it goes first.
        insertafter: Option<Name>,
        /// The variable that a new one goes before.
        insertbefore: Option<Name>,
        /// Keep a copy of the old crontab in /tmp, and return its name as `backup_file`.
        backup: bool = false,
    }
}

/// The lines of a user's crontab, or of one's own. None if the host has no `crontab`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Crontab(Option<String>);

impl Crontab {
    fn command(&self) -> Script {
        self.0.as_ref().map_or(sh!("crontab"), |user| sh!("crontab -u {}", user))
    }
}

impl Fact for Crontab {
    type State = Option<Vec<String>>;

    fn probes(tables: &[Crontab]) -> Vec<Probe<Crontab>> {
        let probe = |table: &Crontab| {
            Probe::single(table, sh!("{} -l", table.command()), |_, output| match output.status {
                127 => Ok(None),
                1 if ["no crontab for", "No such file"].iter().any(|text| output.stderr.contains_str(text)) => {
                    Ok(Some(Vec::new()))
                }
                _ => {
                    let text = output.success()?.to_str().map_err(|_| "the crontab is not UTF-8")?;
                    Ok(Some(text.split_terminator('\n').map(str::to_owned).collect()))
                }
            })
        };
        tables.iter().map(probe).collect()
    }

    fn differences(&self, predicted: &Self::State, found: &Self::State) -> Vec<Difference> {
        let count = |lines: &Self::State| lines.iter().flatten().filter(|line| line.starts_with(MARKER)).count();
        Difference::between("the number of jobs in the crontab", count(predicted), count(found)).into_iter().collect()
    }
}

impl Module for Cron {
    const NAMES: &[&str] = &["ansible.builtin.cron"];

    fn prepare(mut self, _: &Controller<'_>) -> Result<Planner> {
        self.cron_file = self.cron_file.map(|file| Path::new(FOLDER).join(file));
        self.check()?;
        Ok(planner(move |host| match &self.cron_file {
            Some(path) => self.plan_file(host, path),
            None => self.plan_table(host),
        }))
    }
}

fn variable_in(line: &str) -> Option<&str> {
    let name = line.split_once('=')?.0.trim();
    (!name.is_empty() && !name.contains([' ', '\t', '#'])).then_some(name)
}

impl Cron {
    fn times(&self) -> [&str; 5] {
        [&self.minute, &self.hour, &self.day, &self.month, &self.weekday].map(|field| field.0.as_str())
    }

    fn check(&self) -> Result<()> {
        let is_present = self.state == Presence::Present;
        if is_present && self.job.is_none() {
            bail!("`job` is required");
        }
        if is_present && !self.env && self.cron_file.is_some() && self.user.is_none() {
            bail!("`cron_file` needs `user`");
        }
        if self.special_time.is_some() && self.times() != ["*"; 5] {
            bail!("`special_time` cannot be given along with the fields of a time");
        }
        if self.env && variable_in(&format!("{}=", self.name)) != Some(&self.name.0) {
            bail!("`name`: `{}` cannot be the name of a variable", self.name);
        }
        match (&self.insertafter, &self.insertbefore) {
            (Some(_), Some(_)) => bail!("`insertafter` cannot be given along with `insertbefore`"),
            (Some(_), _) | (_, Some(_)) if !self.env => bail!("`insertafter` and `insertbefore` need `env`"),
            _ => Ok(()),
        }
    }

    fn edit(&self, lines: &mut Vec<String>) -> Result<()> {
        let job = self.job.as_ref().filter(|_| self.state == Presence::Present);
        if self.env {
            return self.edit_variable(lines, job);
        }
        let marker = format!("{MARKER}{}", self.name);
        let mut entry = job.map(|job| [marker.clone(), self.job_line(job)]);
        let is_marker = |line: &str| line.trim_end() == marker.trim_end();
        if let Some([_, job]) = entry.as_ref().filter(|_| !lines.iter().any(|line| is_marker(line))) {
            // The same job without a name is taken over, or it would run twice.
            let is_nameless = |index: usize| index == 0 || !lines[index - 1].starts_with(MARKER);
            let found = (0..lines.len()).find(|&index| lines[index] == *job && is_nameless(index));
            found.into_iter().for_each(|index| lines.insert(index, marker.clone()));
        }
        let mut old = std::mem::take(lines).into_iter().peekable();
        while let Some(line) = old.next() {
            if is_marker(&line) {
                old.next_if(|job| !job.starts_with(MARKER));
                lines.extend(entry.take().into_iter().flatten());
            } else {
                lines.push(line);
            }
        }
        lines.extend(entry.into_iter().flatten());
        Ok(())
    }

    fn job_line(&self, job: &Line) -> String {
        let time = self.special_time.map_or(self.times().join(" "), |special| format!("@{special}"));
        let user = self.user.as_ref().filter(|_| self.cron_file.is_some());
        let user = user.map(|user| format!("{user} ")).unwrap_or_default();
        format!("{}{time} {user}{job}", if self.disabled { "#" } else { "" })
    }

    fn edit_variable(&self, lines: &mut Vec<String>, value: Option<&Line>) -> Result<()> {
        let position = |name: &str| lines.iter().position(|line| variable_in(line) == Some(name));
        let anchor = |name: &Name| position(&name.0).ok_or_else(|| format!("the crontab has no variable {name}"));
        let index = match (position(&self.name.0), &self.insertafter, &self.insertbefore) {
            (Some(index), ..) => index,
            (_, Some(name), _) if value.is_some() => anchor(name)? + 1,
            (_, _, Some(name)) if value.is_some() => anchor(name)?,
            _ => 0,
        };
        lines.retain(|line| variable_in(line) != Some(&self.name.0));
        value.iter().for_each(|value| lines.insert(index, format!("{}=\"{value}\"", self.name)));
        Ok(())
    }

    fn plan_file(&self, host: &mut Host<'_>, path: &Path) -> Planned<Plan> {
        let mut file = TextFile::open(host, path)?;
        let old = file.lines.clone();
        self.edit(&mut file.lines)?;
        let result = self.report(host, &old, &file.lines);
        if self.state == Presence::Present && path.starts_with(FOLDER) && path.extension().is_some() {
            host.warn(format!("Debian's cron passes over {}, since its name has a dot", path.display()));
        }
        if file.is_edited() && file.lines.iter().all(|line| line.trim().is_empty()) {
            remove(host, &file.at)?;
        } else {
            // cron passes over a file that others may write.
            let attributes = if file.at.inode.is_none() { Attributes::with_mode(0o644) } else { Attributes::NONE };
            file.save_as(host, attributes, false)?;
        }
        Plan::returning(result)
    }

    fn plan_table(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let table = match self.table(host) {
            // A user who is gone has no jobs.
            Err(Stop::Missing(_)) if self.state == Presence::Absent => {
                return Plan::returning(self.report(host, &[], &[]));
            }
            table => table?,
        };
        let missing = || Stop::Missing(Error::new("the host has no `crontab` program").hint("install cron"));
        let old = host.get(&table)?.ok_or_else(missing)?;
        let mut new = old.clone();
        self.edit(&mut new)?;
        let result = self.report(host, &old, &new);
        if new != old {
            let command = table.command();
            host.write(sh!(
                r#"[ "$({} -l 2>/dev/null)" = "$({})" ] || { echo 'the crontab keeps changing' >&2; exit {}; }
                {} | {} -"#,
                command,
                printing(&old),
                STALE,
                printing(&new),
                command
            ));
            let diff = Diff::new(self.user.as_ref().map_or("crontab".into(), |user| format!("crontab of {user}")));
            let diff = diff.starting_from(&old);
            host.show(match host.shows_text() {
                true => diff.compare(&old, &new, 1),
                false => diff.note(format!("{} -> {}", self.name, self.state)),
            });
            host.predict(table, Some(old), Some(new));
        }
        Plan::returning(result)
    }

    /// One's own crontab has one name, whether or not the task gives it.
    fn table(&self, host: &mut Host<'_>) -> Planned<Crontab> {
        let Some(Name(user)) = &self.user else { return Ok(Crontab(None)) };
        let other = Crontab(Some(user.clone()));
        host.want(&WhoAmI);
        host.want(if user == "root" { &Crontab(None) } else { &other });
        let account = Account(Database::Users, user.clone());
        if account.row(host)?.id == host.get(&WhoAmI)?.uid {
            return Ok(Crontab(None));
        }
        match host.found(&account)? {
            Some(_) => Ok(other),
            None => Err(Stop::Unknown(format!("the user {user} is still to be made"))),
        }
    }

    /// The return values. It plans the backup too.
    fn report(&self, host: &mut Host<'_>, old: &[String], new: &[String]) -> Fields {
        let jobs = Value::from_iter(new.iter().filter_map(|line| line.strip_prefix(MARKER)));
        let mut result =
            fields! {"jobs" => jobs, "envs" => Value::from_iter(new.iter().filter_map(|line| variable_in(line)))};
        result.extend(self.cron_file.iter().flat_map(|path| fields! {"cron_file" => path.to_string_lossy()}));
        if self.backup && old != new && !host.is_check() {
            let name = format!("/tmp/crontab.{}", data_encoding::HEXLOWER.encode(&crate::secret::random_bytes::<8>()));
            host.write(sh!("umask 077; set -C; {} >{}", printing(old), name));
            result.extend(fields! {"backup_file" => name});
        }
        result
    }
}

fn printing(lines: &[String]) -> Script {
    Script::printing(lines.iter().flat_map(|line| [line, "\n"]).collect::<String>().as_bytes())
}
