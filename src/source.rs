//! The project's text files, and positions in them.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use fancy_regex::{Captures, Regex};

/// The largest playbook, inventory, variables file or template.
pub const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// Replaces a leading `~` with the home folder on the controller.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.components().chain(rest.components()).collect(),
        _ => path.to_owned(),
    }
}

/// Replaces `$NAME` and `${NAME}` where the controller's environment has that name.
pub fn expand_variables(text: &str) -> Cow<'_, str> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:[0-9A-Za-z_]+|\{[^}]*\})").expect("it is valid"));
    let value = |found: &Captures<'_, str>| {
        std::env::var(found[0].trim_matches(['$', '{', '}'])).unwrap_or_else(|_| found[0].into())
    };
    if text.contains('$') { REFERENCE.replace_all(text, value) } else { text.into() }
}

/// A path from a setting or a flag, which no shell may have seen.
pub fn expand_path(text: &str) -> PathBuf {
    expand_home(Path::new(&*expand_variables(text)))
}

/// One text that the user wrote.
#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    pub secrecy: Secrecy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Secrecy {
    Open,
    /// Errors name the line but do not quote it.
    Unquoted,
    /// It came out of a vault, so its values are masked too.
    Sealed,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Arc<Source> {
        Arc::new(Source::plain(path.into(), text))
    }

    fn plain(path: PathBuf, text: &str) -> Source {
        Source { path, text: text.trim_start_matches('\u{feff}').into(), secrecy: Secrecy::Open }
    }

    /// The bytes of a file, refused past [`MAX_SOURCE_BYTES`].
    pub fn bytes_of(path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_SOURCE_BYTES {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_SOURCE_BYTES >> 20)));
        }
        Ok(bytes)
    }

    /// A vault is decrypted, in memory.
    pub fn read(path: &Path) -> io::Result<Arc<Source>> {
        let bytes = Source::bytes_of(path)?;
        let secrecy = if crate::vault::is_sealed(&bytes) { Secrecy::Sealed } else { Secrecy::Open };
        let bytes = crate::vault::open(bytes).map_err(io::Error::other)?;
        let text = std::str::from_utf8(&bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
            io::Error::other(format!("line {line} is not UTF-8 text; save the file as UTF-8"))
        })?;
        Ok(Arc::new(Source { secrecy, ..Source::plain(path.into(), text) }))
    }

    /// Like [`Source::read`], for a file that is used as text. All lines of a vault are then masked.
    pub fn read_content(path: &Path) -> io::Result<Arc<Source>> {
        let source = Source::read(path)?;
        if source.secrecy == Secrecy::Sealed {
            crate::secret::register(&source.text);
        }
        Ok(source)
    }

    /// Each line without its ending and outer blanks.
    pub fn lines(self: &Arc<Self>) -> impl Iterator<Item = (Place, &str)> {
        let mut offset = 0;
        let ending = if self.text.contains('\n') { '\n' } else { '\r' };
        self.text.split_inclusive(ending).enumerate().map(move |(index, line)| {
            let start = offset + line.len() - line.trim_start().len();
            offset += line.len();
            let text = line.trim();
            (Place { source: self.clone(), line: index + 1, bytes: start..start + text.len() }, text)
        })
    }

    /// The line with this number, counted from 1.
    pub fn line(self: &Arc<Self>, number: usize) -> Place {
        let found = self.lines().nth(number.saturating_sub(1));
        found.map_or_else(|| Place { source: self.clone(), line: number, bytes: 0..0 }, |(place, _)| place)
    }
}

/// A stretch of a [`Source`].
#[derive(Clone)]
pub struct Place {
    pub source: Arc<Source>,
    pub line: usize,
    pub bytes: Range<usize>,
}

impl Place {
    /// Counted in characters, from 1.
    pub fn column(&self) -> usize {
        let before = self.source.text.get(..self.bytes.start).unwrap_or_default();
        before.chars().rev().take_while(|c| !matches!(c, '\n' | '\r')).count() + 1
    }

    /// The folder that holds the file.
    pub fn folder(&self) -> &Path {
        self.source.path.parent().unwrap_or(Path::new(""))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.source.path.display(), self.line, self.column())
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
