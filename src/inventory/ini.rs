//! Inventories in INI form.

use std::collections::HashSet;
use std::sync::Arc;

use super::{GroupId, Inventory, UNGROUPED};
use crate::bail;
use crate::error::{Error, Result};
use crate::source::{Place, Source};
use crate::template::{Var, Vars};
use crate::yaml::{self, Node};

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
            Ok((name.trim().into(), Var::Written(typed(value.trim(), place))))
        }
        _ => bail!("expected `name=value`, found `{setting}`"),
    }
}

/// A value is a Python literal where it can be one, and text otherwise: `True` is a boolean and `true` is not.
fn typed(text: &str, place: &Place) -> Node {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let numeric =
        digits.starts_with(|c: char| c.is_ascii_digit()) && digits.chars().all(|c| c.is_ascii_digit() || c == '.');
    let quoted = ['"', '\'']
        .iter()
        .find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote)));
    match text {
        "True" | "False" => Node::scalar(text == "True", place),
        "None" => Node::scalar((), place),
        _ if let Some(inner) = quoted => Node::written(inner, place),
        _ if numeric
            && (digits == "0" || !digits.starts_with('0'))
            && let Ok(number) = text.parse::<i64>() =>
        {
            Node::scalar(number, place)
        }
        _ if numeric
            && digits.contains('.')
            && let Ok(number) = text.parse::<f64>() =>
        {
            Node::scalar(number, place)
        }
        _ if text.starts_with(['[', '{'])
            && let Some(collection) = python_collection(text, place) =>
        {
            collection
        }
        _ => Node::written(text, place),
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
                written => Some(typed(written, place)).filter(|typed| typed.as_str().is_none()),
            },
        }
    }
    relocate(&yaml::parse(&Source::new("", text)).ok()?, text, place)
}
