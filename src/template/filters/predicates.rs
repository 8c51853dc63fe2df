//! Tests of types, of task results and of collections.

use minijinja::value::ValueKind;
use minijinja::{Environment, Value};

use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional, items};
use crate::template::operators::as_float;
use crate::template::pattern::Pattern;
use crate::template::trail;
use crate::template::value::{field, is_list, is_mapping, one_or_many, type_name};
use crate::yaml::boolean;

pub const TESTS: Table<Filter> = &[
    ("failed failure", |result, _| Ok(flag(result, "failed")?.into())),
    ("succeeded success successful", |result, _| Ok((!flag(result, "failed")?).into())),
    ("changed change", |result, _| {
        let items = field(result, "results").filter(|_| field(result, "changed").is_none());
        Ok((flag(result, "changed")?
            || items.iter().flat_map(one_or_many).any(|item| flag(&item, "changed").unwrap_or(false)))
        .into())
    }),
    ("skipped skip", |result, _| Ok(flag(result, "skipped")?.into())),
    ("unreachable", |result, _| Ok(flag(result, "unreachable")?.into())),
    ("reachable", |result, _| Ok((!flag(result, "unreachable")?).into())),
    ("timedout", |result, _| Ok(flag(result, "timedout")?.into())),
    ("started", |result, _| Ok((flag(result, "started")? || field(result, "started").is_none()).into())),
    ("finished", |result, _| Ok((flag(result, "finished")? || field(result, "finished").is_none()).into())),
    ("truthy", |value, arguments| Ok(truthy(value, &arguments)?.into())),
    ("falsy", |value, arguments| Ok((!truthy(value, &arguments)?).into())),
    ("any", |list, _| Ok(items(list)?.iter().any(Value::is_true).into())),
    ("all", |list, _| Ok(items(list)?.iter().all(Value::is_true).into())),
    ("subset issubset", |list, arguments| includes(arguments.bind(["b"])?[0].required("b")?, list)),
    ("superset issuperset", |list, arguments| includes(list, arguments.bind(["b"])?[0].required("b")?)),
    ("contains", |whole, arguments| {
        let part = arguments.bind(["value"])?[0].clone().unwrap_or_default();
        Ok(whole
            .as_str()
            .map_or_else(
                || items(whole).map(|items| items.contains(&part)),
                |text| Ok(text.contains(&part.to_string())),
            )?
            .into())
    }),
    ("nan isnan", |value, _| Ok(as_float(value).is_some_and(f64::is_nan).into())),
    ("uri", |value, arguments| has_scheme(value, arguments, "")),
    ("url", |value, arguments| has_scheme(value, arguments, "//[^/]|(?<=^file:)|(?<=^mailto:)")),
    ("urn", |value, _| Ok(value.to_string().to_lowercase().starts_with("urn:").into())),
    ("vault_encrypted", |value, _| Ok(value.as_str().is_some_and(crate::secret::is_registered).into())),
];

/// Tests that need not look inside a value.
pub fn install(environment: &mut Environment<'_>) {
    environment.add_test("defined", |value: &Value| !caught_undefined(value));
    environment.add_test("undefined", caught_undefined);
    environment.add_test("number", |value: &Value| matches!(value.kind(), ValueKind::Number | ValueKind::Bool));
    environment.add_test("callable", |value: &Value| value.kind() == ValueKind::Plain);
    for name in ["sequence", "iterable"] {
        environment.add_test(name, |value: &Value| is_list(value) || is_mapping(value) || value.as_bytes().is_some());
    }
}

fn caught_undefined(value: &Value) -> bool {
    if value.is_undefined() {
        trail::catch_undefined();
    }
    value.is_undefined()
}

fn flag(result: &Value, name: &str) -> Result<bool> {
    if !is_mapping(result) {
        bail!("needs the result of a task, not {}", type_name(result));
    }
    Ok(field(result, name).is_some_and(|flag| flag.is_true()))
}

fn truthy(value: &Value, arguments: &Arguments) -> Result<bool> {
    let converts = arguments.bind(["convert_bool"])?[0].flag_or(false);
    Ok(boolean(value).filter(|_| converts).unwrap_or(value.is_true()))
}

fn includes(whole: &Value, part: &Value) -> Result<Value> {
    let whole: indexmap::IndexSet<_> = items(whole)?.into_iter().collect();
    Ok(items(part)?.iter().all(|item| whole.contains(item)).into())
}

fn has_scheme(value: &Value, arguments: Arguments, then: &str) -> Result<Value> {
    let ([schemes], text) = (arguments.bind(["schemes"])?, value.to_string());
    let is_listed = |schemes: &Value| one_or_many(schemes).iter().any(|scheme| text.starts_with(&format!("{scheme}:")));
    let shape = match then {
        "" => "^[^:]*$|^[a-zA-Z][a-zA-Z0-9+.-]*:".to_owned(),
        _ => format!("^[a-zA-Z][a-zA-Z0-9+.-]*:(?:{then})"),
    };
    Ok((!text.is_empty() && Pattern::new(&shape)?.is_match(&text)? && schemes.given().is_none_or(is_listed)).into())
}
