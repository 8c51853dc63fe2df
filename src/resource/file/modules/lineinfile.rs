use std::path::PathBuf;

use bstr::ByteSlice;

use super::saving::{IfMissing, Saving};
use super::text::{Anchor, Lines, bare, encode, searched};
use crate::error::Result;
use crate::host::{Planner, planner};
use crate::resource::file::Follow;
use crate::resource::parameters::Presence;
use crate::resource::{Controller, Module};
use crate::template::pattern::Pattern;
use crate::template::value::Fields;
use crate::{bail, fields};

parameters! {
    /// Makes sure that a line is in a file, or is not. All other lines keep their bytes.
    pub struct LineInFile {
        ..saving: Saving,
        ..anchor: Anchor,
        /// The file on the host.
        path | dest | destfile | name: PathBuf,
        /// Whether the line is to be there.
        state: Presence = "present",
        /// The line.
        line | value: Option<String>,
        /// Finds the line to replace, the last that matches; or all lines to remove.
        regexp | regex: Option<Pattern>,
        /// Like `regexp`, but plain text.
        search_string: Option<String>,
        /// Fill in the groups of `regexp` in `line`, and add nothing if no line matches.
        backrefs: bool = false,
        /// Take the first match in place of the last.
        firstmatch: bool = false,
        /// Make the file if it is missing.
        create: bool = false,
    }
}

impl Module for LineInFile {
    const NAMES: &[&str] = &["ansible.builtin.lineinfile"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        self.anchor.check()?;
        let finds = self.regexp.is_some() || self.search_string.is_some();
        match self.state {
            _ if self.regexp.is_some() && self.search_string.is_some() => {
                bail!("`search_string` cannot be given along with `regexp`")
            }
            Presence::Present if self.backrefs && self.regexp.is_none() => bail!("`backrefs` needs `regexp`"),
            Presence::Present if self.line.is_none() => bail!("`line` is required"),
            Presence::Absent if self.line.is_none() && !finds => {
                bail!("one of `line`, `regexp` and `search_string` is required")
            }
            _ => {}
        }
        let if_missing = IfMissing::new(self.state == Presence::Absent, self.create);
        Ok(planner(move |host| {
            self.saving.edit(host, (&self.path, Follow::Yes), if_missing, |old| {
                let mut text = Lines::of(old);
                let result = match self.state {
                    Presence::Present => fields! {"msg" => self.ensure(&mut text)?},
                    Presence::Absent => self.remove(&mut text.lines)?,
                };
                Ok((text.bytes(), result))
            })
        }))
    }
}

impl LineInFile {
    fn is_found(&self, line: &[u8]) -> Result<bool> {
        match (&self.regexp, &self.search_string) {
            (Some(pattern), _) => pattern.is_match(&searched(line)),
            (_, Some(text)) => Ok(line.contains_str(text)),
            _ => Ok(false),
        }
    }

    fn ensure(&self, text: &mut Lines) -> Result<&'static str> {
        let mut wanted = self.line.clone().unwrap_or_default();
        if let Some(index) = text.pick(self.firstmatch, |line| self.is_found(line))? {
            let found = searched(&text.lines[index]);
            if let Some(pattern) = self.regexp.as_ref().filter(|_| self.backrefs)
                && let Some(captures) = pattern.search(&found)?
            {
                wanted = pattern.expand(&captures, &wanted)?;
            }
            return Ok(if text.set(index, &encode(&wanted)) { "line replaced" } else { "" });
        }
        if self.backrefs || text.places_of(wanted.as_bytes()).next().is_some() {
            return Ok("");
        }
        text.insert(self.anchor.position(text, self.firstmatch)?, wanted.as_bytes());
        Ok("line added")
    }

    fn remove(&self, lines: &mut Vec<Vec<u8>>) -> Result<Fields> {
        let exact = self.line.as_ref().filter(|_| self.regexp.is_none() && self.search_string.is_none());
        let before = lines.len();
        for line in std::mem::take(lines) {
            if !self.is_found(&line)? && exact.is_none_or(|exact| bare(&line) != exact.as_bytes()) {
                lines.push(line);
            }
        }
        let found = before - lines.len();
        Ok(
            fields! {"found" => found, "msg" => if found == 0 { String::new() } else { format!("{found} line(s) removed") }},
        )
    }
}
