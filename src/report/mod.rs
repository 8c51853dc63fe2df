//! Turns the engine's events into output. Nothing else prints, and all text passes one gate that masks and escapes it.

mod gate;
mod problem;
mod recap;
mod terminal;

pub use gate::{print_error, print_text};
pub use terminal::Terminal;
