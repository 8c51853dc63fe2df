//! Rendering nodes, conditions and files in a scope.

use std::collections::HashMap;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;
use parking_lot::Mutex;

use super::compile::{Code, Compiled, ENVIRONMENT, Form, compile, explain};
use super::value::{is_omit, printed, settle, settle_own, without_omitted};
use super::{Scope, changeable, trail};
use crate::error::{Error, Kind, Result};
use crate::secret::Secret;
use crate::source::Source;
use crate::yaml::{Data, Node, boolean};

impl Scope {
    /// The node's value, with each template inside it rendered and whatever is `omit` left out.
    pub fn render(&self, node: &Node) -> Result<Value> {
        let value = self.render_keeping_omit(node)?;
        if node.is_dynamic() { self.finish(&value, node) } else { Ok(value) }
    }

    fn finish(&self, value: &Value, node: &Node) -> Result<Value> {
        if value.as_object().is_none() {
            return Ok(value.clone());
        }
        let value = trail::follow(self, || settle(value).map_err(|error| explain(&error)))
            .map_err(|error| error.at(node.place()))?;
        Ok(without_omitted(&value).unwrap_or(value))
    }

    pub(super) fn render_keeping_omit(&self, node: &Node) -> Result<Value> {
        match node.data() {
            Data::Template(text) => self.run(text, Form::Inline, None).map_err(|error| error.at(node.place())),
            Data::Vault(envelope) => {
                let plain = crate::vault::open(envelope.as_bytes().into()).map_err(|error| error.at(node.place()))?;
                Ok(String::from_utf8(plain).map_or_else(
                    |error| Value::from_bytes(error.into_bytes()),
                    |text| Secret::new(&text).expose().into(),
                ))
            }
            Data::List(items) if node.is_dynamic() => items.iter().map(|item| self.render_keeping_omit(item)).collect(),
            Data::Map(entries) if node.is_dynamic() => {
                let pairs =
                    entries.values().map(|(key, value)| Ok((self.render(key)?, self.render_keeping_omit(value)?)));
                pairs.collect::<Result<Vec<_>>>().map(Value::from_pairs)
            }
            _ => Ok(node.literal()),
        }
    }

    /// The value of a keyword, or `None` where it is null or `omit`.
    pub fn setting(&self, node: &Node) -> Result<Option<Value>> {
        Ok(Some(self.render(node)?).filter(|value| !value.is_none() && !is_omit(value)))
    }

    /// The value of a keyword that is true or false.
    pub fn flag(&self, node: &Node) -> Result<Option<bool>> {
        let read = |value: Value| boolean(&value).ok_or_else(|| node.error(format!("`{value}` is not true or false")));
        self.setting(node)?.map(read).transpose()
    }

    /// The value of an expression that is written without braces, as in `when`.
    pub fn evaluate(&self, node: &Node) -> Result<Value> {
        match node.as_str().map(str::trim) {
            Some(text) if text.starts_with("{%") => self.render(node),
            Some(text) => self.finish(&self.run(text, Form::Bare, None).map_err(|error| error.at(node.place()))?, node),
            None if matches!(node.data(), Data::Map(_)) => {
                Err(node.error("YAML read this condition as a mapping").hint("quote a condition that contains `: `"))
            }
            None => self.render(node),
        }
    }

    /// The first of `conditions` that does not hold.
    pub fn first_false<'a>(&self, conditions: impl IntoIterator<Item = &'a Node>) -> Result<Option<&'a Node>> {
        for condition in conditions {
            let value = self.evaluate(condition)?;
            if condition.as_str().is_some_and(|text| text.trim_start().starts_with("{{"))
                && value.as_str().is_some_and(|text| text.contains(' '))
            {
                let error = condition.error("this condition gives text, and text is never evaluated");
                return Err(error.hint("put the braces in the variable that holds the condition, and none here"));
            }
            // `-e enabled=false` gives text, which Python would call true.
            if !value.as_str().and_then(|_| boolean(&value)).unwrap_or(value.is_true()) {
                return Ok(Some(condition));
            }
        }
        Ok(None)
    }

    pub fn render_file(&self, source: &Arc<Source>, trim_blocks: bool, lstrip_blocks: bool) -> Result<String> {
        Ok(self.run(&source.text, Form::File { trim_blocks, lstrip_blocks }, Some(source))?.to_string())
    }

    pub(super) fn run(&self, text: &str, form: Form, file: Option<&Arc<Source>>) -> Result<Value> {
        let mut line = 1;
        let result = trail::follow(self, || {
            compile(text, form).and_then(|compiled| self.execute(&compiled, form)).map_err(|error| {
                line = error.line().unwrap_or(1);
                explain(&error)
            })
        });
        result.map_err(|error| match file {
            Some(source) => self.with_nearest_name(error).at(&source.line(line)),
            None => self.with_nearest_name(error),
        })
    }

    fn with_nearest_name(&self, error: Error) -> Error {
        match error.message.split('`').nth(1).map(str::to_owned) {
            Some(name) if error.kind == Kind::Undefined && error.place.is_none() => error.nearest(&name, self.names()),
            _ => error,
        }
    }

    fn execute(&self, compiled: &Compiled, form: Form) -> Result<Value, minijinja::Error> {
        let root = Value::from_object(Root { scope: self.clone(), changeable: compiled.mutates.then(Mutex::default) });
        let mut text = match &compiled.code {
            Code::Expression(expression) => match settle_own(&expression.eval(root)?)? {
                value if form == Form::Inline && compiled.final_newlines > 0 && value.as_str().is_some() => {
                    value.to_string()
                }
                value => return Ok(value),
            },
            Code::Template(template) => {
                let text = template.render(root)?;
                // A string whose whole output is one value keeps that value's type, and one with no output is null.
                match trail::only_printed() {
                    Some(value) if form == Form::Inline && value.as_str().is_none() && text == printed(&value) => {
                        return Ok(value);
                    }
                    None if form == Form::Inline && text.is_empty() && compiled.final_newlines == 0 => {
                        return Ok(().into());
                    }
                    _ => text,
                }
            }
        };
        let present = text.len() - text.trim_end_matches('\n').len();
        text.push_str(&"\n".repeat(compiled.final_newlines.saturating_sub(present)));
        Ok(Value::from(text))
    }
}

/// Answers a template's look-ups of names.
#[derive(Debug)]
struct Root {
    scope: Scope,
    /// For a template that changes values in place: its own copy of each variable that it has read.
    changeable: Option<Mutex<HashMap<String, Value>>>,
}

impl Object for Root {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        match (self.scope.lookup(name), &self.changeable) {
            (Some(value), Some(copies)) => {
                Some(copies.lock().entry(name.into()).or_insert_with(|| changeable::copy_of(&value)).clone())
            }
            (Some(value), None) => Some(value),
            (None, _) if name == "vars" => Some(self.scope.as_value()),
            (None, _) if ENVIRONMENT.globals().any(|(global, _)| global == name) => None,
            (None, _) => Some(trail::as_value(Err(self.scope.undefined(name)))),
        }
    }
}
