//! The way out for all text: secrets are masked, and what could drive a terminal is made harmless.

use std::io::Write;

use serde_json::Value as Json;

use super::problem::describe;
use crate::error::Error;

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

/// Writes text that is clean already. A closed pipe is no reason to stop a run.
pub fn write_out(text: &str) {
    _ = std::io::stdout().lock().write_all(text.as_bytes());
}

pub fn write_err(text: &str) {
    _ = std::io::stderr().lock().write_all(text.as_bytes());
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
