//! Python's way of passing arguments, for filters, tests, methods and lookups.

use minijinja::Value;

use super::trail;
use super::value::{Fields, is_list, is_mapping, pairs, settle, type_name};
use crate::bail;
use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Fields,
}

impl Arguments {
    /// Arguments may be undefined, and lazy.
    pub fn raw(values: &[Value]) -> Arguments {
        match values.split_last() {
            Some((last, positional)) if last.is_kwargs() => Arguments {
                positional: positional.into(),
                named: pairs(last).map(|(name, value)| (name.to_string().into(), value)).collect(),
            },
            _ => Arguments { positional: values.into(), named: Fields::new() },
        }
    }

    pub fn settled(mut self) -> Result<Arguments, minijinja::Error> {
        for value in self.positional.iter_mut().chain(self.named.values_mut()) {
            *value = settle(value)?;
        }
        Ok(self)
    }

    /// The value of each parameter, given by position or by name.
    pub fn bind<const N: usize>(&self, names: [&str; N]) -> Result<[Option<Value>; N]> {
        if self.positional.len() > N {
            bail!("takes at most {N} arguments");
        }
        if let Some(unknown) = self.named.keys().find(|name| !names.contains(&&***name)) {
            return Err(Error::new(format!("has no argument '{unknown}'")).nearest(unknown, names));
        }
        Ok(std::array::from_fn(|index| self.positional.get(index).or_else(|| self.named.get(names[index])).cloned()))
    }

    /// Takes out an argument that can only be given by name.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.named.shift_remove(name)
    }

    /// For passing them on to another filter or test.
    pub fn to_values(&self) -> Vec<Value> {
        let named = self.named.iter().map(|(name, value)| (name.to_string(), value.clone()));
        let named = (!self.named.is_empty()).then(|| Value::from(minijinja::value::Kwargs::from_iter(named)));
        self.positional.iter().cloned().chain(named).collect()
    }
}

/// Reads an argument that may have been left out. `None` counts as left out.
pub trait Optional {
    fn given(&self) -> Option<&Value>;

    fn required(&self, name: &str) -> Result<&Value> {
        self.given().ok_or_else(|| Error::new(format!("needs the argument '{name}'")))
    }

    fn flag_or(&self, default: bool) -> bool {
        self.given().map_or(default, Value::is_true)
    }

    fn text_or(&self, default: &str) -> String {
        self.given().map_or_else(|| default.into(), ToString::to_string)
    }

    fn integer_or(&self, default: i64) -> Result<i64> {
        self.given().map_or(Ok(default), integer)
    }

    /// A width or a number of items.
    fn size_or(&self, default: usize) -> Result<usize> {
        match self.integer_or(default as i64)? {
            size if size > MAX_SIZE => bail!("{size} is more than the {MAX_SIZE} that are allowed"),
            size => Ok(size.max(0) as usize),
        }
    }
}

/// The most items or characters that one call may be asked to make.
pub const MAX_SIZE: i64 = 10_000_000;

impl Optional for Option<Value> {
    fn given(&self) -> Option<&Value> {
        self.as_ref().filter(|value| !value.is_none())
    }
}

pub fn integer(value: &Value) -> Result<i64> {
    value
        .as_i64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .ok_or_else(|| format!("'{value}' is not a whole number").into())
}

/// What Python would iterate over: a list's items, a mapping's keys or a text's characters.
pub fn items(value: &Value) -> Result<Vec<Value>> {
    match value.try_iter() {
        Ok(items) if is_list(value) || is_mapping(value) || value.as_str().is_some() => Ok(items.collect()),
        _ if value.is_undefined() => Err(trail::blame_undefined()),
        _ => bail!("needs a list, not {}", type_name(value)),
    }
}

pub fn entries(value: &Value) -> Result<Vec<(Value, Value)>> {
    if !is_mapping(value) {
        bail!("needs a mapping, not {}", type_name(value));
    }
    Ok(pairs(value).collect())
}

/// The text of a value that must be a single one.
pub fn text(value: &Value) -> Result<String> {
    if is_list(value) || is_mapping(value) || value.is_none() {
        bail!("needs text, not {}", type_name(value));
    }
    Ok(value.to_string())
}

pub fn tuple(items: impl IntoIterator<Item = Value>) -> Value {
    Value::from(minijinja::value::Tuple::from(Vec::from_iter(items)))
}
