use std::path::PathBuf;

use bstr::ByteSlice;

use super::saving::{IfMissing, Saving};
use super::text::{Anchor, Lines, bare};
use crate::error::Result;
use crate::host::{Planner, planner};
use crate::resource::file::Follow;
use crate::resource::parameters::Presence;
use crate::resource::{Controller, Module};
use crate::template::pattern::Pattern;
use crate::{bail, fields};

parameters! {
    /// Keeps some lines between two markers in a file. All other lines keep their bytes.
    pub struct BlockInFile {
        ..saving: Saving,
        ..anchor: Anchor,
        /// The file on the host.
        path | dest | destfile | name: PathBuf,
        /// Whether the block is to be there.
        state: Presence = "present",
        /// The lines. With none, the block is removed.
        block | content: String = "",
        /// The line before and after the block. `{mark}` stands for `marker_begin` or `marker_end`.
        marker: String = "# {mark} ANSIBLE MANAGED BLOCK",
        /// The word in the opening marker.
        marker_begin: String = "BEGIN",
        /// The word in the closing marker.
        marker_end: String = "END",
        /// Have a blank line before the block, unless it starts the file.
        prepend_newline: bool = false,
        /// Have a blank line after the block, unless it ends the file.
        append_newline: bool = false,
        /// Make the file if it is missing.
        create: bool = false,
    }
}

impl Module for BlockInFile {
    const NAMES: &[&str] = &["ansible.builtin.blockinfile"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        self.anchor.check()?;
        if bare(self.marker.as_bytes()).contains(&b'\n') {
            bail!("`marker` must be one line, or the block could not be found again");
        }
        let if_missing = IfMissing::new(self.state == Presence::Absent, self.create);
        Ok(planner(move |host| {
            self.saving.edit(host, (&self.path, Follow::Yes), if_missing, |old| {
                let mut text = Lines::of(old);
                let message = self.apply(&mut text)?;
                let new = text.bytes();
                let message = if new == old { "" } else { message };
                Ok((new, fields! {"msg" => message}))
            })
        }))
    }
}

impl BlockInFile {
    fn apply(&self, text: &mut Lines) -> Result<&'static str> {
        let markers = [&self.marker_begin, &self.marker_end].map(|mark| self.marker.replace("{mark}", mark));
        let [begin, end] = [0, 1].map(|index| bare(markers[index].as_bytes()));
        let last = |marker: &[u8], below: usize| text.lines[..below].iter().rposition(|line| bare(line) == marker);
        let closing = last(end, text.lines.len()).filter(|_| !end.is_empty());
        let found = closing.and_then(|closing| Some(last(begin, closing)?..closing + 1));
        if self.state == Presence::Absent || self.block.is_empty() {
            text.lines.drain(found.unwrap_or_default());
            return Ok("Block removed");
        }
        let wanted: Vec<_> = [begin].into_iter().chain(self.block.as_bytes().lines()).chain([end]).collect();
        let start = found.as_ref().map_or_else(|| self.position(text), |found| Ok(found.start))?;
        let found = found.unwrap_or(start..start);
        if !text.lines[found.clone()].iter().map(|line| bare(line)).eq(wanted.iter().copied()) {
            text.lines.drain(found);
            text.insert(start, begin);
            let ending = text.ending;
            text.lines.splice(start + 1..start + 1, wanted[1..].iter().map(|line| [line, ending].concat()));
        }
        let has_text = |text: &Lines, index: usize| text.lines.get(index).is_some_and(|line| !bare(line).is_empty());
        if self.append_newline && has_text(text, start + wanted.len()) {
            text.insert(start + wanted.len(), b"");
        }
        if self.prepend_newline && start > 0 && has_text(text, start - 1) {
            text.insert(start, b"");
        }
        Ok("Block inserted")
    }

    /// An anchor with the `(?m)` flag is matched against the whole text, and its first match counts.
    fn position(&self, text: &Lines) -> Result<usize> {
        let Anchor { insertafter, insertbefore } = &self.anchor;
        let Some(pattern) = insertafter.iter().chain(insertbefore).find(|pattern| pattern.starts_with("(?m")) else {
            return self.anchor.position(text, false);
        };
        let whole = super::text::decode(&text.lines.concat());
        let Some(found) = Pattern::new(pattern)?.search(&whole)?.and_then(|captures| captures.get(0)) else {
            return Ok(text.lines.len());
        };
        Ok(match insertafter {
            Some(_) => whole[..found.end()].lines().count(),
            None => whole[..found.start()].matches('\n').count(),
        })
    }
}
