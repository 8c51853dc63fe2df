//! Python's operators, as the filters that [`super::rewrite`] puts in their place.

use std::path::Path;

use minijinja::formatting::{FormatStyle, format};
use minijinja::value::{Tuple, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value};

use super::trail;
use super::value::{is_list, one_or_many, settle, type_name};

pub fn install(environment: &mut Environment<'_>) {
    environment.add_filter("_print", print);
    environment.add_filter("_defined", defined);
    environment.add_filter("_item", item);
    environment.add_filter("_order", order);
    environment.add_filter("_add", add);
    environment.add_filter("_modulo", modulo);
    environment.add_filter("_locate", locate);
}

fn mismatch(action: &str, left: &Value, right: &Value) -> Error {
    if left.is_undefined() || right.is_undefined() {
        return ErrorKind::UndefinedError.into();
    }
    let error = crate::error::Error::new(format!("cannot {action} {} and {}", type_name(left), type_name(right)));
    trail::fail(error.hint("convert one of them, for example with `| int` or `| string`"))
}

fn print(value: &Value) -> Result<Value, Error> {
    let value = settle(value)?;
    trail::note_printed(&value);
    Ok(if value.is_none() { Value::from("") } else { value })
}

pub fn defined(value: &Value) -> Result<Value, Error> {
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value.clone()) }
}

/// `a.b` and `a[b]`. An undefined value can be indexed further, and fails only where it is used.
fn item(owner: &Value, key: &Value, spelling: &str) -> Result<Value, Error> {
    if owner.is_undefined() || key.is_undefined() {
        return Ok(Value::UNDEFINED);
    }
    // An object that has the key notes for itself why its value is undefined.
    if let Some(found) = owner.as_object().and_then(|object| object.get_value(key)) {
        return Ok(found);
    }
    let found = owner.get_item(key)?;
    Ok(if found.is_undefined() { trail::undefined_because(format!("`{spelling}` is undefined")) } else { found })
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

fn order(left: &Value, right: &Value) -> Result<i8, Error> {
    let both = |test: fn(&Value) -> bool| test(left) && test(right);
    match (as_integer(left), as_integer(right)) {
        (Some(left), Some(right)) => Ok(left.cmp(&right) as i8),
        _ if both(is_numeric) || both(is_list) || both(|value| value.as_str().is_some()) => Ok(left.cmp(right) as i8),
        _ => Err(mismatch("compare", left, right)),
    }
}

fn arithmetic(
    action: &str,
    (left, right): (&Value, &Value),
    on_integers: fn(i128, i128) -> Option<i128>,
    on_floats: fn(f64, f64) -> f64,
) -> Result<Value, Error> {
    match (as_integer(left).zip(as_integer(right)), as_float(left).zip(as_float(right))) {
        (Some((a, b)), _) => {
            on_integers(a, b).map(from_integer).ok_or_else(|| trail::fail(format!("cannot {action} {a} and {b}")))
        }
        (_, Some((a, b))) => Ok(Value::from(on_floats(a, b))),
        _ => Err(mismatch(action, left, right)),
    }
}

fn add(left: &Value, right: &Value) -> Result<Value, Error> {
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        return Ok(Value::from([left, right].concat()));
    }
    if is_list(left) && is_list(right) {
        let items: Vec<_> = left.try_iter()?.chain(right.try_iter()?).collect();
        return Ok(if left.is_tuple() { Value::from(Tuple::from(items)) } else { Value::from(items) });
    }
    arithmetic("add", (left, right), i128::checked_add, |a, b| a + b)
}

fn modulo(left: &Value, right: &Value) -> Result<Value, Error> {
    if let Some(pattern) = left.as_str() {
        let right = settle(right)?;
        let arguments = if right.is_tuple() { one_or_many(&right) } else { vec![right] };
        return format(FormatStyle::Printf, pattern, &arguments).map(Value::from);
    }
    // Python's remainder has the sign of the divisor.
    let floored = |a: i128, b: i128| a.checked_rem(b)?.checked_add(b)?.checked_rem(b);
    arithmetic("take the remainder of", (left, right), floored, |a, b| a - b * (a / b).floor())
}

/// The full path of each template that an `include` or `import` names.
fn locate(names: &Value) -> Result<Value, Error> {
    let scope = trail::scope()?;
    let path_of = |name: Value| match scope.find_file("templates", Path::new(&name.to_string())) {
        Ok(path) => Value::from(path.to_string_lossy()),
        Err(_) => name,
    };
    let names = defined(names)?;
    Ok(if is_list(&names) { names.try_iter()?.map(path_of).collect() } else { path_of(names) })
}
