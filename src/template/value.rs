//! Working with values: building mappings, settling lazy results, and turning them into text.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, Tuple, ValueKind};
use minijinja::{ErrorKind, Value};

use super::trail;
use crate::error::{Error, Result};

/// A mapping that keeps its order.
pub type Fields = indexmap::IndexMap<Arc<str>, Value>;

const MAX_DEPTH: usize = 256;

/// Builds [`Fields`] from `"name" => value` pairs.
#[macro_export]
macro_rules! fields {
    ($($name:expr => $value:expr),* $(,)?) => {
        $crate::template::value::Fields::from_iter([$(($name.into(), $crate::template::Value::from($value))),*])
    };
}

/// The value of `omit`: an argument, key or item that has it is left out.
#[derive(Debug)]
struct Omit;

impl Object for Omit {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

pub fn omit() -> Value {
    Value::from_object(Omit)
}

pub fn is_omit(value: &Value) -> bool {
    value.downcast_object_ref::<Omit>().is_some()
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub fn is_mapping(value: &Value) -> bool {
    value.kind() == ValueKind::Map
}

/// The items of a list, or a lone value as a list of one; null has none.
pub fn one_or_many(value: &Value) -> Vec<Value> {
    match value.try_iter() {
        Ok(items) if is_list(value) => items.collect(),
        _ if value.is_none() => Vec::new(),
        _ => vec![value.clone()],
    }
}

/// The keys and values of a mapping; anything else has none.
pub fn pairs(value: &Value) -> impl Iterator<Item = (Value, Value)> + use<> {
    value.as_object().filter(|_| is_mapping(value)).and_then(|object| object.try_iter_pairs()).into_iter().flatten()
}

/// A mapping's value for `key`, if it has one.
pub fn field(value: &Value, key: &str) -> Option<Value> {
    value.get_attr(key).ok().filter(|value| !value.is_undefined())
}

/// A value as Python prints it, where very large and very small floats get an exponent.
pub fn printed(value: &Value) -> String {
    let float = f64::try_from(value.clone()).ok().filter(|_| value.is_number() && !value.is_integer());
    match float
        .filter(|float| float.is_normal() && !(1e-4..1e16).contains(&float.abs()))
        .map(|float| format!("{float:e}"))
    {
        Some(ref text) if let Some((digits, exponent)) = text.split_once('e') => {
            format!("{digits}e{:+03}", exponent.parse().unwrap_or(0))
        }
        _ => value.to_string(),
    }
}

/// What to call a value's type in a message.
pub fn type_name(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => "nothing",
        ValueKind::Bool => "a boolean",
        ValueKind::Number => "a number",
        ValueKind::String | ValueKind::Bytes => "text",
        ValueKind::Seq | ValueKind::Iterable => "a list",
        ValueKind::Map => "a mapping",
        _ => "an object",
    }
}

/// Evaluates all that is lazy in a result, and fails if any of it is undefined.
pub(super) fn settle(value: &Value) -> Result<Value, minijinja::Error> {
    Ok(settled_copy(value, 0, false)?.unwrap_or_else(|| value.clone()))
}

/// Like [`settle`], but whole scopes stay lazy, so that a variable can stand for a host's entry in `hostvars`.
pub(super) fn settle_own(value: &Value) -> Result<Value, minijinja::Error> {
    Ok(settled_copy(value, 0, true)?.unwrap_or_else(|| value.clone()))
}

/// `None` where the value is plain data already, so that large constants are shared and not copied.
fn settled_copy(value: &Value, depth: usize, keep_scopes: bool) -> Result<Option<Value>, minijinja::Error> {
    if depth > MAX_DEPTH {
        return Err(trail::fail(Error::new(format!("this value contains itself or is over {MAX_DEPTH} levels deep"))));
    }
    let mut copied = false;
    let mut child = |item: Value| -> Result<Value, minijinja::Error> {
        let settled = settled_copy(&item, depth + 1, keep_scopes)?;
        copied |= settled.is_some();
        Ok(settled.unwrap_or(item))
    };
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::Invalid => Err(minijinja::Error::new(ErrorKind::InvalidOperation, value.to_string())),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter()?.map(child).collect::<Result<Vec<_>, _>>()?;
            let plain = value.downcast_object_ref::<Vec<Value>>().is_some() || value.is_tuple();
            Ok(match value.is_tuple() {
                _ if plain && !copied => None,
                true => Some(Value::from(Tuple::from(items))),
                false => Some(Value::from(items)),
            })
        }
        ValueKind::Map if value.downcast_object_ref::<super::scope::Live>().is_some() && keep_scopes => Ok(None),
        // No one asked for any one of its variables, so those that are undefined are left out.
        ValueKind::Map if value.downcast_object_ref::<super::scope::Live>().is_some() => {
            let entries = pairs(value).filter_map(|(key, item)| Some((key, child(item).ok()?)));
            Ok(Some(Value::from_pairs(entries)))
        }
        ValueKind::Map => {
            let entries = pairs(value).map(|(key, item)| Ok((key, child(item)?)));
            let entries = entries.collect::<Result<Vec<_>, minijinja::Error>>()?;
            let plain = value.downcast_object_ref::<indexmap::IndexMap<Value, Value>>().is_some();
            Ok((copied || !plain).then(|| Value::from_pairs(entries)))
        }
        _ => Ok(None),
    }
}

/// The value with every key and item dropped whose value is `omit`.
pub(super) fn without_omitted(value: &Value) -> Option<Value> {
    let mut changed = false;
    let mut child = |item: Value| {
        let cleaned = if is_omit(&item) { None } else { Some(without_omitted(&item)) };
        changed |= !matches!(cleaned, Some(None));
        cleaned.map(|cleaned| cleaned.unwrap_or(item))
    };
    let cleaned = if value.downcast_object_ref::<indexmap::IndexMap<Value, Value>>().is_some() {
        Value::from_pairs(pairs(value).filter_map(|(key, item)| Some((key, child(item)?))))
    } else {
        value.downcast_object_ref::<Vec<Value>>()?.iter().cloned().filter_map(child).collect()
    };
    changed.then_some(cleaned)
}
