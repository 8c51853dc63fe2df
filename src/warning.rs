//! Warnings about the project's files, which are read far from anything that prints. They wait here to be shown.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::error::Error;

static WAITING: Mutex<Vec<Error>> = Mutex::new(Vec::new());
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Each is shown once, however often its file is read.
pub fn raise(warning: Error) {
    if SEEN.lock().insert(warning.to_string()) {
        WAITING.lock().push(warning);
    }
}

pub fn take() -> Vec<Error> {
    std::mem::take(&mut WAITING.lock())
}
