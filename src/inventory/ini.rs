//! Inventories in INI form.

use std::collections::HashSet;
use std::sync::Arc;

use super::{GroupId, Inventory, UNGROUPED};
use crate::bail;
use crate::error::{Error, Result};
use crate::source::{Place, Source};
use crate::template::literals::unquote;
use crate::template::{Var, Vars};
use crate::yaml::{self, Node};

/// Each `#` that may start a comment costs a reading of the value.
const MAX_COMMENT_STARTS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Vars,
    Children,
}

struct Reader<'a> {
    inventory: &'a mut Inventory,
    group: GroupId,
    section: Section,
    declared: HashSet<GroupId>,
    /// Groups named in a `:vars` header or a `:children` list, which must be declared somewhere.
    mentioned: Vec<(GroupId, Place)>,
}

pub fn read(inventory: &mut Inventory, source: &Arc<Source>) -> Result<()> {
    let declared = (0..inventory.groups.len()).collect();
    let mut reader = Reader { inventory, group: UNGROUPED, section: Section::Hosts, declared, mentioned: Vec::new() };
    for (place, line) in source.lines().filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';'])) {
        reader.line(line, &place).map_err(|error| error.at(&place))?;
    }
    let Some((group, place)) = reader.mentioned.iter().find(|(group, _)| !reader.declared.contains(group)) else {
        return Ok(());
    };
    let name = reader.inventory.group_name(*group);
    Err(Error::new(format!("there is no group `{name}`")).at(place).nearest(name, reader.inventory.groups.keys()))
}

impl Reader<'_> {
    fn line(&mut self, line: &str, place: &Place) -> Result<()> {
        let uncommented = line.split('#').next().unwrap_or(line).trim_end();
        if let Some(header) = uncommented.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return self.header(header, place);
        }
        if uncommented.starts_with('[') && !uncommented.contains(']') {
            bail!("this section's name has no `]`");
        }
        match self.section {
            Section::Hosts => {
                let Some(words) = shlex::split(line) else { bail!("a quote on this line is never closed") };
                let Some((name, settings)) = words.split_first() else { return Ok(()) };
                let vars = settings.iter().map(|setting| assignment(setting, place)).collect::<Result<_>>()?;
                self.inventory.add_hosts(name, self.group, &Vars(vars), &place.source)
            }
            Section::Vars => {
                self.inventory.add_group_vars(self.group, Vars([assignment(line, place)?].into()));
                Ok(())
            }
            Section::Children => {
                let child = self.inventory.group_id(uncommented);
                self.mentioned.push((child, place.clone()));
                self.inventory.add_child(self.group, child)
            }
        }
    }

    fn header(&mut self, header: &str, place: &Place) -> Result<()> {
        let (name, kind) = header.split_once(':').unwrap_or((header, "hosts"));
        if name.is_empty() || header.contains(char::is_whitespace) {
            bail!("a section's name cannot be empty or contain blanks");
        }
        self.section = match kind {
            "hosts" => Section::Hosts,
            "vars" => Section::Vars,
            "children" => Section::Children,
            _ => {
                return Err(
                    Error::new(format!("`:{kind}` is not a kind of section")).nearest(kind, ["vars", "children"])
                );
            }
        };
        self.group = self.inventory.group_id(name);
        if self.section == Section::Vars {
            self.mentioned.push((self.group, place.clone()));
        } else {
            self.declared.insert(self.group);
        }
        Ok(())
    }
}

fn assignment(setting: &str, place: &Place) -> Result<(Arc<str>, Var)> {
    match setting.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => {
            let (name, value) = (name.trim(), typed(value.trim(), place));
            // An error about any other setting quotes the whole line.
            if name.starts_with("ansible_") && name.contains("_pass") && !value.is_dynamic() {
                crate::secret::register(value.as_str().unwrap_or_default());
            }
            Ok((name.into(), Var::Written(value)))
        }
        _ => bail!("expected `name=value`, found `{setting}`"),
    }
}

/// A value is a Python literal where it can be one, and text otherwise: `True` is a boolean and `true` is not.
/// Only a literal can be followed by a comment.
fn typed(text: &str, place: &Place) -> Node {
    let ends = text.match_indices('#').map(|(at, _)| at).take(MAX_COMMENT_STARTS).chain([text.len()]);
    let mut candidates = ends.map(|end| text[..end].trim_end());
    candidates
        .find_map(|text| python_scalar(text, place).or_else(|| python_collection(&bracketed(text)?, place)))
        .unwrap_or_else(|| Node::written(text, place))
}

fn python_scalar(text: &str, place: &Place) -> Option<Node> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let numeric =
        digits.starts_with(|c: char| c.is_ascii_digit()) && digits.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_quoted = |quote: char| {
        let inner = text.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote));
        inner.is_some_and(|inner| !inner.replace(&format!("\\{quote}"), "").contains(quote))
    };
    Some(match text {
        "True" | "False" => Node::scalar(text == "True", place),
        "None" => Node::scalar((), place),
        _ if is_quoted('"') || is_quoted('\'') => Node::written(&unquote(text), place),
        _ if numeric && digits.contains('.') => Node::scalar(text.parse::<f64>().ok()?, place),
        _ if numeric && (digits == "0" || !digits.starts_with('0')) => Node::scalar(text.parse::<i64>().ok()?, place),
        _ => return None,
    })
}

/// A text that may be a collection, with a tuple such as `80,443` spelled as a list.
fn bracketed(text: &str) -> Option<String> {
    let bare = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
    match text.starts_with(['[', '{']) {
        true => Some(text.into()),
        false => bare.contains(',').then(|| format!("[{bare}]")),
    }
}

/// A Python list or dictionary reads as YAML, provided that every text in it is quoted.
fn python_collection(text: &str, place: &Place) -> Option<Node> {
    fn relocate(node: &Node, text: &str, place: &Place) -> Option<Node> {
        let child = |node: &Node| relocate(node, text, place);
        match node.data() {
            yaml::Data::List(items) => {
                Some(Node::new(yaml::Data::List(items.iter().map(child).collect::<Option<_>>()?), place.clone()))
            }
            yaml::Data::Map(entries) => {
                let pairs = entries.values().map(|(key, value)| child(key).zip(child(value)));
                Some(Node::mapping(pairs.collect::<Option<Vec<_>>>()?, place))
            }
            _ => match text.get(node.place().bytes.clone())? {
                written if written.starts_with(['"', '\'']) => Some(Node::written(node.as_str()?, place)),
                written => python_scalar(written, place),
            },
        }
    }
    relocate(&yaml::parse(&Source::new("", text)).ok()?, text, place)
}
