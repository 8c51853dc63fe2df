//! The one error type: a cause, where in the project it lies, and what to do about it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::source::Place;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    pub place: Option<Place>,
    pub hint: Option<String>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Invalid,
    /// A variable has no value. `default` and `is defined` catch this kind alone.
    Undefined,
    /// A value is not to be had yet. The engine deals with the cause and tries again.
    Blocked(Blocker),
}

/// Why a variable or a lookup has no value yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// It is the result of a task whose writes are still queued.
    Unwritten,
    /// It derives from something that check mode cannot know, for this reason.
    Unknown(Arc<str>),
    /// It is in a group of facts that has not been read: the host's own, or else other hosts'.
    Facts { group: Arc<str>, everywhere: bool },
    /// It belongs to other hosts, which may not have got this far.
    OtherHosts,
    /// Getting it would run or write something, and this is only a look ahead.
    SideEffect,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Error { message: message.into(), place: None, hint: None, kind: Kind::Invalid }
    }

    pub fn unreadable(path: &Path, cause: impl fmt::Display) -> Error {
        Error::new(format!("cannot read {}: {cause}", path.display()))
    }

    pub fn blocked(blocker: Blocker) -> Error {
        Error { kind: Kind::Blocked(blocker), ..Error::new("this value is not available here") }
    }

    /// Says where, unless a nearer place is known already.
    pub fn at(mut self, place: &Place) -> Error {
        self.place.get_or_insert_with(|| place.clone());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Error {
        self.hint = Some(hint.into());
        self
    }

    /// Puts what was being read or done before the cause.
    pub fn within(mut self, context: impl fmt::Display) -> Error {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Hints at the known name that `typed` is most likely a slip for.
    pub fn nearest<S: AsRef<str>>(self, typed: &str, known: impl IntoIterator<Item = S>) -> Error {
        let allowed = typed.len().div_ceil(3).min(4);
        let distances = known.into_iter().map(|name| (strsim::damerau_levenshtein(typed, name.as_ref()), name));
        match distances.filter(|(distance, _)| (1..=allowed).contains(distance)).min_by_key(|(distance, _)| *distance) {
            Some((_, name)) => self.hint(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Error {
        Error::new(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Error {
        Error::new(message)
    }
}

/// Returns early with an [`Error`] made from a format string, converted to the function's error type.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::error::Error::new(format!($($message)*)).into())
    };
}
