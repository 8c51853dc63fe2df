//! LDIF as wanted state, and the lines of a diff.

use data_encoding::BASE64;

use super::dn::{Dn, is_attribute};
use super::item::{Edit, Existence, Item, Verb};
use crate::bail;
use crate::error::Result;

/// A longer binary value is shown by its size.
const LONGEST_SHOWN: usize = 96;

/// An unfolded line, and the number of its first part.
type Line = (usize, String);

pub fn parse(text: &str) -> Result<Vec<Item>> {
    let mut lines: Vec<Line> = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        match (line.strip_prefix(' '), lines.last_mut()) {
            (Some(more), Some((_, last))) if !last.is_empty() && (more.is_empty() || !more.trim().is_empty()) => {
                last.push_str(more)
            }
            _ if line.trim().is_empty() => lines.push((index + 1, String::new())),
            (Some(_), _) => {
                bail!("line {}: it begins with a blank, but there is no line for it to continue", index + 1)
            }
            (None, _) => lines.push((index + 1, line.into())),
        }
    }
    lines.retain(|(_, line)| !line.starts_with('#'));
    let first = lines.iter().position(|(_, line)| !line.is_empty()).unwrap_or(0);
    let has_version = lines.get(first).is_some_and(|(_, line)| line.replace(' ', "") == "version:1");
    let records = lines[first + usize::from(has_version)..].split(|(_, line)| line.is_empty());
    records.filter(|record| !record.is_empty()).map(record).collect()
}

fn record(lines: &[Line]) -> Result<Item> {
    let mut reader = Reader { item: None, verb: None };
    for (number, line) in lines {
        reader.take(line).map_err(|error| error.within(format_args!("line {number}")))?;
    }
    let mut item = reader.item.ok_or("a record has no dn")?;
    // ldapadd supplies the naming value too.
    item.implies_naming_values = item.existence == Existence::Present;
    Ok(item)
}

struct Reader {
    item: Option<Item>,
    /// Within a change of a `modify` record.
    verb: Option<Verb>,
}

impl Reader {
    fn take(&mut self, line: &str) -> Result<()> {
        if line.trim_end() == "-" && self.verb.take().is_some() {
            return Ok(());
        }
        let (name, value) = pair(line)?;
        let (word, text) = (name.to_lowercase(), String::from_utf8_lossy(&value).trim().to_owned());
        let Some(item) = &mut self.item else {
            let dn = Dn::parse(if word == "dn" { &text } else { "" })?;
            if dn.0.is_empty() {
                bail!("a record must begin with its dn");
            }
            self.item = Some(Item::new(dn, Existence::Present));
            return Ok(());
        };
        match (item.existence, word.as_str()) {
            (_, "dn") => bail!("an empty line must come before the next dn"),
            (_, "control") => bail!("controls are not supported"),
            (Existence::Present, "changetype") if item.edits.is_empty() => {
                item.existence = match text.to_lowercase().as_str() {
                    "add" => Existence::Present,
                    "modify" => Existence::Required,
                    "delete" => Existence::Absent,
                    other => bail!("the changetype '{other}' is no state; use add, modify or delete"),
                }
            }
            (Existence::Absent, _) => bail!("a record that deletes has no attributes"),
            (Existence::Required, word) if self.verb.is_none() => {
                let verb = match word {
                    "add" => Verb::Add,
                    "delete" => Verb::Delete,
                    "replace" => Verb::Replace,
                    _ => bail!("a change must begin with add:, delete: or replace:"),
                };
                item.edits.push(Edit::new(verb, &text, Vec::new())?);
                self.verb = Some(verb);
            }
            (Existence::Required, _) => match item.edits.last_mut() {
                Some(edit) if edit.attribute.eq_ignore_ascii_case(name) => edit.values.push(value),
                _ => bail!("{name} is not the attribute of this change; a line with - ends a change"),
            },
            _ => match item.edits.iter_mut().rfind(|edit| edit.attribute.eq_ignore_ascii_case(name)) {
                Some(edit) => edit.values.push(value),
                None => item.edits.push(Edit::new(Verb::Replace, name, vec![value])?),
            },
        }
        Ok(())
    }
}

/// No error quotes the line, which may hold a password.
fn pair(line: &str) -> Result<(&str, Vec<u8>)> {
    let (name, rest) =
        line.split_once(':').filter(|(name, _)| is_attribute(name)).ok_or("it is not like `name: value`")?;
    match rest.split_at_checked(1) {
        Some((":", encoded)) => Ok((name, from_base64(encoded)?)),
        Some(("<", _)) => bail!("a value cannot come from a URL; write it in base64"),
        _ => Ok((name, rest.trim_start_matches(' ').into())),
    }
}

pub(super) fn from_base64(text: &str) -> Result<Vec<u8>> {
    let packed: String = text.split_whitespace().collect();
    BASE64.decode(packed.as_bytes()).map_err(|_| "the value is not valid base64".into())
}

pub fn line(name: &str, value: &[u8]) -> String {
    let is_plain =
        |text: &&str| !text.starts_with([' ', ':', '<']) && !text.ends_with(' ') && !text.contains(char::is_control);
    match std::str::from_utf8(value) {
        Ok(text) if is_plain(&text) => format!("{name}: {text}"),
        Err(_) if value.len() > LONGEST_SHOWN => format!("{name}:: ({} bytes)", value.len()),
        _ => format!("{name}:: {}", BASE64.encode(value)),
    }
}
