use std::path::PathBuf;

use itertools::Itertools;

use crate::error::Result;
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::file::{Attributes, TextFile};
use crate::resource::system::values::{Line, Name};
use crate::resource::{Controller, Module};
use crate::{bail, fields};

choices! {
    pub enum Stack {
        Account = "account", Auth = "auth", Password = "password", Session = "session",
        QuietAccount = "-account", QuietAuth = "-auth", QuietPassword = "-password", QuietSession = "-session",
    }
}

choices! {
    pub enum State {
        Updated = "updated", Absent = "absent", Before = "before", After = "after",
        ArgsPresent = "args_present", ArgsAbsent = "args_absent",
    }
}

parameters! {
    /// Changes the rules of a PAM service that have a given type, control and module.
    pub struct Pamd {
        /// The service.
        name: Name,
        /// The type of the rules to find.
        r#type: Stack,
        /// Their control.
        control: Line,
        /// Their module.
        module_path: Name,
        /// `updated` changes them, and `before` and `after` put a new rule beside them.
        state: State = "updated",
        /// The type of the changed or new rule.
        new_type: Option<Stack>,
        /// Its control.
        new_control: Option<Line>,
        /// Its module.
        new_module_path: Option<Name>,
        /// Its arguments, or those to add or remove.
        module_arguments: Option<Vec<Line>>,
        /// The folder of the services.
        path: PathBuf = "/etc/pam.d",
        /// Keep a dated copy of the file when it changes.
        backup: bool = false,
    }
}

/// The type, the control, the module and then the arguments.
type Rule = Vec<String>;

/// Square brackets hold a word together.
fn words(mut text: &str) -> Vec<String> {
    let mut words = Vec::new();
    while let Some(rest) = Some(text.trim_start()).filter(|rest| !rest.is_empty()) {
        let end =
            if rest.starts_with('[') { rest.find(']').map(|end| end + 1) } else { rest.find(char::is_whitespace) };
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        words.push(word.split_whitespace().join(" "));
        text = after;
    }
    words
}

fn rule_in(line: &str) -> Option<Rule> {
    Some(words(line.split('#').next()?)).filter(|rule| !rule.is_empty())
}

fn line_of(rule: &Rule) -> String {
    format!("{:10} {}", rule[0], rule[1..].join(" "))
}

impl Module for Pamd {
    const NAMES: &[&str] = &["community.general.pamd"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let is_whole = self.new_type.is_some() && self.new_control.is_some() && self.new_module_path.is_some();
        match self.state {
            State::Before | State::After if !is_whole => {
                bail!("`state: {}` needs `new_type`, `new_control` and `new_module_path`", self.state)
            }
            State::ArgsPresent | State::ArgsAbsent if self.module_arguments.is_none() => {
                bail!("`state: {}` needs `module_arguments`", self.state)
            }
            _ if self.new_control.as_ref().is_some_and(|control| words(&control.0).len() != 1) => {
                bail!("`new_control` must be one word, or be in square brackets")
            }
            _ if words(&format!("{} {}", self.control, self.module_path)).len() != 2 => {
                bail!("`control` must be one word, or be in square brackets")
            }
            _ => Ok(planner(move |host| self.plan(host))),
        }
    }
}

impl Pamd {
    fn is_sought(&self, rule: &Rule) -> bool {
        rule.starts_with(&words(&format!("{} {} {}", self.r#type, self.control, self.module_path)))
    }

    fn arguments(&self) -> Vec<String> {
        self.module_arguments.iter().flatten().flat_map(|argument| words(&argument.0)).collect()
    }

    /// What a rule that was found turns into, or what goes beside it.
    fn derived(&self, found: &Rule) -> Rule {
        let (mut head, mut arguments) = (found[..3].to_vec(), found[3..].to_vec());
        let key = |argument: &str| argument.split('=').next().map(str::to_owned);
        match self.state {
            State::ArgsAbsent => arguments.retain(|argument| !self.arguments().contains(argument)),
            State::ArgsPresent => {
                for wanted in self.arguments() {
                    match arguments.iter().position(|argument| key(argument) == key(&wanted)) {
                        Some(index) => arguments[index] = wanted,
                        None => arguments.push(wanted),
                    }
                }
            }
            _ => {
                self.new_type.iter().for_each(|new| head[0] = new.to_string());
                self.new_control.iter().for_each(|new| head[1] = words(&new.0).concat());
                self.new_module_path.iter().for_each(|new| head[2] = new.to_string());
                if self.module_arguments.is_some() || self.state != State::Updated {
                    arguments = self.arguments();
                }
            }
        }
        [head, arguments].concat()
    }

    fn plan(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let mut file = TextFile::open(host, self.path.join(&self.name.0))?;
        file.at.existing()?;
        let rules: Vec<_> = file.lines.iter().enumerate().filter_map(|(at, line)| Some((at, rule_in(line)?))).collect();
        let mut count = 0;
        // From the end, so that an edit moves no line that is still to come.
        for (index, (at, found)) in rules.iter().enumerate().rev().filter(|(_, (_, rule))| self.is_sought(rule)) {
            let new = self.derived(found);
            let has_it = |index: Option<usize>| {
                index.and_then(|index| rules.get(index)).is_some_and(|(_, rule)| rule.starts_with(&new[..3]))
            };
            match self.state {
                State::Absent => _ = file.lines.remove(*at),
                State::Before if !has_it(index.checked_sub(1)) => file.lines.insert(*at, line_of(&new)),
                State::After if !has_it(Some(index + 1)) => file.lines.insert(at + 1, line_of(&new)),
                State::Updated | State::ArgsPresent | State::ArgsAbsent if new != *found => {
                    file.lines[*at] = line_of(&new)
                }
                _ => continue,
            }
            count += 1;
        }
        let backup = file.save_as(host, Attributes::NONE, self.backup)?.swap_remove("backup_file");
        Plan::returning(fields! {"change_count" => count, "backupdest" => backup.unwrap_or("".into())})
    }
}
