use std::ops::Range;
use std::path::PathBuf;

use super::saving::{IfMissing, Saving};
use super::text::Encoding;
use crate::error::Result;
use crate::fields;
use crate::host::{Planner, planner};
use crate::resource::file::Follow;
use crate::resource::{Controller, Module};
use crate::template::pattern::Pattern;

parameters! {
    /// Replaces every match of a regular expression in a file.
    pub struct Replace {
        ..saving: Saving,
        /// The file on the host.
        path | dest | destfile | name: PathBuf,
        /// What to look for. `^` and `$` match at each line.
        regexp: String,
        /// What to put in its place. `\1` and `\g<name>` stand for groups.
        replace: String = "",
        /// Only what follows the first match of this is searched. Its `.` matches a newline too.
        after: String = "",
        /// Only what comes before a match of this is searched. Its `.` matches a newline too.
        before: String = "",
        /// The encoding of the file.
        encoding: Encoding = "utf-8",
    }
}

impl Module for Replace {
    const NAMES: &[&str] = &["ansible.builtin.replace"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let pattern = Pattern::with_flags(&self.regexp, "m").map_err(|error| error.within("`regexp`"))?;
        Ok(planner(move |host| {
            self.saving.edit(host, (&self.path, Follow::Yes), IfMissing::Fail, |old| {
                let whole = self.encoding.decode(old)?;
                let (mark, is_crlf) = self.hidden_in(&whole);
                let mut text = whole[mark.len()..].to_owned();
                if is_crlf {
                    text = text.replace("\r\n", "\n");
                }
                let Some(section) = self.section(&text)? else {
                    return Ok((old.into(), fields! {"msg" => "`before` or `after` matches nothing", "rc" => 0}));
                };
                let (new, count) = pattern.replace(&text[section.clone()], &self.replace, 0)?;
                if new == text[section.clone()] {
                    return Ok((old.into(), fields! {"msg" => "", "rc" => 0}));
                }
                text.replace_range(section, &new);
                if is_crlf {
                    text = text.replace('\n', "\r\n");
                }
                text.insert_str(0, mark);
                Ok((self.encoding.encode(&text)?, fields! {"msg" => format!("{count} replacements made"), "rc" => 0}))
            })
        }))
    }
}

impl Replace {
    /// The byte order mark, and whether all lines end in CRLF. `^` and `.*$` would trip over both, so only a task that
    /// names them sees them.
    fn hidden_in(&self, text: &str) -> (&'static str, bool) {
        let task = [&self.regexp, &self.replace, &self.after, &self.before].map(|text| text.to_lowercase()).join(" ");
        let names = |spellings: &[&str]| spellings.iter().any(|spelling| task.contains(spelling));
        let has_mark = text.starts_with('\u{feff}') && !names(&["\u{feff}", r"\ufeff"]);
        let is_crlf = text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
        (if has_mark { "\u{feff}" } else { "" }, is_crlf && !names(&["\r", r"\r", r"\x0d", r"\015", r"\u000d"]))
    }

    /// With both bounds it ends at the first `before` that follows; with `before` alone, at the last.
    fn section(&self, text: &str) -> Result<Option<Range<usize>>> {
        let matches = |pattern: &str, text: &str| -> Result<Vec<Range<usize>>> {
            let found = Pattern::with_flags(pattern, "s")?.matches(text)?;
            Ok(found.iter().filter_map(|captures| Some(captures.get(0)?.range())).collect())
        };
        let start =
            if self.after.is_empty() { Some(0) } else { matches(&self.after, text)?.first().map(|found| found.end) };
        let Some(start) = start.filter(|_| !self.before.is_empty()) else {
            return Ok(start.map(|start| start..text.len()));
        };
        let ends = matches(&self.before, &text[start..])?;
        let end = if self.after.is_empty() { ends.last() } else { ends.first() };
        Ok(end.map(|end| start..start + end.start))
    }
}
