//! Renders one call of a module into something that can be planned.

use std::sync::Arc;
use std::time::Duration;

use super::looping::Turn;
use super::preflight::module_of;
use super::route::route;
use super::variables::Viewpoint;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::fields;
use crate::host::{Mode, Planner};
use crate::playbook::{Call, Keyword, Keywords, Task};
use crate::remote::Route;
use crate::resource::control::background::{bound, detach};
use crate::resource::parameters::{Expression, Parameter, Schema, Shape};
use crate::resource::{self, Controller, Definition};
use crate::template::value::{Fields, is_omit};
use crate::template::{Scope, Value, Vars};
use crate::timing::Stopwatch;
use crate::yaml::{Data, Node};

#[derive(Clone)]
pub struct Job {
    pub planner: Planner,
    pub arguments: Value,
    pub route: Route,
    pub mode: Mode,
    /// Without this it needs no connection.
    pub reaches_host: bool,
    /// It runs on another host than the task's own.
    pub is_delegated: bool,
    /// The variables that it sets belong to that other host.
    pub delegates_facts: bool,
    pub time_limit: Option<Duration>,
}

pub enum Decision {
    Do(Box<Job>),
    /// This condition is false.
    Skip(Node),
}

impl Viewpoint {
    pub fn decide(&self, task: &Task, call: &Call, turn: &Turn) -> Result<Decision> {
        let _stopwatch = Stopwatch::phase("rendering tasks");
        let scope = turn.scope(self.scope(task));
        match self.false_condition(&task.keywords, &scope)? {
            Some(condition) => Ok(Decision::Skip(condition)),
            None => Ok(Decision::Do(Box::new(self.job(task, call, scope)?))),
        }
    }

    /// What a task would do if its conditions held.
    pub fn job(&self, task: &Task, call: &Call, mut scope: Scope) -> Result<Job> {
        let (keywords, options) = (&task.keywords, &self.stage.fleet.options);
        // The record counted these as false if they were undefined, since the loop's variable had no value yet.
        for keyword in [Keyword::AnyErrorsFatal, Keyword::IgnoreErrors, Keyword::IgnoreUnreachable, Keyword::RunOnce] {
            setting::<bool>(&scope, keywords, keyword)?;
        }
        let module = match &call.template {
            Some(name) => module_of(&Call { module: scope.render(name)?.to_string(), ..call.clone() })?,
            None => module_of(call)?,
        };
        let mode = Mode {
            check: setting(&scope, keywords, Keyword::CheckMode)?.unwrap_or(options.check),
            diff: setting(&scope, keywords, Keyword::Diff)?.unwrap_or(options.diff),
            preview: self.preview,
        };
        let delegate = setting::<String>(&scope, keywords, Keyword::DelegateTo)?.filter(|name| !name.is_empty());
        let route = match &delegate {
            Some(name) => self.route_to(name, task, &scope)?,
            None => route(&self.name(), &scope, &scope, keywords, &self.stage)?,
        };
        let is_delegated = route.host != self.name();
        scope = scope.under(connection_variables(&route));
        let allowed: Option<u64> = setting(&scope, keywords, Keyword::Async)?.filter(|&seconds| seconds > 0);
        let controller = Controller {
            scope: &scope,
            place: &call.place,
            environment: &environment(keywords, &scope)?,
            time_limit: allowed,
            verbosity: options.verbosity,
            is_registered: keywords.get(Keyword::Register).is_some(),
        };
        let given = arguments((module.schema)(), module_defaults(module, keywords).chain(&call.arguments), &scope)?;
        let mut planner = (module.prepare)(&given, &controller).map_err(|error| pinpoint(error, call))?;
        let mut time_limit = setting(&scope, keywords, Keyword::Timeout)?
            .or(Config::current().number(config::TASK_TIMEOUT)?.map(u64::from));
        match (allowed, setting::<u64>(&scope, keywords, Keyword::Poll)?) {
            (Some(seconds), Some(0)) => planner = detach(planner, seconds),
            (Some(seconds), _) => (planner, time_limit) = (bound(planner, seconds), Some(seconds)),
            _ => {}
        }
        let delegates_facts = is_delegated && setting(&scope, keywords, Keyword::DelegateFacts)? == Some(true);
        let time_limit = time_limit.filter(|&seconds| seconds > 0).map(Duration::from_secs);
        Ok(Job {
            planner,
            arguments: given,
            route,
            mode,
            reaches_host: module.reaches_host,
            is_delegated,
            delegates_facts,
            time_limit,
        })
    }

    /// The first `when` that is false. The connection is worked out only for one that asks about it.
    pub fn false_condition(&self, keywords: &Keywords, scope: &Scope) -> Result<Option<Node>> {
        let test = |scope: &Scope| Ok::<_, Error>(scope.first_false(keywords.each(Keyword::When))?.cloned());
        test(scope).or_else(|error| match error.kind {
            crate::error::Kind::Undefined if let Ok(own) = route(&self.name(), scope, scope, keywords, &self.stage) => {
                test(&scope.clone().under(connection_variables(&own)))
            }
            _ => Err(error),
        })
    }

    /// Another host is reached by its own variables and the task's keywords.
    pub fn route_to(&self, name: &str, task: &Task, scope: &Scope) -> Result<Route> {
        let other = self.of_host(name)?;
        route(&other.name(), &other.scope(task), scope, &task.keywords, &self.stage)
    }
}

/// Tasks may read these even where the inventory does not set them.
fn connection_variables(route: &Route) -> Vars {
    match &route.target {
        crate::remote::Target::Ssh(ssh) => {
            let mut known = fields! {"ansible_connection" => "ssh", "ansible_host" => &ssh.address, "ansible_user" => ssh.user.clone(), "ansible_port" => ssh.port};
            known.retain(|_, value| !value.is_none());
            known.into()
        }
        _ => fields! {"ansible_connection" => "local", "ansible_host" => &route.host}.into(),
    }
}

/// The innermost value of a keyword.
pub fn setting<T: Parameter>(scope: &Scope, keywords: &Keywords, keyword: Keyword) -> Result<Option<T>> {
    let Some(node) = keywords.get(keyword) else { return Ok(None) };
    let read = |value: Value| {
        T::read(&value).map_err(|error| error.within(format_args!("`{}`", keyword.name())).at(node.place()))
    };
    scope.setting(node)?.map(read).transpose()
}

/// Places a module's error at the parameter that it first quotes, or else at the module's name.
pub fn pinpoint(error: Error, call: &Call) -> Error {
    let argument = error.message.split('`').nth(1).and_then(|name| call.argument(name));
    error.at(argument.map_or(&call.place, |(key, _)| key.place()))
}

/// An inner `module_defaults` replaces an outer one's entry for the same module.
fn module_defaults<'a>(module: &Definition, keywords: &'a Keywords) -> impl Iterator<Item = &'a Node> {
    let entries = keywords.each(Keyword::ModuleDefaults).flat_map(|defaults| defaults.pairs("").into_iter().flatten());
    let own = entries
        .filter(|(name, _)| name.as_str().and_then(resource::find).is_some_and(|named| named.names == module.names));
    own.last().map(|(_, arguments)| arguments).into_iter()
}

fn mapping(node: &Node, scope: &Scope) -> Result<Fields> {
    let value = scope.setting(node)?.filter(|value| value.as_str() != Some(""));
    value.map_or(Ok(Fields::new()), |value| Fields::read(&value).map_err(|error| error.within("this").at(node.place())))
}

fn environment(keywords: &Keywords, scope: &Scope) -> Result<Fields> {
    let mut all = Fields::new();
    for node in keywords.each(Keyword::Environment) {
        match mapping(node, scope) {
            // A play's environment may build on `ansible_env`, which the task that gathers facts has yet to bring.
            Err(error)
                if error.kind == crate::error::Kind::Undefined
                    && (error.message.contains("ansible_env") || error.message.contains("ansible_facts")) => {}
            other => all.extend(other?),
        }
    }
    Ok(all)
}

/// Renders mappings of arguments into one, in which later ones win.
pub fn arguments<'a>(schema: &Schema, mappings: impl Iterator<Item = &'a Node>, scope: &Scope) -> Result<Value> {
    let mut all = Fields::new();
    for node in mappings {
        let Data::Map(entries) = node.data() else {
            all.extend(mapping(node, scope)?);
            continue;
        };
        for (key, value) in entries.values() {
            let name: Arc<str> = scope.render(key)?.to_string().into();
            let value = match schema.spec(&name).map(|spec| &spec.shape) {
                Some(Shape::Expression) => Value::from_object(Expression(value.clone())),
                _ => scope.render(value)?,
            };
            all.extend((!is_omit(&value)).then_some((name, value)));
        }
    }
    Ok(Value::from_pairs(all))
}
