//! Python's methods of strings, lists and mappings.

use minijinja::{Error, ErrorKind, State, Value};

pub fn call(state: &mut State<'_, '_>, receiver: &Value, method: &str, arguments: &[Value]) -> Result<Value, Error> {
    if receiver.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    minijinja_contrib::pycompat::unknown_method_callback(state, receiver, method, arguments)
}
