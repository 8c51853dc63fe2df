//! Services, restarting a host, and waiting for either.

mod facts;
mod init_script;
mod reconnect;
mod service_module;
mod systemd;
mod unit;
mod wait_for;

use super::Definition;
use crate::error::Error;
use crate::host::Stop;

pub const MODULES: &[Definition] = &[
    Definition::of::<facts::ServiceFacts>(),
    Definition::of::<reconnect::Reboot>(),
    Definition::of::<reconnect::WaitForConnection>(),
    Definition::of::<service_module::Service>(),
    Definition::of::<systemd::Systemd>(),
    Definition::of::<wait_for::WaitFor>(),
];

choices! {
    pub enum State { Started = "started", Stopped = "stopped", Restarted = "restarted", Reloaded = "reloaded" }
}

impl State {
    /// The command that brings a service to this state, if one is needed.
    fn verb(self, is_running: bool) -> Option<&'static str> {
        match (self, is_running) {
            (State::Started, true) | (State::Stopped, false) => None,
            (State::Stopped, true) => Some("stop"),
            (State::Started | State::Reloaded, false) => Some("start"),
            (State::Restarted, _) => Some("restart"),
            (State::Reloaded, true) => Some("reload"),
        }
    }

    /// The return value `state`.
    fn reached(self) -> &'static str {
        if self == State::Stopped { "stopped" } else { "started" }
    }
}

/// Roles look for these words in `failed_when`.
fn not_found(name: &str) -> Stop {
    Stop::Missing(Error::new(format!("Could not find the requested service {name}")))
}
