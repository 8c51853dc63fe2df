//! Finds the filters, tests and lookups that a text uses and push lacks, without rendering it.

use std::sync::Arc;

use minijinja::tests::{is_filter, is_test};

use super::compile::{ENVIRONMENT, Form, compile, explain};
use super::rewrite::Need;
use super::{Scope, filters, lookups, trail};
use crate::error::{Error, Result};
use crate::source::{Place, Source};
use crate::yaml::{Data, Node};

fn check(need: &Need) -> Result<()> {
    let state = ENVIRONMENT.empty_state();
    match need {
        Need::Filter(name) if !is_filter(&state, name) => {
            Err(Error::new(format!("push has no filter `{name}`")).nearest(name, filters::filter_names()))
        }
        Need::Test(name) if !is_test(&state, name) => Err(Error::new(format!("push has no test `{name}`"))),
        Need::Lookup(name) => lookup_exists(name),
        _ => Ok(()),
    }
}

pub fn lookup_exists(name: &str) -> Result<()> {
    lookups::find(name).map(drop)
}

fn faults(text: &str, form: Form, place_of: impl Fn(usize) -> Place) -> Vec<Error> {
    let scope = Scope::new(Vec::new(), Default::default());
    let compiled = trail::follow(&scope, || {
        compile(text, form).map_err(|error| explain(&error).at(&place_of(error.line().unwrap_or(1))))
    });
    match compiled {
        Ok(compiled) => compiled
            .needs
            .iter()
            .filter_map(|(need, line)| check(need).err().map(|error| error.at(&place_of(*line))))
            .collect(),
        Err(error) => vec![error.at(&place_of(1))],
    }
}

/// The faults of every template inside a node. With `bare`, its texts are conditions.
pub fn faults_in(node: &Node, bare: bool) -> Vec<Error> {
    match (node.data(), node.as_str()) {
        (_, Some(text)) if bare => faults(text.trim(), Form::Bare, |_| node.place().clone()),
        (Data::Template(text), _) => faults(text, Form::Inline, |_| node.place().clone()),
        (Data::List(items), _) if bare || node.is_dynamic() => {
            items.iter().flat_map(|item| faults_in(item, bare)).collect()
        }
        (Data::Map(entries), _) if node.is_dynamic() => {
            entries.values().flat_map(|(_, value)| faults_in(value, false)).collect()
        }
        _ => Vec::new(),
    }
}

pub fn faults_in_file(source: &Arc<Source>) -> Vec<Error> {
    faults(&source.text, Form::File { trim_blocks: true, lstrip_blocks: false }, |line| source.line(line))
}
