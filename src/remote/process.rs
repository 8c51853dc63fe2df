//! A running program, here or on a host, as three byte streams.

use std::io;
use std::path::Path;
use std::process::Stdio;

use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

/// The most that one command may print on one stream.
const MAX_REPLY_BYTES: usize = 1 << 30;

pub struct Process {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Stream,
    pub stderr: Stream,
}

impl Process {
    pub fn local(words: &[&str], folder: &Path) -> io::Result<Process> {
        let mut command = tokio::process::Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn()?;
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
        let mut searched = 0;
        loop {
            if let Some(at) = memmem::find(&self.buffer[searched..], marker) {
                let rest = self.buffer.split_off(searched + at + marker.len());
                self.buffer.truncate(searched + at);
                return Ok(std::mem::replace(&mut self.buffer, rest));
            }
            if self.buffer.len() > MAX_REPLY_BYTES {
                return Err(io::Error::other(format!("a command printed more than {} MiB", MAX_REPLY_BYTES >> 20)));
            }
            searched = self.buffer.len().saturating_sub(marker.len());
            self.buffer.reserve(8 << 10);
            if self.source.read_buf(&mut self.buffer).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

/// Text that nothing on a host prints by chance.
pub fn random_marker() -> String {
    data_encoding::HEXLOWER.encode(&crate::secret::random_bytes::<12>())
}
