//! JSON spelled as Python's `json.dumps` spells it, since a file that differs by one byte restarts a service.

use std::fmt::Write;

use minijinja::Value;
use minijinja::value::{Serde, ValueKind};

use super::value::{is_list, is_mapping, one_or_many, pairs, printed};
use crate::error::Result;

#[derive(Clone)]
pub struct Style {
    /// One level of indentation. Without it, all is on one line.
    pub indent: Option<String>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What goes between items, and what goes after a key.
    pub separators: Option<(String, String)>,
}

impl Default for Style {
    fn default() -> Style {
        Style { indent: None, sort_keys: false, ensure_ascii: true, separators: None }
    }
}

pub fn dumps(value: &Value, style: &Style) -> String {
    let mut text = String::new();
    style.write(value, 0, &mut text);
    text
}

pub fn loads(text: &str) -> Result<Value> {
    let parsed: serde_json::Value = serde_json::from_str(text).map_err(|error| format!("invalid JSON: {error}"))?;
    Ok(Value::from(Serde(parsed)))
}

impl Style {
    fn write(&self, value: &Value, depth: usize, out: &mut String) {
        match value.kind() {
            _ if is_list(value) => self.collection(
                ['[', ']'],
                one_or_many(value).into_iter().map(|item| (None, item)).collect(),
                depth,
                out,
            ),
            _ if is_mapping(value) => {
                let mut entries: Vec<_> = pairs(value).map(|(key, item)| (Some(key), item)).collect();
                if self.sort_keys {
                    entries.sort_by(|a, b| a.0.cmp(&b.0));
                }
                self.collection(['{', '}'], entries, depth, out);
            }
            ValueKind::None | ValueKind::Undefined | ValueKind::Bool | ValueKind::Number => out.push_str(&bare(value)),
            _ => self.string(&value.to_string(), out),
        }
    }

    fn collection(
        &self,
        [open, close]: [char; 2],
        entries: Vec<(Option<Value>, Value)>,
        depth: usize,
        out: &mut String,
    ) {
        let default = (if self.indent.is_some() { "," } else { ", " }, ": ");
        let (between, after_key) = self.separators.as_ref().map_or(default, |(between, after)| (between, after));
        let new_line = |depth: usize| self.indent.as_ref().map(|indent| format!("\n{}", indent.repeat(depth)));
        out.push(open);
        for (index, (key, item)) in entries.iter().enumerate() {
            out.push_str(if index > 0 { between } else { "" });
            out.extend(new_line(depth + 1));
            if let Some(key) = key {
                self.string(&key.as_str().map_or_else(|| bare(key), str::to_owned), out);
                out.push_str(after_key);
            }
            self.write(item, depth + 1, out);
        }
        out.extend(new_line(depth).filter(|_| !entries.is_empty()));
        out.push(close);
    }

    fn string(&self, text: &str, out: &mut String) {
        out.push('"');
        for c in text.chars() {
            match "\"\\\n\r\t\x08\x0c".find(c) {
                Some(index) => out.extend(['\\', b"\"\\nrtbf"[index].into()]),
                None if c < ' ' || (self.ensure_ascii && c > '~') => {
                    c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(out, "\\u{unit:04x}"));
                }
                None => out.push(c),
            }
        }
        out.push('"');
    }
}

fn bare(value: &Value) -> String {
    match printed(value).to_lowercase().as_str() {
        "none" | "" => "null".into(),
        "nan" => "NaN".into(),
        other => other.replace("inf", "Infinity"),
    }
}
