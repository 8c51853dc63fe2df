//! An agentless orchestrator that runs Ansible projects over SSH.
//!
//! The modules are listed from the top layer down, and each imports only those after it. See `docs/architecture.md`.

pub mod cli;

pub mod report;

pub mod reference;

pub mod engine;

pub mod resource;

pub mod host;

pub mod remote;

pub mod playbook;

pub mod inventory;

pub mod template;

pub mod yaml;

pub mod prompt;

pub mod config;

pub mod source;

pub mod vault;

pub mod warning;

pub mod error;

pub mod secret;

pub mod timing;
