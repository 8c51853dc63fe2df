//! A configuration file as lines, for the modules that know its format.

use std::path::Path;
use std::sync::Arc;

use super::modules::text::{decode, encode};
use super::{Attributes, Body, Follow, Kind, Located, Saving, WriteOptions, locate, make_folders, read, want_text};
use crate::host::{Host, Planned};
use crate::template::value::Fields;

pub struct TextFile {
    pub at: Located,
    /// Without their line feeds. A file that is missing has none.
    pub lines: Vec<String>,
    old: Arc<[u8]>,
}

fn split(bytes: &[u8]) -> Vec<String> {
    decode(bytes).split_terminator('\n').map(str::to_owned).collect()
}

impl TextFile {
    /// Has the file come with the next read.
    pub fn want(host: &mut Host<'_>, path: impl AsRef<Path>) {
        want_text(host, path.as_ref());
        _ = locate(host, path.as_ref(), Follow::Yes);
    }

    pub fn open(host: &mut Host<'_>, path: impl AsRef<Path>) -> Planned<TextFile> {
        want_text(host, path.as_ref());
        let at = locate(host, path.as_ref(), Follow::Yes)?;
        let old = if at.inode.is_some() { read(host, &at)? } else { Arc::default() };
        Ok(TextFile { at, lines: split(&old), old })
    }

    /// Has the file saved over a link at `path`, and not through it.
    pub fn replace_link(&mut self, host: &mut Host<'_>, path: &Path) -> Planned<()> {
        self.at = locate(host, path, Follow::No)?;
        Ok(())
    }

    pub fn is_edited(&self) -> bool {
        self.lines != split(&self.old)
    }

    /// Writes the lines if they were edited, into folders that are made as needed.
    pub fn save(&self, host: &mut Host<'_>) -> Planned<()> {
        self.save_as(host, Attributes::NONE, false).map(drop)
    }

    /// The same with attributes. Returns `backup_file`, if one is made.
    pub fn save_as(&self, host: &mut Host<'_>, attributes: Attributes, backup: bool) -> Planned<Fields> {
        if !self.is_edited() {
            return Ok(Fields::new());
        }
        if self.at.inode.is_none() {
            let parent = self.at.parent(host)?;
            make_folders(host, &parent, &Attributes::NONE)?;
        }
        let text: String = self.lines.iter().flat_map(|line| [line, "\n"]).collect();
        let saving = Saving { options: WriteOptions { attributes, validate: None }, backup };
        let is_link = self.at.inode.as_ref().is_some_and(|inode| matches!(inode.kind, Kind::Link(_)));
        Ok(saving.save(host, &self.at, &Body::of(encode(&text).into()), (!is_link).then(|| self.old.clone()))?.1)
    }

    /// Puts `line` in the place of the first line that `is_ours`, or else at the end, and drops the other such lines.
    pub fn put(&mut self, line: Option<String>, is_ours: impl Fn(&str) -> bool) {
        let first = self.lines.iter().position(|line| is_ours(line));
        self.lines.retain(|line| !is_ours(line));
        if let Some(line) = line {
            self.lines.insert(first.unwrap_or(self.lines.len()), line);
        }
    }
}
