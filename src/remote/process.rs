//! A running program, here or on a host, as three byte streams.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use bstr::ByteSlice;
use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::Command;

/// The most that one command may print on one stream.
const MAX_REPLY_BYTES: usize = 512 << 20;

pub struct Process {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Stream,
    pub stderr: Stream,
}

impl Process {
    /// In a process group of its own, so that Ctrl-C does not break off its writes.
    pub fn local(words: &[String], folder: &Path) -> io::Result<Process> {
        Process::spawn(Command::new(&words[0]).args(&words[1..]).current_dir(folder).process_group(0))
    }

    /// For a program that may ask the user something. It ignores Ctrl-C, for the same reason.
    pub fn beside_terminal(words: &[&str]) -> io::Result<Process> {
        Process::spawn(Command::new("/bin/sh").args(["-c", r#"trap '' INT; exec "$@""#, "-"]).args(words))
    }

    fn spawn(command: &mut Command) -> io::Result<Process> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let missing = || io::Error::other("no pipe to the shell");
        Ok(Process {
            stdin: Box::new(child.stdin.take().ok_or_else(missing)?),
            stdout: Stream::new(child.stdout.take().ok_or_else(missing)?),
            stderr: Stream::new(child.stderr.take().ok_or_else(missing)?),
        })
    }
}

/// Output that is read up to markers.
pub struct Stream {
    pub source: Box<dyn AsyncRead + Send + Unpin>,
    /// Read but not yet taken.
    pub buffer: Vec<u8>,
}

impl Stream {
    pub fn new(source: impl AsyncRead + Send + Unpin + 'static) -> Stream {
        Stream { source: Box::new(source), buffer: Vec::new() }
    }

    /// All that comes before the next `marker`, which is dropped.
    pub async fn until(&mut self, marker: &[u8]) -> io::Result<Vec<u8>> {
        self.watch_until(marker, Watch { patience: None, on_line: None }).await
    }

    pub async fn watch_until(&mut self, marker: &[u8], watch: Watch<'_>) -> io::Result<Vec<u8>> {
        let (mut searched, mut told) = (0, 0);
        loop {
            let found = memmem::find(&self.buffer[searched..], marker).map(|at| searched + at);
            if let Some(on_line) = watch.on_line {
                let last_line_end = || self.buffer[searched..].rfind_byte(b'\n').map(|at| searched + at);
                let end = found.or_else(last_line_end).unwrap_or(told).max(told);
                self.buffer[told..end].lines().filter(|line| !line.is_empty()).for_each(on_line);
                told = end;
            }
            if let Some(at) = found {
                let rest = self.buffer.split_off(at + marker.len());
                self.buffer.truncate(at);
                return Ok(std::mem::replace(&mut self.buffer, rest));
            }
            if self.buffer.len() > MAX_REPLY_BYTES {
                return Err(io::Error::other(format!("a command printed more than {} MiB", MAX_REPLY_BYTES >> 20)));
            }
            searched = self.buffer.len().saturating_sub(marker.len());
            self.read_more(watch.patience).await?;
        }
    }

    async fn read_more(&mut self, patience: Option<Duration>) -> io::Result<()> {
        self.buffer.reserve(8 << 10);
        let read = self.source.read_buf(&mut self.buffer);
        let silent = |limit: Duration| {
            io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} seconds", limit.as_secs()))
        };
        let count = match patience {
            Some(limit) => tokio::time::timeout(limit, read).await.map_err(|_| silent(limit))??,
            None => read.await?,
        };
        if count == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    /// The end of what a program printed before it died.
    pub async fn last_words(&mut self) -> String {
        while self.buffer.len() < 1 << 20 && self.read_more(Some(Duration::from_secs(1))).await.is_ok() {}
        self.buffer[self.buffer.len().saturating_sub(2000)..].trim().to_str_lossy().into()
    }
}

/// How to wait for a stream.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    /// The longest silence.
    pub patience: Option<Duration>,
    pub on_line: Option<OnLine<'a>>,
}

type OnLine<'a> = &'a (dyn Fn(&[u8]) + Sync);

/// Text that nothing on a host prints by chance.
pub fn random_marker() -> String {
    data_encoding::HEXLOWER.encode(&crate::secret::random_bytes::<12>())
}
