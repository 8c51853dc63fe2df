//! Jinja2 as Ansible speaks it, on top of minijinja.
//!
//! Text is a template only while it sits in a [`crate::yaml::Node`] or a template file. What a template yields, and
//! whatever came from a host, is a [`Value`], and a value is never rendered.

mod arguments;
mod changeable;
mod compile;
mod filters;
pub mod json;
mod layout;
pub mod literals;
mod lookups;
mod methods;
pub mod needs;
mod operators;
pub mod pattern;
mod render;
mod rewrite;
mod scope;
mod trail;
pub mod value;
pub mod yaml_writer;

pub use filters::Crypt;
pub use filters::random::Dice;
pub use minijinja::Value;
pub use scope::{Layer, Scope, Surroundings, Var, Vars};
pub use trail::as_value as outcome_in_template;
