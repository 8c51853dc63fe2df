//! `lookup()`, `query()` and the `with_*` loops. They all work on the controller.

mod files;
mod lists;
mod outside;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Value};

use super::arguments::{Arguments, Optional};
use super::compile::explain;
use super::filters::blame;
use super::rewrite::short_name;
use super::value::{is_list, one_or_many, settle};
use super::{Scope, Var, trail};
use crate::error::{Error, Kind, Result};
use crate::yaml::Node;

/// The positional arguments are the terms.
type Lookup = fn(&Scope, Arguments) -> Result<Vec<Value>>;

pub(super) fn find(name: &str) -> Result<Lookup> {
    let all = || [files::LOOKUPS, lists::LOOKUPS, outside::LOOKUPS].into_iter().flatten();
    let found = all().find(|(known, _)| *known == short_name(name)).map(|(_, lookup)| *lookup);
    found.ok_or_else(|| Error::new(format!("push has no lookup `{name}`")).nearest(name, all().map(|(name, _)| name)))
}

fn run(scope: &Scope, name: &str, arguments: Arguments) -> Result<Vec<Value>> {
    // `first_found` passes over names that are undefined.
    let arguments = if short_name(name) == "first_found" {
        arguments
    } else {
        arguments.settled().map_err(|error| explain(&error))?
    };
    find(name)?(scope, arguments)
}

pub fn install(environment: &mut Environment<'_>) {
    for (function, always_a_list) in [("lookup", false), ("query", true), ("q", true)] {
        environment.add_function(function, move |name: &str, rest: Rest<ValueOrKwargs>| {
            let mut arguments = Arguments::raw(&rest.into_values());
            let (wants_list, errors) =
                (arguments.take("wantlist").flag_or(always_a_list), arguments.take("errors").text_or("strict"));
            match run(&trail::scope()?, name, arguments) {
                Ok(found) if wants_list => Ok(found.into()),
                Ok(found) => Ok(as_one_value(found)),
                Err(error) if error.kind == Kind::Undefined => Ok(trail::as_value(Err(error))),
                Err(error) if error.kind == Kind::Invalid && errors != "strict" => {
                    Ok(wants_list.then(Vec::<Value>::new).into())
                }
                Err(error) => Err(blame(&format!("lookup {name}"), error)),
            }
        });
    }
}

fn as_one_value(mut found: Vec<Value>) -> Value {
    match found.iter().map(Value::as_str).collect::<Option<Vec<_>>>() {
        _ if found.len() == 1 => found.remove(0),
        Some(texts) if !texts.is_empty() => texts.join(",").into(),
        _ => found.into(),
    }
}

impl Scope {
    /// The items of `with_NAME: terms`.
    pub fn loop_with(&self, name: &str, terms: &Node) -> Result<Vec<Value>> {
        let items = trail::follow(self, || {
            let terms = self.lazily(Var::Written(terms.clone()))?;
            let positional = if is_list(&terms) { one_or_many(&terms) } else { vec![terms] };
            let found = run(self, name, Arguments { positional, ..Arguments::default() })?;
            settle(&found.into()).map_err(|error| explain(&error))
        });
        Ok(one_or_many(&items.map_err(|error| error.at(terms.place()))?))
    }
}

impl Arguments {
    /// The terms as texts, and the options that a lookup knows.
    fn terms<const N: usize>(mut self, options: [&str; N]) -> Result<(Vec<String>, [Option<Value>; N])> {
        let terms =
            std::mem::take(&mut self.positional).iter().flat_map(one_or_many).map(|term| term.to_string()).collect();
        Ok((terms, self.bind(options)?))
    }

    /// For a lookup whose terms carry options, like `name length=8`: each term's own words, and the options in force for it.
    fn terms_with_options<const N: usize>(self, options: [&str; N]) -> Result<Vec<(String, [Option<Value>; N])>> {
        let read = |term: &Value| {
            let (mut own, mut words) = (Arguments { positional: Vec::new(), named: self.named.clone() }, Vec::new());
            for word in term.to_string().split_whitespace() {
                match word.split_once('=').filter(|(name, _)| !words.is_empty() || options.contains(name)) {
                    Some((name, value)) => _ = own.named.insert(name.into(), value.trim_matches(['"', '\'']).into()),
                    None => words.push(word.to_owned()),
                }
            }
            Ok((words.join(" "), own.bind(options)?))
        };
        if self.positional.is_empty() {
            Ok(vec![read(&"".into())?])
        } else {
            self.positional.iter().map(read).collect()
        }
    }
}
