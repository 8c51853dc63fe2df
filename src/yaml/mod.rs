//! YAML 1.1 as Ansible reads it, into a tree whose every node knows its place.

mod node;
mod parse;
mod scalar;

pub use node::{Data, Node, is_template};
pub use parse::{load, parse, parse_all};
pub use scalar::{boolean, plain_scalar};
