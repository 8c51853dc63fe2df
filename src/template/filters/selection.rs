//! Filters that may meet undefined values: defaults, and picking from lists.

use minijinja::value::ValueKind;
use minijinja::{State, Value};

use super::{LazyFilter, Table};
use crate::bail;
use crate::error::{Error, Result};
use crate::template::arguments::{Arguments, Optional, items};
use crate::template::compile::explain;
use crate::template::operators::index;
use crate::template::rewrite::short_name;
use crate::template::trail;

pub const FILTERS: Table<LazyFilter> = &[
    ("default d", default),
    ("mandatory", mandatory),
    ("ternary", ternary),
    ("type_debug", |_, value, _| Ok(python_type(value).into())),
    ("extract", extract),
    ("map", map),
    ("select", |state, list, arguments| select(state, list, arguments, None, true)),
    ("reject", |state, list, arguments| select(state, list, arguments, None, false)),
    ("selectattr", |state, list, arguments| select_by_attribute(state, list, arguments, true)),
    ("rejectattr", |state, list, arguments| select_by_attribute(state, list, arguments, false)),
    ("first", |_, list, _| Ok(or_empty(items(list)?.into_iter().next()))),
    ("last", |_, list, _| Ok(or_empty(items(list)?.pop()))),
];

fn or_empty(item: Option<Value>) -> Value {
    item.unwrap_or_else(|| trail::undefined_because("the list is empty, so it has no first or last item".into()))
}

fn default(_: &mut State<'_, '_>, value: &Value, arguments: Arguments) -> Result<Value> {
    let [fallback, when_false] = arguments.bind(["default_value", "boolean"])?;
    let falls_back = value.is_undefined() || (when_false.flag_or(false) && !value.is_true());
    // What is dropped here must not be blamed later. An undefined fallback that is used is the later of the two.
    if value.is_undefined() != fallback.as_ref().is_some_and(Value::is_undefined) && falls_back == value.is_undefined()
    {
        trail::catch_undefined();
    }
    Ok(if falls_back { fallback.unwrap_or_else(|| "".into()) } else { value.clone() })
}

fn mandatory(_: &mut State<'_, '_>, value: &Value, arguments: Arguments) -> Result<Value> {
    let [message] = arguments.bind(["msg"])?;
    match value.is_undefined() {
        true => Err(Error::new(message.text_or(&trail::blame_undefined().message))),
        false => Ok(value.clone()),
    }
}

fn ternary(_: &mut State<'_, '_>, value: &Value, arguments: Arguments) -> Result<Value> {
    let [Some(when_true), Some(when_false), when_none] = arguments.bind(["true_val", "false_val", "none_val"])? else {
        bail!("needs a value for true and one for false");
    };
    Ok(when_none.given().filter(|_| value.is_none()).cloned().unwrap_or(if value.is_true() {
        when_true
    } else {
        when_false
    }))
}

fn python_type(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::Undefined => "UndefinedMarker",
        ValueKind::None => "NoneType",
        ValueKind::Bool => "bool",
        ValueKind::Number if value.is_integer() => "int",
        ValueKind::Number => "float",
        ValueKind::String => "str",
        ValueKind::Bytes => "bytes",
        ValueKind::Seq if value.is_tuple() => "tuple",
        ValueKind::Seq | ValueKind::Iterable => "list",
        ValueKind::Map => "dict",
        _ => "object",
    }
}

fn extract(_: &mut State<'_, '_>, key: &Value, arguments: Arguments) -> Result<Value> {
    let [container, more] = arguments.bind(["container", "morekeys"])?;
    let keys = [key.clone()].into_iter().chain(more.iter().flat_map(crate::template::value::one_or_many));
    Ok(keys.fold(container.required("container")?.clone(), |owner, key| index(&owner, &key, &key.to_string())))
}

/// An item's attribute, where dots go deeper and a number is an index.
pub fn attribute(item: &Value, path: &Value) -> Value {
    let Some(path) = path.as_str() else { return index(item, path, &path.to_string()) };
    path.split('.')
        .fold(item.clone(), |owner, name| index(&owner, &name.parse::<i64>().map_or(name.into(), Value::from), path))
}

fn map(state: &mut State<'_, '_>, list: &Value, mut arguments: Arguments) -> Result<Value> {
    if arguments.positional.is_empty() {
        let [path, fallback] = arguments.bind(["attribute", "default"])?;
        let path = path.required("attribute")?;
        let pick = |item: &Value| {
            Some(attribute(item, path)).filter(|value| !value.is_undefined()).or_else(|| fallback.clone())
        };
        return Ok(items(list)?.iter().map(|item| pick(item).unwrap_or_default()).collect());
    }
    let name = arguments.positional.remove(0).to_string();
    let rest = arguments.to_values();
    let apply = |item: Value| {
        state.apply_filter(short_name(&name), &[&[item], &rest[..]].concat()).map_err(|error| explain(&error))
    };
    items(list)?.into_iter().map(apply).collect()
}

fn select_by_attribute(state: &mut State<'_, '_>, list: &Value, mut arguments: Arguments, keep: bool) -> Result<Value> {
    if arguments.positional.is_empty() {
        bail!("needs the name of an attribute");
    }
    let path = arguments.positional.remove(0);
    select(state, list, arguments, Some(path), keep)
}

fn select(
    state: &mut State<'_, '_>,
    list: &Value,
    mut arguments: Arguments,
    path: Option<Value>,
    keep: bool,
) -> Result<Value> {
    let test = (!arguments.positional.is_empty()).then(|| arguments.positional.remove(0).to_string());
    let (test, rest, mut kept) = (test.as_deref().map(short_name), arguments.to_values(), Vec::new());
    for item in items(list)? {
        let subject = path.as_ref().map_or_else(|| item.clone(), |path| attribute(&item, path));
        let passes = match test {
            _ if subject.is_undefined() && !matches!(test, Some("defined" | "undefined")) => {
                return Err(trail::blame_undefined());
            }
            Some(test) => {
                state.perform_test(test, &[&[subject], &rest[..]].concat()).map_err(|error| explain(&error))?
            }
            None => subject.is_true(),
        };
        kept.extend((passes == keep).then_some(item));
    }
    Ok(kept.into())
}
