//! One long-lived `sh`, to which many commands go in one request.
//!
//! After each command a random marker is printed on both streams, with the exit status. That needs no fork and no disk.

use std::io;
use std::time::Duration;

use bstr::ByteSlice;
use tokio::io::AsyncWriteExt;

use super::process::{Process, random_marker};
use super::{Failure, Operation, Output, Reply, Script};
use crate::error::Error;
use crate::sh;

/// A login file may hang or start another shell.
const START_DEADLINE: Duration = Duration::from_secs(60);

pub struct Shell {
    process: Process,
    marker: String,
    started: bool,
}

impl Shell {
    pub fn new(process: Process) -> Shell {
        Shell { process, marker: random_marker(), started: false }
    }

    /// Sends all operations at once. After an error the shell is of no further use.
    pub async fn exchange(&mut self, operations: &[Operation]) -> Result<Vec<Reply>, Failure> {
        let request = self.request(operations);
        let refused = || Failure::Refused(Error::new("a name or a command cannot contain a NUL character"));
        let request = request.bytes().ok_or_else(refused)?;
        let Shell { process: Process { stdin, stdout, stderr }, marker, started } = self;
        let marker = format!("\n{marker} ").into_bytes();
        let send = async {
            // If the shell has died, what it printed says more than the broken pipe.
            _ = stdin.write_all(request).await;
            _ = stdin.flush().await;
            Ok(())
        };
        let receive = async {
            let mut next = async || -> io::Result<Reply> {
                let (out, err) = tokio::join!(stdout.until(&marker), stderr.until(&marker));
                let (out, err, status) = (out?, err?, stdout.until(b"\n").await?);
                stderr.until(b"\n").await?;
                let status = status.to_str().ok().and_then(|status| status.parse().ok());
                Ok(status.map_or(Reply::Skipped, |status| Reply::Shell(Output { status, stdout: out, stderr: err })))
            };
            if !*started {
                // What comes before the first marker is the noise of the login.
                tokio::time::timeout(START_DEADLINE, next()).await??;
                *started = true;
            }
            let mut replies = Vec::with_capacity(operations.len());
            for _ in operations {
                replies.push(next().await?);
            }
            Ok(replies)
        };
        let (replies, ()) = tokio::try_join!(receive, send).map_err(|error| self.explain(&error))?;
        Ok(replies)
    }

    fn explain(&self, error: &io::Error) -> Failure {
        let said = [&self.process.stderr.buffer[..], &self.process.stdout.buffer].concat();
        let said = said[said.len().saturating_sub(2000)..].trim().to_str_lossy();
        match (self.started, error.kind()) {
            (false, _) if !said.is_empty() => Failure::Refused(Error::new(format!("cannot start a shell: {said}"))),
            (false, io::ErrorKind::TimedOut) => Failure::Unreachable(Error::new("the login shell did not answer")),
            (_, io::ErrorKind::UnexpectedEof) => Failure::Unreachable(Error::new("the connection was lost")),
            _ => Failure::Refused(Error::new(error.to_string())),
        }
    }

    /// The braces make the shell parse all of the request before it runs any, so one that is cut off does nothing.
    fn request(&self, operations: &[Operation]) -> Script {
        let mut request = sh!("{");
        if !self.started {
            request.then(sh!(
                "_path=$PATH _locale=${LC_ALL-}; export LC_ALL=C PATH=\"$PATH:/usr/local/sbin:/usr/sbin:/sbin\"
                _end() { printf '\\n%s \\n' {} >&2; printf '\\n%s %s\\n' {} \"$1\"; }; _end 0",
                self.marker,
                self.marker
            ));
        }
        request.then(sh!("_failed=0"));
        for operation in operations {
            request.then(match operation {
                Operation::Read(script) => sh!("{ {}\n}; _end $?", script),
                Operation::Write(script) => {
                    sh!("if [ $_failed = 0 ]; then (set -e; {}\n); _failed=$?; _end $_failed; else _end -; fi", script)
                }
                Operation::Run(script) => self.isolated(script),
                Operation::Transfer(_) | Operation::Guarded(_) | Operation::Search(..) | Operation::Update(..) => {
                    sh!("_end -")
                }
            });
        }
        request.then(sh!("} </dev/null\n"));
        request
    }

    /// Gives a command pipes of its own that end at the marker, so that a daemon which keeps them open neither holds
    /// up this reply nor prints into a later one.
    fn isolated(&self, script: &Script) -> Script {
        let quit = format!("/^{} /q", self.marker);
        sh!(
            "if [ $_failed = 0 ]; then _failed=$({ { {
              (PATH=$_path; if [ -n \"$_locale\" ]; then LC_ALL=$_locale; else unset LC_ALL; fi; {}\n) 3>&- 4>&- 5>&- 6>&-
              _status=$?; echo $_status >&5; _end $_status
            } 2>&4 | sed {} >&3; } 4>&1 | sed {} >&2; } 5>&1 3>&6); else _end -; fi 6>&1",
            script,
            quit,
            quit
        )
    }
}
