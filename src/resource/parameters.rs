//! Typed parameters. One declaration gives a module its validation and its reference page.

use std::path::PathBuf;

use minijinja::value::{Object, ValueKind};

use crate::bail;
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::template::Value;
use crate::template::pattern::Pattern;
use crate::template::value::{Fields, field, is_list, is_mapping, one_or_many, pairs, type_name};
use crate::yaml::{Node, boolean};

/// Declares a struct that is read from a mapping. `..name: Type` takes in another such struct's parameters,
/// `name | alias | "with-dash"` gives other names, and `= value` a default, spelled as in a playbook. An `Option` or a `Vec` may be
/// left out; anything else without a default is required.
#[macro_export]
macro_rules! parameters {
    ($(#[doc = $summary:literal])* $visibility:vis struct $name:ident {
        $(..$group:ident: $group_type:ty,)*
        $($(#[doc = $doc:literal])+ $field:ident $(| $alias:tt)*: $type:ty $(= $default:literal)?,)*
    }) => {
        $(#[doc = $summary])*
        #[derive(Clone)]
        $visibility struct $name {
            $($visibility $group: $group_type,)*
            $($(#[doc = $doc])+ $visibility $field: $type,)*
        }

        impl $crate::resource::parameters::Record for $name {
            fn schema() -> &'static $crate::resource::parameters::Schema {
                use $crate::resource::parameters::*;
                static SCHEMA: std::sync::LazyLock<Schema> = std::sync::LazyLock::new(|| {
                    let own = [$(Spec::of::<$type>(
                        &[stringify!($field) $(, stringify!($alias))*],
                        concat!($($doc, "\n"),+),
                        None$(.or(Some($crate::template::Value::from($default))))?,
                    )),*];
                    let specs = own.into_iter()$(.chain(<$group_type as Record>::schema().specs.iter().cloned()))*;
                    Schema { summary: concat!($($summary, "\n"),*), specs: specs.collect(), open: false }
                });
                &SCHEMA
            }

            fn from_checked(_mapping: &$crate::template::Value) -> $crate::error::Result<Self> {
                let mut _specs = Self::schema().specs.iter();
                Ok(Self {
                    $($group: <$group_type as $crate::resource::parameters::Record>::from_checked(_mapping)?,)*
                    $($field: $crate::resource::parameters::Spec::read(_specs.next(), _mapping)?,)*
                })
            }
        }

        impl $crate::resource::parameters::Parameter for $name {
            fn shape() -> $crate::resource::parameters::Shape {
                $crate::resource::parameters::Shape::Record(<Self as $crate::resource::parameters::Record>::schema)
            }

            fn read(value: &$crate::template::Value) -> $crate::error::Result<Self> {
                <Self as $crate::resource::parameters::Record>::from_mapping(value)
            }
        }
    };
}

/// Declares an enum that is read from one of some words.
macro_rules! choices {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility enum $name { $($variant),+ }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word),+ })
            }
        }

        impl $crate::resource::parameters::Parameter for $name {
            fn shape() -> $crate::resource::parameters::Shape {
                $crate::resource::parameters::Shape::Choice(&[$($word),+])
            }

            fn read(value: &$crate::template::Value) -> $crate::error::Result<Self> {
                Ok([$(Self::$variant),+][$crate::resource::parameters::choose(value, &[$($word),+])?])
            }
        }
    };
}

#[derive(Clone)]
pub enum Shape {
    Text,
    Boolean,
    Integer,
    Number,
    Any,
    Mapping,
    /// Evaluated by the module, so it must not be rendered first.
    Expression,
    Choice(&'static [&'static str]),
    List(Box<Shape>),
    Record(fn() -> &'static Schema),
}

pub struct Schema {
    pub summary: &'static str,
    pub specs: Vec<Spec>,
    /// Any other name is taken too.
    pub open: bool,
}

#[derive(Clone)]
pub struct Spec {
    /// The name, then its aliases.
    pub names: Vec<&'static str>,
    pub doc: &'static str,
    pub shape: Shape,
    pub default: Option<Value>,
    pub required: bool,
}

/// A type that an argument can have.
pub trait Parameter: Sized {
    fn shape() -> Shape;
    fn read(value: &Value) -> Result<Self>;

    /// The value of an argument that is left out, if it may be.
    fn absent() -> Option<Self> {
        None
    }
}

/// A mapping with known keys.
pub trait Record: Sized {
    fn schema() -> &'static Schema;

    /// Reads a mapping whose keys are known to be in the schema.
    fn from_checked(mapping: &Value) -> Result<Self>;

    fn from_mapping(mapping: &Value) -> Result<Self> {
        if !is_mapping(mapping) {
            bail!("must be a mapping, not {}", type_name(mapping));
        }
        pairs(mapping).try_for_each(|(key, _)| Self::schema().check_name(&key.to_string()))?;
        Self::from_checked(mapping)
    }
}

impl Schema {
    pub fn spec(&self, name: &str) -> Option<&Spec> {
        self.specs.iter().find(|spec| spec.names.contains(&name))
    }

    pub fn check_name(&self, name: &str) -> Result<()> {
        if self.open || self.spec(name).is_some() {
            return Ok(());
        }
        let own: Vec<_> = self.specs.iter().map(|spec| spec.names[0]).collect();
        let error =
            Error::new(format!("`{name}` is not a known parameter")).hint(format!("known are {}", own.join(", ")));
        Err(error.nearest(name, self.specs.iter().flat_map(|spec| &spec.names)))
    }
}

impl Spec {
    pub fn of<T: Parameter>(names: &[&'static str], doc: &'static str, default: Option<Value>) -> Spec {
        let names = names.iter().map(|name| name.trim_start_matches("r#").trim_matches('"')).collect();
        Spec { names, doc, shape: T::shape(), required: default.is_none() && T::absent().is_none(), default }
    }

    /// Null counts as left out.
    pub fn read<T: Parameter>(spec: Option<&Spec>, mapping: &Value) -> Result<T> {
        let spec = spec.ok_or("a parameter has no declaration")?;
        let mut given =
            spec.names.iter().filter_map(|name| Some((*name, field(mapping, name).filter(|value| !value.is_none())?)));
        let first = given.next().or_else(|| Some((spec.names[0], spec.default.clone()?)));
        match (first, given.next()) {
            (Some((name, value)), Some((alias, other))) if value != other => {
                bail!("`{alias}` is another name for `{name}`; give one")
            }
            (Some((name, value)), _) => T::read(&value).map_err(|error| error.within(format_args!("`{name}`"))),
            (None, _) => T::absent().ok_or_else(|| Error::new(format!("`{}` is required", spec.names[0]))),
        }
    }
}

/// The index of the word that a value is. YAML's booleans stand for words such as `yes` and `true`.
pub fn choose(value: &Value, words: &[&str]) -> Result<usize> {
    let text = value.to_string();
    let is_it = |word: &&str| {
        **word == text || (value.kind() == ValueKind::Bool && boolean(&(*word).into()) == Some(value.is_true()))
    };
    words
        .iter()
        .position(is_it)
        .ok_or_else(|| Error::new(format!("`{text}` is not one of {}", words.join(", "))).nearest(&text, words))
}

/// Implements [`Parameter`] for a type, from its shape and a function that reads a value.
macro_rules! parameter {
    ($type:ty, $shape:ident, $read:expr) => {
        impl $crate::resource::parameters::Parameter for $type {
            fn shape() -> $crate::resource::parameters::Shape {
                $crate::resource::parameters::Shape::$shape
            }

            fn read(value: &$crate::template::Value) -> $crate::error::Result<Self> {
                let read: fn(&$crate::template::Value) -> $crate::error::Result<Self> = $read;
                read(value)
            }
        }
    };
}

fn whole_number<T: std::str::FromStr>(value: &Value) -> Result<T> {
    let text = String::read(value)?;
    text.trim()
        .trim_end_matches(".0")
        .parse()
        .map_err(|_| Error::new(format!("`{text}` is not a whole number in range")))
}

parameter!(String, Text, |value| match is_list(value) || is_mapping(value) {
    true => bail!("must be text, not {}", type_name(value)),
    false => Ok(value.to_string()),
});
parameter!(bool, Boolean, |value| boolean(value).ok_or_else(|| format!("`{value}` is not true or false").into()));
parameter!(u16, Integer, whole_number);
parameter!(u32, Integer, whole_number);
parameter!(u64, Integer, whole_number);
parameter!(i64, Integer, whole_number);
parameter!(f64, Number, |value| value
    .to_string()
    .trim()
    .parse()
    .map_err(|_| format!("`{value}` is not a number").into()));
parameter!(Value, Any, |value| Ok(value.clone()));
parameter!(Secret, Text, |value| Ok(Secret::new(&String::read(value)?)));
parameter!(Pattern, Text, |value| Pattern::new(&String::read(value)?));
parameter!(PathBuf, Text, |value| match String::read(value)? {
    path if path.is_empty() => bail!("a path cannot be empty"),
    path if path.contains('\0') => bail!("a path cannot contain a NUL character"),
    path => Ok(path.into()),
});
parameter!(Fields, Mapping, |value| match is_mapping(value) {
    true => Ok(pairs(value).map(|(key, value)| (key.to_string().into(), value)).collect()),
    false => bail!("must be a mapping, not {}", type_name(value)),
});

impl<T: Parameter> Parameter for Option<T> {
    fn shape() -> Shape {
        T::shape()
    }

    fn read(value: &Value) -> Result<Self> {
        T::read(value).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

/// A list, a lone value, or text with commas. Where a comma is part of the text, use [`Many`].
impl<T: Parameter> Parameter for Vec<T> {
    fn shape() -> Shape {
        Shape::List(Box::new(T::shape()))
    }

    fn read(value: &Value) -> Result<Self> {
        let split = value.as_str().map(|text| text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect());
        Ok(Many::read(&split.unwrap_or_else(|| value.clone()))?.0)
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}

/// A list or a lone value, which is never split.
#[derive(Clone)]
pub struct Many<T>(pub Vec<T>);

impl<T: Parameter> Parameter for Many<T> {
    fn shape() -> Shape {
        Shape::List(Box::new(T::shape()))
    }

    fn read(value: &Value) -> Result<Self> {
        let read = |(index, item)| T::read(item).map_err(|error| error.within(format_args!("item {}", index + 1)));
        one_or_many(value).iter().enumerate().map(read).collect::<Result<_>>().map(Many)
    }

    fn absent() -> Option<Self> {
        Some(Many(Vec::new()))
    }
}

/// An argument as the user wrote it. Only such text may be evaluated.
#[derive(Clone, Debug)]
pub struct Expression(pub Node);

impl Object for Expression {}

parameter!(Expression, Expression, |value| {
    value.downcast_object_ref::<Expression>().cloned().ok_or_else(|| "must be written in the task itself".into())
});

choices! {
    pub enum Presence { Present = "present", Absent = "absent" }
}
