//! The filters, tests and functions that Ansible adds to Jinja2, and Jinja2's own where minijinja's differ.

mod collections;
mod encodings;
mod hashes;
mod mappings;
mod networks;
mod numbers;
mod paths;
mod predicates;
pub mod random;
mod regexes;
mod selection;
mod text;
mod times;
mod versions;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, State, Value};

use super::arguments::Arguments;
use super::trail;
use super::value::{omit, settle};
use crate::error::{Error, Kind, Result};
pub use collections::{flatten, product, zip_longest};
pub use hashes::{CRYPT_ALPHABET, Crypt};
pub use mappings::{dict, subelements};
pub use paths::matching_files;
pub use times::{between, is_moment};

/// Its input and arguments are plain data, with nothing undefined in them.
type Filter = fn(&Value, Arguments) -> Result<Value>;

/// It evaluates only as much as it needs, and may meet undefined values.
type LazyFilter = fn(&mut State<'_, '_>, &Value, Arguments) -> Result<Value>;

/// Blanks part the names of one entry.
type Table<F> = &'static [(&'static str, F)];

const FILTERS: [Table<Filter>; 12] = [
    collections::FILTERS,
    encodings::FILTERS,
    hashes::FILTERS,
    mappings::FILTERS,
    networks::FILTERS,
    numbers::FILTERS,
    paths::FILTERS,
    random::FILTERS,
    regexes::FILTERS,
    text::FILTERS,
    times::FILTERS,
    versions::FILTERS,
];
const TESTS: [Table<Filter>; 4] = [paths::TESTS, predicates::TESTS, regexes::TESTS, versions::TESTS];

fn named<F: Copy>(tables: &[Table<F>]) -> Vec<(&'static str, F)> {
    tables
        .iter()
        .copied()
        .flatten()
        .flat_map(|(names, function)| names.split(' ').map(|name| (name, *function)))
        .collect()
}

pub fn filter_names() -> impl Iterator<Item = &'static str> {
    named(&FILTERS)
        .into_iter()
        .map(|(name, _)| name)
        .chain(named(&[selection::FILTERS]).into_iter().map(|(name, _)| name))
}

/// Says which filter an error is from, unless it is about a variable.
pub fn blame(name: &str, error: Error) -> minijinja::Error {
    trail::fail(if error.kind == Kind::Invalid && error.place.is_none() { error.within(name) } else { error })
}

fn eager(name: &str, function: Filter, input: &Value, rest: Rest<ValueOrKwargs>) -> Result<Value, minijinja::Error> {
    function(&settle(input)?, Arguments::raw(&rest.into_values()).settled()?).map_err(|error| blame(name, error))
}

pub fn install(environment: &mut Environment<'_>) {
    for (name, function) in named(&FILTERS) {
        environment
            .add_filter(name, move |input: &Value, rest: Rest<ValueOrKwargs>| eager(name, function, input, rest));
    }
    for (name, function) in named(&TESTS) {
        environment.add_test(name, move |input: &Value, rest: Rest<ValueOrKwargs>| {
            eager(name, function, input, rest).map(|verdict| verdict.is_true())
        });
    }
    for (name, function) in named(&[selection::FILTERS]) {
        environment.add_filter(name, move |state: &mut State<'_, '_>, input: &Value, rest: Rest<ValueOrKwargs>| {
            function(state, input, Arguments::raw(&rest.into_values())).map_err(|error| blame(name, error))
        });
    }
    predicates::install(environment);
    environment.add_filter("filesizeformat", minijinja_contrib::filters::filesizeformat);
    environment.add_filter("striptags", minijinja_contrib::filters::striptags);
    environment.add_filter("wordcount", minijinja_contrib::filters::wordcount);
    environment.add_function("cycler", minijinja_contrib::globals::cycler);
    environment.add_function("joiner", minijinja_contrib::globals::joiner);
    environment.add_function("dict", |rest: Rest<ValueOrKwargs>| eager("dict", mappings::dict, &().into(), rest));
    environment.add_function("now", |rest: Rest<ValueOrKwargs>| eager("now", times::now, &().into(), rest));
    environment.add_function("undef", |rest: Rest<ValueOrKwargs>| {
        let hint = Arguments::raw(&rest.into_values());
        let hint = hint.positional.first().or(hint.named.get("hint"));
        trail::undefined_because(
            hint.map_or("a mandatory variable has not been given a value".into(), ToString::to_string),
        )
    });
    environment.add_global("omit", omit());
    // Jinja2 has no such function, and a variable may well have its name.
    environment.remove_global("debug");
}
