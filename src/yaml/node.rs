//! The tree that YAML is read into.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use minijinja::Value;

use crate::error::{Error, Result};
use crate::source::Place;

/// A value written in the project. Only text in a node is ever taken as a template.
#[derive(Clone, Debug)]
pub struct Node(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    data: Data,
    place: Place,
    dynamic: bool,
    /// Nodes and nesting levels, with aliases expanded.
    size: usize,
    depth: usize,
    literal: OnceLock<Value>,
}

#[derive(Debug)]
pub enum Data {
    /// Null, a boolean, a number, or text that is no template.
    Scalar(Value),
    Template(Arc<str>),
    /// The envelope of a `!vault` value.
    Vault(Arc<str>),
    List(Vec<Node>),
    /// Each key's value leads to the nodes of that key and of its value.
    Map(IndexMap<Value, (Node, Node)>),
}

pub fn is_template(text: &str) -> bool {
    text.match_indices('{').any(|(at, _)| matches!(text.as_bytes().get(at + 1), Some(b'{' | b'%' | b'#')))
}

impl Node {
    pub fn new(data: Data, place: Place) -> Node {
        let (mut dynamic, mut size, mut depth) = (matches!(data, Data::Template(_) | Data::Vault(_)), 1usize, 1);
        let mut count = |child: &Node| {
            dynamic |= child.0.dynamic;
            size = size.saturating_add(child.0.size);
            depth = depth.max(child.0.depth + 1);
        };
        match &data {
            Data::List(items) => items.iter().for_each(count),
            Data::Map(entries) => entries.values().flat_map(|(key, value)| [key, value]).for_each(&mut count),
            _ => {}
        }
        Node(Arc::new(Inner { data, place, dynamic, size, depth, literal: OnceLock::new() }))
    }

    pub fn scalar(value: impl Into<Value>, place: &Place) -> Node {
        Node::new(Data::Scalar(value.into()), place.clone())
    }

    /// Text that the user wrote, which is a template if it looks like one.
    pub fn written(text: &str, place: &Place) -> Node {
        match is_template(text) {
            true => Node::new(Data::Template(text.into()), place.clone()),
            false => Node::scalar(text, place),
        }
    }

    /// Data as a tree. None of its text is a template.
    pub fn of_value(value: &Value, place: &Place) -> Node {
        match value
            .as_object()
            .and_then(|object| object.try_iter_pairs())
            .filter(|_| value.kind() == minijinja::value::ValueKind::Map)
        {
            Some(pairs) => {
                Node::mapping(pairs.map(|(key, item)| (Node::scalar(key, place), Node::of_value(&item, place))), place)
            }
            None => Node::scalar(value, place),
        }
    }

    /// A mapping in which a later pair replaces an earlier one with the same key.
    pub fn mapping(pairs: impl IntoIterator<Item = (Node, Node)>, place: &Place) -> Node {
        let entries = pairs.into_iter().map(|(key, value)| (key.literal(), (key, value)));
        Node::new(Data::Map(entries.collect()), place.clone())
    }

    pub fn data(&self) -> &Data {
        &self.0.data
    }

    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// Whether there is a template or an encrypted value anywhere inside.
    pub fn is_dynamic(&self) -> bool {
        self.0.dynamic
    }

    pub(super) fn size_and_depth(&self) -> (usize, usize) {
        (self.0.size, self.0.depth)
    }

    /// Tells this node from every other that is alive.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// The value as written, with templates left as text.
    pub fn literal(&self) -> Value {
        match self.data() {
            Data::Scalar(value) => value.clone(),
            Data::Template(text) | Data::Vault(text) => Value::from(text),
            Data::List(items) => self.0.literal.get_or_init(|| items.iter().map(Node::literal).collect()).clone(),
            Data::Map(entries) => {
                let pairs = entries.iter().map(|(key, (_, value))| (key.clone(), value.literal()));
                self.0.literal.get_or_init(|| Value::from_pairs(pairs)).clone()
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data(), Data::Scalar(value) if value.is_none())
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.data() {
            Data::Scalar(value) => value.as_str(),
            Data::Template(text) => Some(text),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|(_, value)| value)
    }

    /// The nodes of a key and of its value.
    pub fn entry(&self, key: &str) -> Option<&(Node, Node)> {
        match self.data() {
            Data::Map(entries) => entries.get(&Value::from(key)),
            _ => None,
        }
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(self.place())
    }

    fn wrong_type(&self, what: &str, wanted: &str) -> Error {
        let found = match self.data() {
            Data::List(_) => "a list",
            Data::Map(_) => "a mapping",
            Data::Scalar(value) if value.is_none() => "empty",
            _ => "a single value",
        };
        self.error(format!("{what} must be {wanted}, but this is {found}"))
    }

    /// A scalar as text. `what` names it in the error.
    pub fn text(&self, what: &str) -> Result<String> {
        match self.data() {
            Data::Scalar(value) if !value.is_none() => Ok(value.to_string()),
            Data::Template(text) => Ok(text.to_string()),
            _ => Err(self.wrong_type(what, "text")),
        }
    }

    /// The items of a list; null has none.
    pub fn items(&self, what: &str) -> Result<&[Node]> {
        match self.data() {
            Data::List(items) => Ok(items),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.wrong_type(what, "a list")),
        }
    }

    /// The items of a list, or a lone value as a list of one.
    pub fn one_or_many(&self) -> &[Node] {
        self.items("").unwrap_or(std::slice::from_ref(self))
    }

    /// The key and value nodes of a mapping; null has none.
    pub fn pairs(&self, what: &str) -> Result<impl Iterator<Item = &(Node, Node)> + use<'_>> {
        let entries = match self.data() {
            Data::Map(entries) => Some(entries),
            _ if self.is_null() => None,
            _ => return Err(self.wrong_type(what, "a mapping")),
        };
        Ok(entries.into_iter().flat_map(IndexMap::values))
    }
}
