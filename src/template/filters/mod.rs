//! The filters, tests and functions that Ansible adds to Jinja2, and Jinja2's own where minijinja's differ.

use data_encoding::BASE64;
use minijinja::{Environment, Error, Value};

use super::trail;
use super::value::{field, omit};
use crate::yaml::boolean;

pub fn install(environment: &mut Environment<'_>) {
    environment.add_global("omit", omit());
    for name in ["default", "d"] {
        environment.add_filter(name, default);
    }
    environment.add_test("defined", |value: &Value| !caught_undefined(value));
    environment.add_test("undefined", caught_undefined);
    environment.add_filter("bool", |value: &Value| boolean(value).unwrap_or(false));
    environment.add_filter("b64encode", |text: &str| BASE64.encode(text.as_bytes()));
    environment.add_filter("b64decode", b64decode);
    for name in ["changed", "failed", "skipped"] {
        environment.add_test(name, move |result: &Value| field(result, name).is_some_and(|flag| flag.is_true()));
    }
}

fn caught_undefined(value: &Value) -> bool {
    if value.is_undefined() {
        trail::catch_undefined();
    }
    value.is_undefined()
}

fn default(value: &Value, fallback: Option<Value>, when_false: Option<bool>) -> Value {
    match caught_undefined(value) || (when_false == Some(true) && !value.is_true()) {
        true => fallback.unwrap_or_default(),
        false => value.clone(),
    }
}

fn b64decode(text: &str) -> Result<String, Error> {
    let bytes = BASE64.decode(text.as_bytes()).map_err(|error| trail::fail(format!("b64decode: {error}")))?;
    String::from_utf8(bytes).map_err(|error| trail::fail(format!("b64decode: {error}")))
}
