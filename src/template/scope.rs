//! The variables that a template sees, evaluated when they are used.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};
use parking_lot::Mutex;

use super::{trail, value};
use crate::error::{Blocker, Error, Kind, Result};
use crate::yaml::{Data, Node};

#[derive(Clone, Debug)]
pub enum Var {
    /// Written in the project, and rendered where it is used.
    Written(Node),
    /// Data, which is never rendered.
    Value(Value),
    Blocked(Blocker),
}

/// One level of variable precedence.
pub trait Layer: Send + Sync {
    fn get(&self, name: &str) -> Option<Var>;
    fn names(&self) -> Vec<Arc<str>>;
}

/// Variables in the order that they were written.
#[derive(Clone, Debug, Default)]
pub struct Vars(pub IndexMap<Arc<str>, Var>);

impl Vars {
    /// The variables that a mapping defines. `what` names it in an error.
    pub fn written(node: &Node, what: &str) -> Result<Vars> {
        let pairs = node.pairs(what)?.map(|(key, value)| Ok((key.text("a name")?.into(), Var::Written(value.clone()))));
        pairs.collect::<Result<_>>().map(Vars)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.into(), Var::Value(value.into()));
    }
}

impl From<value::Fields> for Vars {
    fn from(fields: value::Fields) -> Vars {
        Vars(fields.into_iter().map(|(name, value)| (name, Var::Value(value))).collect())
    }
}

impl Layer for Vars {
    fn get(&self, name: &str) -> Option<Var> {
        self.0.get(name).cloned()
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.0.keys().cloned().collect()
    }
}

/// What a render needs to know besides variables.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// Where relative file names are looked for, in order.
    pub search: Arc<[PathBuf]>,
    /// This is a look ahead, so nothing may be run or written.
    pub preview: bool,
    /// Where `first_found` looks first for this task: `vars`, `templates`, `tasks` or `files`.
    pub folder: &'static str,
    pub hosts: Option<HostsMatching>,
}

/// The names of the hosts that match a pattern.
pub type HostsMatching = Arc<dyn Fn(&str) -> Result<Vec<Value>> + Send + Sync>;

#[derive(Clone)]
pub struct Scope(Arc<Inner>);

struct Inner {
    /// Lowest precedence first.
    layers: Vec<Arc<dyn Layer>>,
    surroundings: Surroundings,
    /// By node, which is kept alive here. `None` marks a template that is being rendered.
    rendered: Mutex<HashMap<usize, (Node, Option<Value>)>>,
}

impl Scope {
    pub fn new(layers: Vec<Arc<dyn Layer>>, surroundings: Surroundings) -> Scope {
        Scope(Arc::new(Inner { layers, surroundings, rendered: Mutex::default() }))
    }

    /// This scope with one more layer on top.
    pub fn with(&self, layer: impl Layer + 'static) -> Scope {
        let top: Arc<dyn Layer> = Arc::new(layer);
        Scope::new(self.0.layers.iter().cloned().chain([top]).collect(), self.0.surroundings.clone())
    }

    /// This scope with one more layer at the bottom.
    pub fn under(&self, layer: impl Layer + 'static) -> Scope {
        let bottom: Arc<dyn Layer> = Arc::new(layer);
        Scope::new([bottom].into_iter().chain(self.0.layers.iter().cloned()).collect(), self.0.surroundings.clone())
    }

    pub fn surroundings(&self) -> &Surroundings {
        &self.0.surroundings
    }

    fn find(&self, name: &str) -> Option<Var> {
        self.0.layers.iter().rev().find_map(|layer| layer.get(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn names(&self) -> IndexSet<Arc<str>> {
        self.0.layers.iter().flat_map(|layer| layer.names()).collect()
    }

    /// A variable's value, if there is such a variable.
    pub fn variable(&self, name: &str) -> Result<Option<Value>> {
        match self.find(name) {
            Some(Var::Written(node)) => self.render(&node).map(Some),
            Some(other) => self.lazily(other).map(Some),
            None => Ok(None),
        }
    }

    /// The variables as a mapping that is evaluated key by key, even after it has been stored.
    pub fn as_value(&self) -> Value {
        Value::from_object(Live(self.clone()))
    }

    /// The first of `folder/name` and `name` that exists along the search path.
    pub fn find_file(&self, folder: &str, name: &Path) -> Result<PathBuf> {
        let name = &crate::source::expand_home(name);
        let search = self.surroundings().search.iter();
        let candidates: IndexSet<_> = search.flat_map(|base| [base.join(folder).join(name), base.join(name)]).collect();
        candidates.iter().find(|path| path.exists()).cloned().ok_or_else(|| {
            let tried: Vec<_> = candidates.iter().map(|path| path.display().to_string()).collect();
            Error::new(format!("cannot find `{}` on the controller", name.display()))
                .hint(format!("tried {}", tried.join(", ")))
        })
    }

    pub(super) fn undefined(&self, name: &str) -> Error {
        Error { kind: Kind::Undefined, ..Error::new(format!("`{name}` is undefined")) }
    }

    /// A variable for use inside a render, where a list or mapping is evaluated only as far as it is read.
    pub(super) fn lookup(&self, name: &str) -> Option<Value> {
        self.find(name).map(|var| trail::as_value(self.lazily(var)))
    }

    pub(super) fn lazily(&self, var: Var) -> Result<Value> {
        let node = match var {
            Var::Written(node) => node,
            Var::Value(value) => return Ok(value),
            Var::Blocked(blocker) => return Err(Error::blocked(blocker)),
        };
        match node.data() {
            _ if !node.is_dynamic() => Ok(node.literal()),
            Data::Map(entries) if entries.values().any(|(key, _)| key.is_dynamic()) => self.once(&node),
            Data::List(_) | Data::Map(_) => Ok(Value::from_object(Lazy { scope: self.clone(), node })),
            _ => self.once(&node),
        }
    }

    /// Renders a node at most once, so that variables which use one another cost no more than their number.
    fn once(&self, node: &Node) -> Result<Value> {
        let key = node.identity();
        if let Some((_, known)) = self.0.rendered.lock().get(&key) {
            return known.clone().ok_or_else(|| node.error("this variable refers to itself"));
        }
        self.0.rendered.lock().insert(key, (node.clone(), None));
        let result = self.render_keeping_omit(node);
        match &result {
            Ok(value) => self.0.rendered.lock().insert(key, (node.clone(), Some(value.clone()))),
            Err(_) => self.0.rendered.lock().remove(&key),
        };
        result
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scope")
    }
}

pub(super) fn is_lazy(value: &Value) -> bool {
    value.downcast_object_ref::<Lazy>().is_some()
}

/// A list or mapping with templates inside.
#[derive(Debug)]
struct Lazy {
    scope: Scope,
    node: Node,
}

impl Object for Lazy {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(self.node.data(), Data::List(_)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let child = match self.node.data() {
            Data::List(items) => items.get(key.as_usize()?)?,
            Data::Map(entries) => &entries.get(key)?.1,
            _ => return None,
        };
        Some(trail::as_value(self.scope.lazily(Var::Written(child.clone()))))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.node.data() {
            Data::List(items) => Enumerator::Seq(items.len()),
            Data::Map(entries) => Enumerator::Values(entries.keys().cloned().collect()),
            _ => Enumerator::Empty,
        }
    }
}

/// A whole scope as a mapping, such as one host's entry in `hostvars`.
#[derive(Debug)]
pub(super) struct Live(Scope);

impl Object for Live {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.lookup(key.as_str()?)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.names().into_iter().map(Value::from).collect())
    }
}
