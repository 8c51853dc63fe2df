//! Where a run's time goes, for `--timings`. Until it is switched on, a stopwatch costs one load.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Axis {
    Phase,
    Task,
    Host,
}

#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub total: Duration,
    pub longest: Duration,
    pub times: usize,
}

static SPENT: OnceLock<Mutex<HashMap<(Axis, String), Spent>>> = OnceLock::new();

pub fn switch_on() {
    SPENT.get_or_init(Mutex::default);
}

/// Counts the time until it is dropped.
pub struct Stopwatch(Option<(Axis, String, Instant)>);

impl Stopwatch {
    pub fn start(axis: Axis, name: impl FnOnce() -> String) -> Stopwatch {
        Stopwatch(SPENT.get().map(|_| (axis, name(), Instant::now())))
    }

    pub fn phase(name: &str) -> Stopwatch {
        Stopwatch::start(Axis::Phase, || name.into())
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let (Some((axis, name, started)), Some(all)) = (self.0.take(), SPENT.get()) else { return };
        let (elapsed, mut all) = (started.elapsed(), all.lock());
        let spent = all.entry((axis, name)).or_default();
        *spent = Spent { total: spent.total + elapsed, longest: spent.longest.max(elapsed), times: spent.times + 1 };
    }
}

/// The costliest first.
pub fn spent_by(axis: Axis) -> Vec<(String, Spent)> {
    let Some(all) = SPENT.get() else { return Vec::new() };
    let mut rows: Vec<_> =
        all.lock().iter().filter(|((of, _), _)| *of == axis).map(|((_, name), spent)| (name.clone(), *spent)).collect();
    rows.sort_by_key(|(_, spent)| std::cmp::Reverse(spent.total));
    rows
}
