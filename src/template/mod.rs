//! Jinja2 as Ansible speaks it, on top of minijinja.
//!
//! Text is a template only while it sits in a [`crate::yaml::Node`] or a template file. What a template yields, and
//! whatever came from a host, is a [`Value`], and a value is never rendered.

mod compile;
mod filters;
pub mod json;
mod literals;
mod methods;
mod operators;
pub mod pattern;
mod render;
mod rewrite;
mod scope;
mod trail;
pub mod value;

pub use minijinja::Value;
pub use scope::{Layer, Scope, Surroundings, Var, Vars};
