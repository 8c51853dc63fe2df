//! One long-lived `sh`, to which many commands go in one request.
//!
//! After each command a random marker is printed on both streams, with the exit status. That needs no fork and no disk.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use futures_util::FutureExt;
use tokio::io::AsyncWriteExt;

use super::escalation::{Refusal, explain};
use super::lock::{Claim, HEARTBEAT_LINE};
use super::process::{Process, Stream, Watch, random_marker};
use super::{Failure, Operation, Output, Reply, Script};
use crate::error::Error;
use crate::sh;

/// How long a host may be silent, in connection timeouts: while a shell starts, in a read, and in a write.
/// A user's command may take as long as it likes.
const START_PATIENCE: u32 = 3;
const READ_PATIENCE: u32 = 12;
const WRITE_PATIENCE: u32 = 120;

/// What a host has to say while a request is under way.
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    /// A line that a user's command has printed.
    Output(&'a str),
    /// Another run holds the host, and this is who.
    Waiting(&'a str),
}

pub type Notify = Arc<dyn Fn(Notice<'_>) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Listener {
    pub notify: Option<Notify>,
    /// Commands' output is wanted line by line, which costs a little.
    pub wants_output: bool,
}

pub struct Shell {
    process: Process,
    marker: String,
    started: bool,
    claim: Option<Claim>,
    timeout: Duration,
}

/// What a command printed on both streams, and the word after the marker.
async fn next_frame(
    stdout: &mut Stream,
    stderr: &mut Stream,
    marker: &[u8],
    watch: Watch<'_>,
) -> io::Result<(Vec<u8>, Vec<u8>, String)> {
    // A command that is at work prints on standard output, if anywhere.
    let (out, err) = tokio::try_join!(
        stdout.watch_until(marker, watch),
        stderr.watch_until(marker, Watch { patience: None, ..watch })
    )?;
    let status = stdout.until(b"\n").await?;
    stderr.until(b"\n").await?;
    Ok((out, err, status.to_str_lossy().into()))
}

impl Shell {
    pub fn new(process: Process, claim: Option<Claim>, timeout: Duration) -> Shell {
        Shell { process, marker: random_marker(), started: false, claim, timeout }
    }

    pub fn has_started(&self) -> bool {
        self.started
    }

    /// Tells an idle shell that its run is alive. A line this short is sent whole or not at all.
    pub fn heartbeat(&mut self) {
        if self.claim.is_some() {
            _ = self.process.stdin.write_all(HEARTBEAT_LINE).now_or_never();
        }
    }

    /// Sends all operations at once. After an error the shell is of no further use.
    pub async fn exchange(&mut self, operations: &[Operation], listener: &Listener) -> Result<Vec<Reply>, Refusal> {
        let request = self.request(operations, listener.wants_output);
        let request = request
            .bytes()
            .ok_or_else(|| Failure::Refused("a name or a command cannot contain a NUL character".into()))?;
        let Shell { process: Process { stdin, stdout, stderr }, marker, started, timeout, .. } = self;
        let marker = format!("\n{marker} ").into_bytes();
        let send = async {
            // If the shell has died, what it printed says more than the broken pipe.
            _ = stdin.write_all(request).await;
            _ = stdin.flush().await;
            Ok(())
        };
        let tell = |notice: Notice<'_>| listener.notify.iter().for_each(|notify| notify(notice));
        let receive = async {
            // What comes before the first marker is the noise of the login.
            let mut patience = Some(*timeout * START_PATIENCE);
            while !*started {
                let (said, _, word) = next_frame(stdout, stderr, &marker, Watch { patience, on_line: None }).await?;
                match word.as_str() {
                    "held" => {
                        return Err(io::Error::other(format!("the host is held by another run: {}", said.as_bstr())));
                    }
                    "waiting" => tell(Notice::Waiting(&said.to_str_lossy())),
                    word => *started = word == "ready",
                }
                patience = None;
            }
            let (mut replies, on_line) =
                (Vec::with_capacity(operations.len()), |line: &[u8]| tell(Notice::Output(&line.to_str_lossy())));
            for operation in operations {
                let watch = match operation {
                    Operation::Run(_) => Watch { patience: None, on_line: listener.wants_output.then_some(&on_line) },
                    Operation::Read(_) => Watch { patience: Some(*timeout * READ_PATIENCE), on_line: None },
                    _ => Watch { patience: Some(*timeout * WRITE_PATIENCE), on_line: None },
                };
                let (out, err, status) = next_frame(stdout, stderr, &marker, watch).await?;
                replies.push(
                    status
                        .parse()
                        .map_or(Reply::Skipped, |status| Reply::Shell(Output { status, stdout: out, stderr: err })),
                );
            }
            Ok(replies)
        };
        match tokio::try_join!(receive, send) {
            Ok((replies, ())) => Ok(replies),
            Err(error) => Err(self.explain(&error).await),
        }
    }

    async fn explain(&mut self, error: &io::Error) -> Refusal {
        match (self.started, error.kind()) {
            (false, io::ErrorKind::UnexpectedEof) => explain(
                [self.process.stderr.last_words().await, self.process.stdout.last_words().await].concat().trim(),
            ),
            (false, io::ErrorKind::TimedOut) => {
                Failure::Refused(Error::new("no shell started").hint("does a login file hang, or start another shell?"))
                    .into()
            }
            (true, io::ErrorKind::UnexpectedEof) => Failure::Unreachable("the connection was lost".into()).into(),
            (true, io::ErrorKind::TimedOut) => {
                Failure::Refused(Error::new(format!("the host hangs: {error}")).hint("--timeout raises the limit"))
                    .into()
            }
            _ => Failure::Refused(Error::new(error.to_string())).into(),
        }
    }

    /// The become user may be unable to enter the login user's home. A signal must still run the traps that clean up.
    fn prologue(&self) -> Script {
        let mut prologue = sh!(
            "_path=$PATH _locale=${LC_ALL-}; export LC_ALL=C PATH=\"$PATH:/usr/local/sbin:/usr/sbin:/sbin\"
            [ -x . ] || cd /; trap 'exit 1' HUP PIPE TERM
            _end() { printf '\\n%s \\n' {} >&2; printf '\\n%s %s\\n' {} \"$1\"; }; _mark() { :; }; _end begun",
            self.marker,
            self.marker
        );
        self.claim.iter().for_each(|claim| _ = prologue.then(claim.acquire()));
        prologue.then(sh!("_end ready"));
        prologue
    }

    /// The braces make the shell parse all of the request before it runs any, so one that is cut off does nothing.
    fn request(&self, operations: &[Operation], line_by_line: bool) -> Script {
        let mut request =
            sh!("{ {}\n_failed=0; _mark busy", if self.started { Script::default() } else { self.prologue() });
        for operation in operations {
            request.then(match operation {
                Operation::Read(script) => sh!("{ {}\n}; _end $?", script),
                Operation::Write(script) => {
                    sh!("if [ $_failed = 0 ]; then (set -e; trap 'exit 1' HUP PIPE TERM; {}\n); _failed=$?; _end $_failed; else _end -; fi", script)
                }
                Operation::Run(script) => self.isolated(script, line_by_line),
                _ => sh!("_end -"),
            });
        }
        request.then(sh!("_mark idle; } </dev/null\n"));
        request
    }

    /// Gives a command pipes of its own that end at the marker, so that a daemon which keeps them open neither holds
    /// up this reply nor prints into a later one.
    fn isolated(&self, script: &Script, line_by_line: bool) -> Script {
        let unbuffered = if line_by_line {
            sh!("! command -v stdbuf >/dev/null || _copy='stdbuf -oL sed';")
        } else {
            Script::default()
        };
        let quit = format!("/^{} /q", self.marker);
        sh!(
            "_copy=sed; {} if [ $_failed = 0 ]; then _failed=$({ { {
              (PATH=$_path; if [ -n \"$_locale\" ]; then LC_ALL=$_locale; else unset LC_ALL; fi; {}\n) 3>&- 4>&- 5>&- 6>&-
              _status=$?; echo $_status >&5; _end $_status
            } 2>&4 | $_copy {} >&3; } 4>&1 | $_copy {} >&2; } 5>&1 3>&6); else _end -; fi 6>&1",
            unbuffered,
            script,
            quit,
            quit
        )
    }
}
