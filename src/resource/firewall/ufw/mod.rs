//! ufw. Its state is read from its own files, and consecutive tasks reach it as one guarded change.

mod module;
mod rule;
mod status;

pub use module::Ufw;
