//! Python's operators, as the filters that [`super::rewrite`] puts in their place.

use std::path::Path;

use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, Value};

use super::arguments::tuple;
use super::compile::Form;
use super::value::{is_list, one_or_many, printed, settle, type_name};
use super::{changeable, filters, trail};
use crate::error::{Error, Result};

type Operator = fn(&Value, &Value) -> Result<Value>;

pub fn install(environment: &mut Environment<'_>) {
    environment.add_filter("_print", print);
    environment.add_filter("_defined", defined);
    environment.add_filter("_item", index);
    environment.add_filter("_locate", locate);
    environment.add_filter("_changeable", changeable::copy_of);
    environment
        .add_filter("_embedded", |text: &str| Ok(trail::as_value(trail::scope()?.run(text, Form::Inline, None))));
    let operators: [(_, Operator); 4] =
        [("_order", order), ("_add", add), ("_subtract", subtract), ("_modulo", modulo)];
    for (name, operator) in operators {
        environment.add_filter(name, move |left: &Value, right: &Value| operator(left, right).map_err(trail::fail));
    }
}

fn mismatch(action: &str, left: &Value, right: &Value) -> Error {
    if left.is_undefined() || right.is_undefined() {
        return trail::blame_undefined();
    }
    let error = Error::new(format!("cannot {action} {} and {}", type_name(left), type_name(right)));
    error.hint("convert one of them, for example with `| int` or `| string`")
}

fn print(value: &Value) -> Result<Value, minijinja::Error> {
    let value = settle(value)?;
    if value.is_none() {
        return Ok("".into());
    }
    trail::note_printed(&value);
    Ok(if value.is_number() { printed(&value).into() } else { value })
}

fn defined(value: &Value) -> Result<Value, minijinja::Error> {
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value.clone()) }
}

/// `a.b` and `a[b]`. An undefined value can be indexed further, and fails only where it is used.
pub fn index(owner: &Value, key: &Value, spelling: &str) -> Value {
    if owner.is_undefined() || key.is_undefined() {
        return Value::UNDEFINED;
    }
    // An object that has the key notes for itself why its value is undefined.
    let found = owner.as_object().and_then(|object| object.get_value(key));
    // What `groupby` yields has names for its two items.
    let named =
        || ["grouper", "list"].iter().position(|name| owner.is_tuple() && key.as_str() == Some(name)).map(Value::from);
    let found = found
        .or_else(|| owner.get_item(&named().unwrap_or_else(|| key.clone())).ok().filter(|found| !found.is_undefined()));
    found.unwrap_or_else(|| trail::undefined_because(format!("`{spelling}` is undefined")))
}

fn is_numeric(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Number | ValueKind::Bool)
}

fn as_integer(value: &Value) -> Option<i128> {
    (value.is_integer() || value.kind() == ValueKind::Bool).then(|| i128::try_from(value.clone()).ok())?
}

pub fn as_float(value: &Value) -> Option<f64> {
    as_integer(value).map(|integer| integer as f64).or_else(|| f64::try_from(value.clone()).ok())
}

pub fn from_integer(integer: i128) -> Value {
    i64::try_from(integer).map_or_else(|_| Value::from(integer), Value::from)
}

fn order(left: &Value, right: &Value) -> Result<Value> {
    let kinds: [fn(&Value) -> bool; 4] = [is_numeric, is_list, filters::is_moment, |value| value.as_str().is_some()];
    match (as_integer(left), as_integer(right)) {
        (Some(left), Some(right)) => Ok((left.cmp(&right) as i8).into()),
        _ if kinds.iter().any(|is_kind| is_kind(left) && is_kind(right)) => Ok((left.cmp(right) as i8).into()),
        _ => Err(mismatch("compare", left, right)),
    }
}

fn arithmetic(
    action: &str,
    (left, right): (&Value, &Value),
    on_integers: fn(i128, i128) -> Option<i128>,
    on_floats: fn(f64, f64) -> f64,
) -> Result<Value> {
    match (as_integer(left).zip(as_integer(right)), as_float(left).zip(as_float(right))) {
        (Some((a, b)), _) => {
            on_integers(a, b).map(from_integer).ok_or_else(|| format!("cannot {action} {a} and {b}").into())
        }
        (_, Some((a, b))) => Ok(Value::from(on_floats(a, b))),
        _ => Err(mismatch(action, left, right)),
    }
}

pub fn add(left: &Value, right: &Value) -> Result<Value> {
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        return Ok(Value::from([left, right].concat()));
    }
    if is_list(left) && is_list(right) {
        let items = one_or_many(left).into_iter().chain(one_or_many(right));
        return Ok(if left.is_tuple() { tuple(items) } else { items.collect() });
    }
    arithmetic("add", (left, right), i128::checked_add, |a, b| a + b)
}

fn subtract(left: &Value, right: &Value) -> Result<Value> {
    filters::between(left, right)
        .map_or_else(|| arithmetic("subtract", (left, right), i128::checked_sub, |a, b| a - b), Ok)
}

fn modulo(left: &Value, right: &Value) -> Result<Value> {
    if let Some(pattern) = left.as_str() {
        let right = settle(right).map_err(|error| super::compile::explain(&error))?;
        return super::layout::printf(pattern, &if right.is_tuple() { one_or_many(&right) } else { vec![right] });
    }
    // Python's remainder has the sign of the divisor.
    let floored = |a: i128, b: i128| a.checked_rem(b)?.checked_add(b)?.checked_rem(b);
    arithmetic("take the remainder of", (left, right), floored, |a, b| a - b * (a / b).floor())
}

/// The full path of each template that an `include` or `import` names.
fn locate(names: &Value) -> Result<Value, minijinja::Error> {
    let scope = trail::scope()?;
    let path_of = |name: Value| match scope.find_file("templates", Path::new(&name.to_string())) {
        Ok(path) => Value::from(path.to_string_lossy()),
        Err(_) => name,
    };
    let names = defined(names)?;
    Ok(if is_list(&names) { names.try_iter()?.map(path_of).collect() } else { path_of(names) })
}
