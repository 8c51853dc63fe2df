//! The modules: their parameters, canonical types, parsers and planners. Nothing here reaches a host.

#[macro_use]
pub mod parameters;

pub mod account;
pub mod acl;
pub mod control;
pub mod facts;
pub mod file;
pub mod firewall;
pub mod import;
pub mod ldap;
mod module;
pub mod package;
pub mod service;
pub mod system;
pub mod transfer;
pub mod x509;

pub use module::{Controller, Definition, Module, definitions, find};
