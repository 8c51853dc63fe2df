//! What can be asked of a host, and what comes back.

use std::sync::Arc;

use bstr::ByteSlice;

use super::{Script, ldap};
use crate::error::{Error, Result};

/// The exit status of a write that found the host no longer as it was read. Its task is planned again.
pub const STALE: i32 = 75;

/// The status of a command that the shell cannot find.
pub const NOT_FOUND: i32 = 127;

#[derive(Clone)]
pub enum Operation {
    /// Changes nothing. It runs in the shell itself under `LC_ALL=C`, so it must not `exit` or `cd`.
    Read(Script),
    /// Runs in a subshell under `set -e`, unless an earlier write of the same exchange has failed.
    Write(Script),
    /// Like a write, but its reach is unknown: it gets the user's locale and path, and may leave daemons behind.
    Run(Script),
    /// A write whose content streams. It costs a request of its own.
    Transfer(super::Transfer),
    /// A write that stands only once a new login has confirmed it.
    Guarded(Arc<super::Guarded>),
    Search(Arc<ldap::Server>, ldap::Read),
    /// Like a write, it is left out after a failure.
    Update(Arc<ldap::Server>, Arc<ldap::Stages>),
}

impl Operation {
    pub fn writes(&self) -> bool {
        !matches!(self, Operation::Read(_) | Operation::Search(..))
    }
}

#[derive(Debug)]
pub enum Reply {
    Shell(Output),
    Ldap(Result<ldap::Answer>),
    /// An earlier write failed.
    Skipped,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// The host's own words on why a command failed.
    pub fn complaint(&self) -> Error {
        let said = [&self.stderr, &self.stdout].into_iter().map(|stream| stream.trim()).find(|said| !said.is_empty());
        let said = said.map(|said| said[said.len().saturating_sub(4000)..].to_str_lossy().into_owned());
        Error::new(said.unwrap_or_else(|| format!("a command on the host failed with status {}", self.status)))
    }

    /// Standard output, if the command succeeded.
    pub fn success(&self) -> Result<&[u8]> {
        if self.status == 0 { Ok(&self.stdout) } else { Err(self.complaint()) }
    }
}

impl Reply {
    pub fn output(self) -> Result<Output> {
        match self {
            Reply::Shell(output) => Ok(output),
            _ => Err(Error::new("the command was not run")),
        }
    }

    pub fn answer(self) -> Result<ldap::Answer> {
        match self {
            Reply::Ldap(answer) => answer,
            _ => Err(Error::new("the LDAP request was not sent")),
        }
    }

    /// Why the write that this answers did not take place.
    pub fn write_failure(&self) -> Option<Error> {
        match self {
            Reply::Shell(output) => output.success().err(),
            Reply::Ldap(answer) => {
                answer.as_ref().map_or_else(|error| Some(error.clone()), |answer| answer.success().err())
            }
            Reply::Skipped => None,
        }
    }

    pub fn is_stale(&self) -> bool {
        matches!(self, Reply::Shell(Output { status: STALE, .. }))
            || matches!(self, Reply::Ldap(Ok(answer)) if answer.is_stale())
    }

    /// Roughly how much there is to parse.
    pub fn size(&self) -> usize {
        match self {
            Reply::Shell(output) => output.stdout.len(),
            Reply::Ldap(Ok(answer)) => answer.entries.len() * 256,
            _ => 0,
        }
    }
}

/// Why a whole exchange came to nothing.
#[derive(Clone, Debug)]
pub enum Failure {
    /// No login, or the connection was lost.
    Unreachable(Error),
    /// The host is there but the request cannot be made, as when sudo refuses.
    Refused(Error),
}
