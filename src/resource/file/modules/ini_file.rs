use std::ops::Range;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::saving::{IfMissing, Saving};
use super::text::Lines;
use crate::error::Result;
use crate::host::{Planner, planner};
use crate::resource::file::{Attributes, WriteOptions};
use crate::resource::parameters::Presence;
use crate::resource::{Controller, Module};
use crate::{bail, fields};

parameters! {
    /// An option that a section must have.
    pub struct Condition {
        /// The option's name.
        option: String,
        /// A value that it must have.
        value: Option<String>,
        /// Values that it must all have.
        values: Vec<String>,
    }
}

parameters! {
    /// Sets or removes an option or a section of an INI file. All other lines keep their bytes.
    pub struct IniFile {
        ..attributes: Attributes,
        /// The file on the host.
        path | dest: PathBuf,
        /// The section. Without it, the option is before the first section.
        section: String = "",
        /// Picks among sections of the same name.
        section_has_values: Vec<Condition>,
        /// The option. Without it, the task is about the whole section.
        option: String = "",
        /// The option's value.
        value: Option<String>,
        /// Several values, each on a line of its own.
        values: Option<Vec<String>>,
        /// Whether the option or the section is to be there.
        state: Presence = "present",
        /// The option has no other values; or with `state: absent`, none at all.
        exclusive: bool = true,
        /// Write `name=value`, and not `name = value`.
        no_extra_spaces: bool = false,
        /// Leave a line that differs only in the blanks around `=`.
        ignore_spaces: bool = false,
        /// Allow an option without `=` and a value.
        allow_no_value: bool = false,
        /// Reuse a line on which the option is commented out.
        modify_inactive_option: bool = true,
        /// Make the file if it is missing.
        create: bool = true,
        /// Write to what a link points to, and do not replace the link.
        follow: bool = false,
        /// Keep a dated copy beside a file whose content changes, and return its name as `backup_file`.
        backup: bool = false,
    }
}

impl Module for IniFile {
    const NAMES: &[&str] = &["community.general.ini_file"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.value.is_some() && self.values.is_some() {
            bail!("`values` cannot be given along with `value`");
        }
        if self.state == Presence::Present
            && !self.option.is_empty()
            && !self.allow_no_value
            && self.wanted().is_empty()
        {
            bail!("`value` or `values` is required, unless `allow_no_value` is set");
        }
        let options = WriteOptions { attributes: self.attributes.clone(), validate: None };
        let saving = Saving { options, backup: self.backup };
        let if_missing =
            if self.create { IfMissing::new(self.state == Presence::Absent, true) } else { IfMissing::Fail };
        Ok(planner(move |host| {
            saving.edit(host, (&self.path, self.follow.into()), if_missing, |old| {
                let mut text = Lines::of(old);
                let message = self.apply(&mut text);
                let new = text.bytes();
                let message = if new == old { "OK" } else { message };
                Ok((new, fields! {"msg" => message}))
            })
        }))
    }
}

/// A line that sets some option.
struct Setting<'a> {
    index: usize,
    is_active: bool,
    value: Option<&'a [u8]>,
}

fn settings<'a>(text: &'a Lines, body: Range<usize>, option: &str) -> Vec<Setting<'a>> {
    let parse = |index: usize| {
        let line = text.lines[index].trim();
        let uncommented = line.strip_prefix(b"#").or(line.strip_prefix(b";"));
        let rest = uncommented.unwrap_or(line).trim_start().strip_prefix(option.as_bytes())?.trim_start();
        let value = if rest.is_empty() { None } else { Some(rest.strip_prefix(b"=")?.trim_start()) };
        Some(Setting { index, is_active: uncommented.is_none(), value })
    };
    body.filter_map(parse).collect()
}

fn heading(line: &[u8]) -> Option<&[u8]> {
    let inside = line.trim().strip_prefix(b"[")?;
    let is_last = |end: &usize| inside[end + 1..].trim().first().is_none_or(|next| b"#;".contains(next));
    Some(inside[..inside.find_iter("]").find(is_last).or(inside.rfind_byte(b']'))?].trim())
}

impl IniFile {
    fn wanted(&self) -> Vec<&str> {
        let values = self.value.iter().chain(self.values.iter().flatten()).map(String::as_str);
        values.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    fn line(&self, option: &str, value: Option<&str>) -> Vec<u8> {
        let equals = if self.no_extra_spaces { "=" } else { " = " };
        value.map_or(option.into(), |value| format!("{option}{equals}{value}").into())
    }

    /// The lines of the section, without its heading.
    fn body(&self, text: &Lines) -> Option<Range<usize>> {
        let headings: Vec<_> =
            text.lines.iter().enumerate().filter_map(|(index, line)| Some((index, heading(line)?))).collect();
        let end = |next: usize| headings.get(next).map_or(text.lines.len(), |(index, _)| *index);
        if self.section.is_empty() {
            return Some(0..end(0));
        }
        let holds = |body: &Range<usize>, condition: &Condition| {
            let found: Vec<_> =
                settings(text, body.clone(), &condition.option).into_iter().filter(|found| found.is_active).collect();
            let has = |value: &String| found.iter().any(|found| found.value == Some(value.as_bytes()));
            !found.is_empty() && condition.value.iter().chain(&condition.values).all(has)
        };
        let named = headings.iter().enumerate().filter(|(_, (_, name))| *name == self.section.trim().as_bytes());
        let mut bodies = named.map(|(place, (index, _))| index + 1..end(place + 1));
        bodies.find(|body| self.section_has_values.iter().all(|condition| holds(body, condition)))
    }

    fn apply(&self, text: &mut Lines) -> &'static str {
        match (self.state, self.body(text)) {
            (Presence::Absent, None) => "OK",
            (Presence::Absent, Some(body)) if self.option.is_empty() => {
                text.lines.drain(body.start.saturating_sub(1)..body.end);
                "section removed"
            }
            (Presence::Absent, Some(body)) => {
                let is_named =
                    |found: &Setting<'_>| self.wanted().iter().any(|value| found.value == Some(value.as_bytes()));
                let found = settings(text, body, &self.option).into_iter();
                let doomed = found.filter(|found| found.is_active && (self.exclusive || is_named(found)));
                let doomed: Vec<_> = doomed.map(|found| found.index).collect();
                doomed.into_iter().rev().for_each(|index| _ = text.lines.remove(index));
                "option changed"
            }
            (Presence::Present, Some(body)) => self.set(text, body),
            (Presence::Present, None) => {
                text.insert(text.lines.len(), format!("[{}]", self.section).as_bytes());
                let start = text.lines.len();
                for condition in self.section_has_values.iter().filter(|condition| condition.option != self.option) {
                    let values: Vec<_> =
                        condition.value.iter().chain(&condition.values).map(|value| Some(value.as_str())).collect();
                    for value in if values.is_empty() { vec![None] } else { values } {
                        text.insert(text.lines.len(), &self.line(&condition.option, value));
                    }
                }
                self.set(text, start..text.lines.len());
                if self.option.is_empty() { "only section added" } else { "section and option added" }
            }
        }
    }

    fn set(&self, text: &mut Lines, body: Range<usize>) -> &'static str {
        if self.option.is_empty() {
            return "OK";
        }
        let mut missing: Vec<_> = self.wanted().into_iter().map(Some).collect();
        missing.extend(missing.is_empty().then_some(None));
        let mut found = settings(text, body.clone(), &self.option);
        found.retain(|found| found.is_active || self.modify_inactive_option);
        found.sort_by_key(|found| !found.is_active);
        let (mut rewritten, mut spare) = (Vec::new(), Vec::new());
        for found in found {
            let same = missing.iter().position(|value| value.map(|value| value.as_bytes().trim()) == found.value);
            match same.map(|place| missing.remove(place)) {
                Some(_) if found.is_active && self.ignore_spaces => {}
                Some(value) => rewritten.push((found.index, value)),
                None if self.exclusive => spare.push((found.index, found.is_active)),
                None => {}
            }
        }
        let reused = spare.len().min(missing.len());
        rewritten.extend(spare.drain(..reused).map(|(index, _)| index).zip(missing.drain(..reused)));
        rewritten.iter().for_each(|(index, value)| _ = text.set(*index, &self.line(&self.option, *value)));
        let is_content = |index: &usize| text.lines[*index].trim().first().is_some_and(|first| !b"#;".contains(first));
        let end = body.clone().rfind(is_content).map_or(body.start, |last| last + 1);
        missing.iter().rev().for_each(|value| text.insert(end, &self.line(&self.option, *value)));
        spare.iter().rev().filter(|(_, is_active)| *is_active).for_each(|(index, _)| _ = text.lines.remove(*index));
        if missing.is_empty() { "option changed" } else { "option added" }
    }
}
