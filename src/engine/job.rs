//! Renders one call of a module into something that can be planned.

use std::sync::Arc;

use super::preflight::module_of;
use super::route::route;
use super::variables::Stage;
use crate::error::{Error, Result};
use crate::host::{Mode, Planner};
use crate::playbook::{Call, Keyword, Keywords};
use crate::remote::Route;
use crate::resource::parameters::{Expression, Parameter, Schema, Shape};
use crate::resource::{Controller, Definition};
use crate::template::value::{Fields, is_omit};
use crate::template::{Scope, Value};
use crate::yaml::{Data, Node};

#[derive(Clone)]
pub struct Job {
    pub planner: Planner,
    pub route: Route,
    pub mode: Mode,
}

pub enum Decision {
    Do(Job),
    /// This condition is false.
    Skip(Node),
}

impl Stage {
    pub fn decide(&self, host: &Arc<str>, keywords: &Keywords, call: &Call, scope: &Scope) -> Result<Decision> {
        if let Some(condition) = scope.first_false(keywords.each(Keyword::When))? {
            return Ok(Decision::Skip(condition.clone()));
        }
        let (options, module) = (&self.fleet.options, module_of(call)?);
        let mode = Mode {
            check: flag(scope, keywords, Keyword::CheckMode)?.unwrap_or(options.check),
            diff: flag(scope, keywords, Keyword::Diff)?.unwrap_or(options.diff),
            preview: scope.surroundings().preview,
        };
        let route = route(host, scope, scope, keywords, &self.play.folder)?;
        let limit = keywords
            .get(Keyword::Async)
            .map(|node| u64::read(&scope.render(node)?).map_err(|error| error.at(node.place())));
        let controller = Controller {
            scope,
            place: &call.place,
            environment: &environment(keywords, scope)?,
            time_limit: limit.transpose()?,
            verbosity: options.verbosity,
        };
        let planner =
            (module.prepare)(&arguments(module, call, scope)?, &controller).map_err(|error| pinpoint(error, call))?;
        Ok(Decision::Do(Job { planner, route, mode }))
    }
}

pub fn flag(scope: &Scope, keywords: &Keywords, keyword: Keyword) -> Result<Option<bool>> {
    keywords.get(keyword).map_or(Ok(None), |node| scope.flag(node))
}

/// Places a module's error at the parameter that it first quotes, or else at the module's name.
pub fn pinpoint(error: Error, call: &Call) -> Error {
    let argument = error.message.split('`').nth(1).and_then(|name| call.argument(name));
    error.at(argument.map_or(&call.place, |(key, _)| key.place()))
}

fn mapping(node: &Node, scope: &Scope) -> Result<Fields> {
    Fields::read(&scope.render(node)?).map_err(|error| error.within("this").at(node.place()))
}

fn environment(keywords: &Keywords, scope: &Scope) -> Result<Fields> {
    keywords.each(Keyword::Environment).try_fold(Fields::new(), |mut all, node| {
        all.extend(mapping(node, scope)?);
        Ok(all)
    })
}

fn arguments(module: &Definition, call: &Call, scope: &Scope) -> Result<Value> {
    let mut all = Fields::new();
    for node in &call.arguments {
        let Data::Map(entries) = node.data() else {
            all.extend(mapping(node, scope)?);
            continue;
        };
        for (key, value) in entries.values() {
            let name: Arc<str> = scope.render(key)?.to_string().into();
            let value = argument((module.schema)(), &name, value, scope)?;
            all.extend((!is_omit(&value)).then_some((name, value)));
        }
    }
    Ok(Value::from_pairs(all))
}

fn argument(schema: &Schema, name: &str, node: &Node, scope: &Scope) -> Result<Value> {
    match schema.spec(name).map(|spec| &spec.shape) {
        Some(Shape::Expression) => Ok(Value::from_object(Expression(node.clone()))),
        _ => scope.render(node),
    }
}
