//! Turns the engine's events into output. Nothing else prints, and all text passes one gate that masks and escapes it.

mod certificates;
mod files;
mod findings;
mod fold;
mod gate;
mod json;
mod layout;
mod problem;
mod progress;
mod recap;
mod run;
mod terminal;
mod timings;

pub use certificates::Certificates;
pub use files::{Destination, ReportFile};
pub use fold::fold;
pub use gate::{check_output, clean, clean_line, print_error, print_question, print_text, print_warning};
pub use progress::Progress;
pub use recap::{Recap, Standing};
pub use run::{Format, Report, Settings};
pub use timings::print_timings;
