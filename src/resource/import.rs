//! Turns what a host has into the tasks that would give it that. `push import` runs this as a task of its own.

use std::path::PathBuf;

use super::ldap::Connection;
use super::{Controller, Module, acl, firewall, ldap, x509};
use crate::error::Result;
use crate::fields;
use crate::host::{Outcome, Plan, Planner, planner};
use crate::template::Value;
use crate::template::value::Fields;

/// The variable that an imported playbook takes the password of its LDAP bind from.
pub const BIND_PASSWORD: &str = "ldap_bind_password";

choices! {
    pub enum Subject { Firewall = "firewall", Acl = "acl", Certificate = "certificate", Ldap = "ldap" }
}

parameters! {
    /// Shows `tasks` for a part of the host's state, and `notes` on what they leave out.
    pub struct Import {
        ..connection: Connection,
        /// What to import.
        subject: Subject,
        /// Its path or DN.
        target: String = "",
        /// A certificate's key.
        key: Option<PathBuf>,
    }
}

#[derive(Default)]
pub struct Imported {
    tasks: Vec<Value>,
    notes: Vec<String>,
}

impl Imported {
    /// Arguments that are none or empty lists are left out, apart from a firewall's `rules`.
    pub fn task(&mut self, name: &str, module: &str, mut arguments: Fields) {
        arguments.retain(|name, value| !value.is_none() && (value.len() != Some(0) || &**name == "rules"));
        self.tasks.push(Value::from_pairs(fields! {"name" => literal(name), module => Value::from_pairs(arguments)}));
    }

    /// Makes the latest task a loop.
    pub fn repeat_for(&mut self, items: Value) {
        if let Some(task) = self.tasks.last_mut() {
            *task = Value::from_pairs(crate::template::value::pairs(task).chain([("loop".into(), items)]));
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }
}

/// A host's text, written so that a playbook does not take it for a template.
pub fn literal(text: &str) -> Value {
    match ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening)) {
        true => text.replace('{', "{{ '{' }}").into(),
        false => text.into(),
    }
}

impl Module for Import {
    const NAMES: &[&str] = &["push.internal.import"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(planner(move |host| {
            let Imported { tasks, notes } = match self.subject {
                Subject::Firewall => firewall::import(host)?,
                Subject::Acl => acl::import(host, self.target.as_ref())?,
                Subject::Certificate => x509::import(host, self.target.as_ref(), self.key.as_deref())?,
                Subject::Ldap => ldap::import(host, &self.connection, &self.target)?,
            };
            let shown = Some(Value::from_pairs(fields! {"tasks" => tasks, "notes" => notes}));
            Ok(Plan::Done(Outcome { shown, ..Outcome::default() }))
        }))
    }
}
