//! The tables of `--timings`.

use super::gate::clean_line;
use crate::timing::{Axis, spent_by};

const ROWS: usize = 10;

/// On standard error, so that a report on standard output stays whole.
pub fn print_timings() {
    let mut text = String::new();
    for (axis, title) in [(Axis::Phase, "phase"), (Axis::Task, "task"), (Axis::Host, "host")] {
        text += &format!("\n{:>12} {:>12} {:>7}  {title}\n", "total ms", "longest ms", "times");
        for (name, spent) in spent_by(axis).into_iter().take(ROWS) {
            let [total, longest] = [spent.total, spent.longest].map(|time| time.as_secs_f64() * 1000.0);
            text += &format!("{total:>12.1} {longest:>12.1} {:>7}  {}\n", spent.times, clean_line(&name));
        }
    }
    _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
}
