//! What one render has met so far. minijinja's callbacks cannot carry our errors, so they are noted here.
//!
//! A render never yields to another task, which makes a thread-local safe.

use std::cell::RefCell;

use minijinja::{ErrorKind, Value};

use super::Scope;
use crate::error::{Error, Kind, Result};

const MAX_NESTED_RENDERS: usize = 64;

struct Frame {
    scope: Scope,
    /// Why each undefined value that nothing has caught is undefined.
    undefined: Vec<Error>,
    failure: Option<Error>,
    /// How many values were printed, and the last of them.
    printed: (usize, Value),
}

thread_local! {
    static FRAMES: RefCell<Vec<Frame>> = const { RefCell::new(Vec::new()) };
}

fn top<T>(look: impl FnOnce(&mut Frame) -> T) -> Option<T> {
    FRAMES.with_borrow_mut(|frames| frames.last_mut().map(look))
}

/// Runs one render. A noted failure wins over its result, since a filter may have swallowed the error.
pub fn follow<T>(scope: &Scope, render: impl FnOnce() -> Result<T>) -> Result<T> {
    if FRAMES.with_borrow(Vec::len) >= MAX_NESTED_RENDERS {
        return Err(Error::new(format!("templates are nested more than {MAX_NESTED_RENDERS} levels deep")));
    }
    let frame = Frame { scope: scope.clone(), undefined: Vec::new(), failure: None, printed: Default::default() };
    FRAMES.with_borrow_mut(|frames| frames.push(frame));
    let result = render();
    FRAMES.with_borrow_mut(Vec::pop).and_then(|frame| frame.failure).map_or(result, Err)
}

/// The scope of the render in progress.
pub fn scope() -> Result<Scope, minijinja::Error> {
    top(|frame| frame.scope.clone()).ok_or_else(|| ErrorKind::InvalidOperation.into())
}

/// Notes an error and gives minijinja a stand-in for it.
pub fn fail(error: impl Into<Error>) -> minijinja::Error {
    top(|frame| _ = frame.failure.get_or_insert(error.into()));
    ErrorKind::InvalidOperation.into()
}

/// A result as a template sees it: an undefined variable can still be caught, and any other error ends the render.
pub fn as_value(result: Result<Value>) -> Value {
    match result {
        Ok(value) => value,
        Err(error) if error.kind == Kind::Undefined => {
            top(|frame| frame.undefined.push(error));
            Value::UNDEFINED
        }
        Err(error) => Value::from(fail(error)),
    }
}

pub fn undefined_because(message: String) -> Value {
    as_value(Err(Error { kind: Kind::Undefined, ..Error::new(message) }))
}

/// The latest undefined value was caught, so it is not the one to blame.
pub fn catch_undefined() {
    top(|frame| frame.undefined.pop());
}

pub fn blame_undefined() -> Error {
    let noted = top(|frame| frame.undefined.last().cloned()).flatten();
    noted.unwrap_or_else(|| Error { kind: Kind::Undefined, ..Error::new("a value in this template is undefined") })
}

pub fn note_printed(value: &Value) {
    top(|frame| frame.printed = (frame.printed.0 + 1, value.clone()));
}

/// The value that was printed, if there was exactly one.
pub fn only_printed() -> Option<Value> {
    top(|frame| (frame.printed.0 == 1).then(|| frame.printed.1.clone())).flatten()
}
