use std::path::PathBuf;

use bstr::ByteSlice;

use crate::error::{Error, Result};
use crate::host::{Plan, Planner, Stop, planner};
use crate::resource::file::{Attributes, Body, Follow, WriteOptions, edit, locate, read, want_text};
use crate::resource::{Controller, Module};
use crate::template::pattern::Pattern;
use crate::{bail, fields};

choices! {
    pub enum State { Present = "present", Absent = "absent" }
}

parameters! {
    /// Makes sure that a line is in a file, or is not. All other lines keep their bytes.
    pub struct LineInFile {
        ..options: WriteOptions,
        /// The file on the host.
        path | dest | destfile | name: PathBuf,
        /// Whether the line is to be there.
        state: State = "present",
        /// The line.
        line | value: Option<String>,
        /// Finds the line to replace, the last that matches; or all lines to remove.
        regexp | regex: Option<Pattern>,
        /// Like `regexp`, but plain text.
        search_string: Option<String>,
        /// Fill in the groups of `regexp` in `line`, and add nothing if no line matches.
        backrefs: bool = false,
        /// A new line goes after the last line that this matches, or else at the end. `EOF` is the end.
        insertafter: Option<String>,
        /// A new line goes before the last line that this matches, or else at the end. `BOF` is the start.
        insertbefore: Option<String>,
        /// Take the first match in place of the last.
        firstmatch: bool = false,
        /// Make the file if it is missing.
        create: bool = false,
    }
}

impl Module for LineInFile {
    const NAMES: &[&str] = &["ansible.builtin.lineinfile"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let finds = self.regexp.is_some() || self.search_string.is_some();
        match self.state {
            _ if self.regexp.is_some() && self.search_string.is_some() => {
                bail!("`search_string` cannot be given along with `regexp`")
            }
            _ if self.insertafter.is_some() && self.insertbefore.is_some() => {
                bail!("`insertbefore` cannot be given along with `insertafter`")
            }
            State::Present if self.backrefs && self.regexp.is_none() => bail!("`backrefs` needs `regexp`"),
            State::Present if self.line.is_none() => bail!("`line` is required"),
            State::Absent if self.line.is_none() && !finds => {
                bail!("one of `line`, `regexp` and `search_string` is required")
            }
            _ => {}
        }
        Ok(planner(move |host| {
            self.options.attributes.want(host);
            want_text(host, &self.path);
            let target = locate(host, &self.path, Follow::Yes)?;
            let old = match &target.inode {
                Some(_) => read(host, &target)?,
                None if self.state == State::Absent => return Plan::returning(fields! {"msg" => "file not present"}),
                None if self.create => {
                    let parent = target.parent(host)?;
                    edit::make_folders(host, &parent, &Attributes::NONE).map(|_| [].into())?
                }
                None => {
                    let error = Error::new(format!("{} does not exist", target.path.display()));
                    return Err(Stop::Missing(error.hint("set `create: true` to make it")));
                }
            };
            let mut lines: Vec<_> = old.lines_with_terminator().map(<[u8]>::to_vec).collect();
            let message =
                if self.state == State::Present { self.ensure(&mut lines)? } else { self.remove(&mut lines)? };
            edit::write(host, &target, &Body::of(lines.concat().into()), Some(old), &self.options)?;
            Plan::returning(fields! {"msg" => message})
        }))
    }
}

fn bare(line: &[u8]) -> &[u8] {
    line.trim_end_with(|c| c == '\r' || c == '\n')
}

impl LineInFile {
    fn is_found(&self, line: &[u8]) -> Result<bool> {
        match (&self.regexp, &self.search_string) {
            (Some(pattern), _) => pattern.is_match(&bare(line).to_str_lossy()),
            (_, Some(text)) => Ok(line.contains_str(text)),
            _ => Ok(false),
        }
    }

    fn pick(&self, lines: &[Vec<u8>], fits: impl Fn(&[u8]) -> Result<bool>) -> Result<Option<usize>> {
        let mut picked = None;
        for (index, line) in lines.iter().enumerate() {
            if !(self.firstmatch && picked.is_some()) && fits(line)? {
                picked = Some(index);
            }
        }
        Ok(picked)
    }

    fn ensure(&self, lines: &mut Vec<Vec<u8>>) -> Result<String> {
        let mut wanted = self.line.clone().unwrap_or_default();
        let ending: &[u8] = if lines.first().is_some_and(|line| line.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
        if let Some(index) = self.pick(lines, |line| self.is_found(line))? {
            let text = bare(&lines[index]).to_str_lossy().into_owned();
            if let Some(pattern) = self.regexp.as_ref().filter(|_| self.backrefs)
                && let Some(captures) = pattern.search(&text)?
            {
                wanted = pattern.expand(&captures, &wanted)?;
            }
            if bare(&lines[index]) == bare(wanted.as_bytes()) {
                return Ok(String::new());
            }
            lines[index] = [bare(wanted.as_bytes()), ending].concat();
            return Ok("line replaced".into());
        }
        if self.backrefs || lines.iter().any(|line| bare(line) == bare(wanted.as_bytes())) {
            return Ok(String::new());
        }
        let anchor = |pattern: &str| {
            let pattern = Pattern::new(pattern)?;
            self.pick(lines, |line| pattern.is_match(&bare(line).to_str_lossy()))
        };
        let position = match (self.insertbefore.as_deref(), self.insertafter.as_deref()) {
            (Some("BOF"), _) | (_, Some("BOF")) => Some(0),
            (Some(pattern), _) => anchor(pattern)?,
            (_, Some(pattern)) if pattern != "EOF" => anchor(pattern)?.map(|index| index + 1),
            _ => None,
        };
        let position = position.unwrap_or(lines.len());
        if let Some(previous) = lines[..position].last_mut().filter(|line| !line.ends_with(b"\n")) {
            previous.extend(ending);
        }
        lines.insert(position, [bare(wanted.as_bytes()), ending].concat());
        Ok("line added".into())
    }

    fn remove(&self, lines: &mut Vec<Vec<u8>>) -> Result<String> {
        let exact = self.line.as_ref().filter(|_| self.regexp.is_none() && self.search_string.is_none());
        let before = lines.len();
        for line in std::mem::take(lines) {
            if !self.is_found(&line)? && exact.is_none_or(|exact| bare(&line) != exact.as_bytes()) {
                lines.push(line);
            }
        }
        Ok(if lines.len() == before { String::new() } else { format!("{} line(s) removed", before - lines.len()) })
    }
}
