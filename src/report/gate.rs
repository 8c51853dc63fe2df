//! The way out for all text: secrets are masked, and what could drive a terminal is made harmless.

use std::io::{self, Write};
use std::sync::OnceLock;

use serde_json::Value as Json;

use super::problem::describe;
use crate::error::{Error, Result};

static WRITE_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Text that is safe to show. Line breaks and tabs stay.
pub fn clean(text: &str) -> String {
    let reorders =
        |c: char| matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut cleaned = String::with_capacity(text.len());
    for c in crate::secret::mask(text).chars() {
        match (c.is_control() && c != '\n' && c != '\t') || reorders(c) {
            true => cleaned.extend(c.escape_default()),
            false => cleaned.push(c),
        }
    }
    cleaned
}

/// Like [`clean`], for what must not pass for several lines, such as a name.
pub fn clean_line(text: &str) -> String {
    clean(text).replace('\n', "\\n")
}

/// Writes text that is clean already. A failure is no reason to stop a run, and a closed pipe is no failure.
pub fn write_out(text: &str) {
    if let Err(error) = io::stdout().lock().write_all(text.as_bytes())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        _ = WRITE_FAILURE.set(error);
    }
}

/// Fails if any of standard output was lost, as on a full disk.
pub fn check_output() -> Result<()> {
    WRITE_FAILURE.get().map_or(Ok(()), |error| Err(format!("cannot write to standard output: {error}").into()))
}

pub fn write_err(text: &str) {
    _ = io::stderr().lock().write_all(text.as_bytes());
}

pub fn print_text(text: &str) {
    write_out(&clean(text));
}

pub fn print_error(error: &Error) {
    write_err(&(describe("error", error) + "\n"));
}

/// Leaves the line open for the answer.
pub fn print_question(question: &str) {
    write_err(&clean(question));
}

pub fn print_warning(warning: &Error) {
    write_err(&(describe("warning", warning) + "\n"));
}

/// Cleans each text before JSON's escapes can disguise a secret in it.
pub fn clean_json(value: Json) -> Json {
    match value {
        Json::String(text) => clean(&text).into(),
        Json::Array(items) => items.into_iter().map(clean_json).collect(),
        Json::Object(fields) => fields.into_iter().map(|(name, inner)| (name, clean_json(inner))).collect(),
        other => other,
    }
}
