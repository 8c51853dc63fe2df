//! A change as a person reads it, in the resource's own terms.

use std::fmt::Display;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diff {
    /// The path, chain or entry that changes.
    pub subject: String,
    pub lines: Vec<DiffLine>,
    /// A digest of the state before, where the lines do not tell it. It is never shown.
    pub basis: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DiffLine {
    Removed(String),
    Added(String),
    Context(String),
    /// A remark, such as a reason or a count.
    Note(String),
}

impl Diff {
    pub fn new(subject: impl Display) -> Diff {
        Diff { subject: subject.to_string(), lines: Vec::new(), basis: 0 }
    }

    pub fn starting_from(self, state: impl Hash) -> Diff {
        Diff { basis: BuildHasherDefault::<DefaultHasher>::new().hash_one(state), ..self }
    }

    pub fn note(mut self, note: impl Display) -> Diff {
        self.lines.push(DiffLine::Note(note.to_string()));
        self
    }

    /// Adds `name old -> new`, if they differ.
    pub fn field<T: PartialEq + Display>(self, name: &str, before: T, after: T) -> Diff {
        if before == after { self } else { self.note(format!("{name} {before} -> {after}")) }
    }

    /// Adds the lines that differ between two lists, with `context` lines around them.
    pub fn compare<S: AsRef<str>>(mut self, before: &[S], after: &[S], context: usize) -> Diff {
        let [before, after] = [before, after].map(|lines| lines.iter().map(S::as_ref).collect::<Vec<_>>());
        let deadline = std::time::Instant::now() + std::time::Duration::from_millis(500);
        let edits = similar::capture_diff_slices_deadline(similar::Algorithm::Myers, &before, &after, Some(deadline));
        for (index, hunk) in similar::group_diff_ops(edits, context).iter().enumerate() {
            self.lines.extend((index > 0 && context > 0).then(|| DiffLine::Note("...".into())));
            self.lines.extend(hunk.iter().flat_map(|edit| edit.iter_changes(&before, &after)).map(|change| {
                match change.tag() {
                    similar::ChangeTag::Delete => DiffLine::Removed(change.value().into()),
                    similar::ChangeTag::Insert => DiffLine::Added(change.value().into()),
                    similar::ChangeTag::Equal => DiffLine::Context(change.value().into()),
                }
            }));
        }
        self
    }
}
