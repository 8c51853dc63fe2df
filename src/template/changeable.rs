//! Lists and mappings that a template changes in place, as with `{% set _ = ports.append(80) %}`.
//!
//! Only a template that calls such a method gets these, and as copies, so no change outlives its render.

use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{ErrorKind, State, Value};
use parking_lot::Mutex;

use super::arguments::{Arguments, Optional, integer, items};
use super::filters::{blame, dict};
use super::value::{is_mapping, one_or_many, pairs};
use crate::bail;
use crate::error::Result;

pub const MUTATORS: [&str; 10] =
    ["append", "extend", "insert", "pop", "remove", "update", "setdefault", "clear", "sort", "reverse"];

#[derive(Debug)]
struct List(Mutex<Vec<Value>>);

#[derive(Debug)]
struct Mapping(Mutex<IndexMap<Value, Value>>);

/// What is changeable already stays the same object, as in Python. So does what is no plain data, such as a namespace.
pub fn copy_of(value: &Value) -> Value {
    let is_plain_mapping = value.downcast_object_ref::<IndexMap<Value, Value>>().is_some()
        || (is_mapping(value) && super::scope::is_lazy(value));
    match value.kind() {
        _ if value.downcast_object_ref::<List>().is_some() || value.is_tuple() => value.clone(),
        ValueKind::Seq | ValueKind::Iterable => {
            Value::from_object(List(one_or_many(value).iter().map(copy_of).collect::<Vec<_>>().into()))
        }
        _ if is_plain_mapping => Value::from_object(Mapping(
            pairs(value).map(|(key, item)| (key, copy_of(&item))).collect::<IndexMap<_, _>>().into(),
        )),
        _ => value.clone(),
    }
}

fn mutate(
    method: &str,
    values: &[Value],
    change: impl FnOnce(Arguments) -> Result<Option<Value>>,
) -> Result<Value, minijinja::Error> {
    if !MUTATORS.contains(&method) {
        return Err(ErrorKind::UnknownMethod.into());
    }
    let mut arguments = Arguments::raw(values);
    // A copy of an argument cannot contain the receiver, so no value ever contains itself.
    arguments = arguments.settled()?;
    arguments.positional.iter_mut().chain(arguments.named.values_mut()).for_each(|value| *value = copy_of(value));
    change(arguments).map(Value::from).map_err(|error| blame(method, error))
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.lock().get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.lock().len())
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        values: &[Value],
    ) -> Result<Value, minijinja::Error> {
        mutate(method, values, |mut arguments| {
            let mut list = self.0.lock();
            let length = list.len() as i64;
            let position = |index: &Value| integer(index).map(|index| if index < 0 { index + length } else { index });
            let descending = arguments.take("reverse").flag_or(false);
            match (method, &arguments.positional[..]) {
                ("append", [item]) => list.push(item.clone()),
                ("extend", [more]) => list.extend(items(more)?),
                ("insert", [index, item]) => list.insert(position(index)?.clamp(0, length) as usize, item.clone()),
                ("pop", index @ ([] | [_])) => match position(index.first().unwrap_or(&Value::from(-1)))? {
                    index if (0..length).contains(&index) => return Ok(Some(list.remove(index as usize))),
                    _ => bail!("the list has no such item"),
                },
                ("remove", [item]) => {
                    let index = list.iter().position(|other| other == item).ok_or("the list has no such item")?;
                    list.remove(index);
                }
                ("clear", []) => list.clear(),
                ("sort", []) => list.sort_by(|a, b| if descending { b.cmp(a) } else { a.cmp(b) }),
                ("reverse", []) => list.reverse(),
                _ => bail!("a list has no such method with these arguments"),
            }
            Ok(None)
        })
    }
}

impl Object for Mapping {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.lock().get(key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.lock().keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.0.lock().len())
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        values: &[Value],
    ) -> Result<Value, minijinja::Error> {
        mutate(method, values, |arguments| {
            let mut mapping = self.0.lock();
            match (method, &arguments.positional[..]) {
                ("update", _) => mapping.extend(pairs(&copy_of(&dict(&().into(), arguments.clone())?))),
                ("pop", [key, fallback @ ..]) => {
                    return Ok(Some(
                        mapping
                            .shift_remove(key)
                            .or(fallback.first().cloned())
                            .ok_or_else(|| format!("there is no key '{key}'"))?,
                    ));
                }
                ("setdefault", [key, fallback @ ..]) => {
                    return Ok(Some(mapping.entry(key.clone()).or_insert(fallback.first().cloned().into()).clone()));
                }
                ("clear", []) => mapping.clear(),
                _ => bail!("a mapping has no such method with these arguments"),
            }
            Ok(None)
        })
    }
}
