//! Parameters that go into files and commands where a stray character would start another line, field or option.

use std::fmt;
use std::path::Path;

use crate::remote::{Script, Word};
use crate::resource::file::Mode;
use crate::{bail, sh};

/// Text without a line break. One at the end, as YAML's block styles leave, is dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct Line(pub String);

parameter!(Line, Text, |value| match String::read(value)?.trim_end_matches(['\r', '\n']) {
    text if text.contains(['\n', '\r', '\0']) => bail!("must be one line"),
    text => Ok(Line(text.into())),
});

/// One word that no tool takes for an option.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(pub String);

parameter!(Name, Text, |value| match String::read(value)?.trim() {
    "" => bail!("cannot be empty"),
    text if text.starts_with('-') => bail!("cannot start with `-`"),
    text if text.contains(|c: char| c.is_whitespace() || c.is_control()) => bail!("must be one word, not `{text}`"),
    text => Ok(Name(text.into())),
});

/// Four octal digits. It is read as a mode is, so it needs no quotes.
#[derive(Clone)]
pub struct Umask(pub String);

parameter!(Umask, Text, |value| match Mode::read(value) {
    // YAML makes one number of 22 and 0026, and either may be meant.
    Ok(Mode::Exact(mask @ (17 | 22 | 26 | 27 | 37 | 66 | 77 | 117 | 137 | 177))) if value.is_integer() =>
        bail!("may mean \"0{mask}\" or \"0{mask:o}\", so write it in quotes"),
    Ok(Mode::Exact(mask @ ..=0o777)) => Ok(Umask(format!("{mask:04o}"))),
    _ => bail!("must be octal, like \"0022\""),
});

macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl Word for $type {
            fn add_to(&self, script: &mut Script) {
                self.0.add_to(script);
            }
        }
    )*};
}

as_text!(Line, Name, Umask);

/// A path for a tool on the host, as one word in which a leading `~/` is the home folder.
pub fn tool_path(path: impl AsRef<Path>) -> Script {
    let path = path.as_ref();
    path.strip_prefix("~").map_or_else(|_| sh!("{}", path), |rest| sh!(r#""$HOME"/{}"#, rest))
}
