//! Rendering nodes, conditions and files in a scope.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;

use super::compile::{Code, Compiled, ENVIRONMENT, Form, compile, explain};
use super::value::{is_omit, settle, without_omitted};
use super::{Scope, trail};
use crate::error::{Error, Kind, Result};
use crate::source::Source;
use crate::yaml::{Data, Node, boolean};

impl Scope {
    /// The node's value, with each template inside it rendered and whatever is `omit` left out.
    pub fn render(&self, node: &Node) -> Result<Value> {
        let value = self.render_keeping_omit(node)?;
        Ok(if node.is_dynamic() { without_omitted(&value).unwrap_or(value) } else { value })
    }

    pub(super) fn render_keeping_omit(&self, node: &Node) -> Result<Value> {
        match node.data() {
            Data::Template(text) => self.run(text, Form::Inline, None).map_err(|error| error.at(node.place())),
            Data::Vault(_) => Err(node.error("encrypted values are not supported")),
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
            Some(text) if text.starts_with("{{") && text.ends_with("}}") => self.render(node),
            Some(text) => self.run(text, Form::Bare, None).map_err(|error| error.at(node.place())),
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

    fn run(&self, text: &str, form: Form, file: Option<&Arc<Source>>) -> Result<Value> {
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
        let root = Value::from_object(Root(self.clone()));
        let mut text = match &compiled.code {
            Code::Expression(expression) => match settle(&expression.eval(root)?)? {
                value if form == Form::Inline && compiled.final_newlines > 0 && value.as_str().is_some() => {
                    value.to_string()
                }
                value => return Ok(value),
            },
            Code::Template(template) => {
                let text = template.render(root)?;
                // A string whose whole output is one value keeps that value's type.
                let native = trail::only_printed().filter(|value| form == Form::Inline && value.as_str().is_none());
                match native {
                    Some(value) if text == value.to_string() || (value.is_none() && text.is_empty()) => {
                        return Ok(value);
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
struct Root(Scope);

impl Object for Root {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        self.0.lookup(name).or_else(|| match ENVIRONMENT.globals().any(|(global, _)| global == name) {
            true => None,
            false => Some(trail::as_value(Err(self.0.undefined(name)))),
        })
    }
}
