//! Content that is too large for a script: it streams through a shell of its own, which ends with the transfer.

use std::io::{self, Write};
use std::sync::Arc;

use bstr::ByteSlice;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::process::{Process, Stream, random_marker};
use super::{Failure, Output, Reply, Script};
use crate::error::Error;
use crate::sh;

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;

pub type Producer = Arc<dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync>;
pub type Consumer = Arc<dyn Fn(&mut dyn io::Read) -> io::Result<()> + Send + Sync>;

/// A script that runs under `set -e`, and the controller's end of its stream, which runs on a thread of its own.
#[derive(Clone)]
pub enum Transfer {
    /// The script reads the stream on its standard input. It must check that all of it came.
    Up(Script, Producer),
    /// The script prints the stream. The consumer must check that all of it came.
    Down(Script, Consumer),
}

impl Transfer {
    pub(super) async fn run(&self, process: Process) -> Result<Reply, Failure> {
        let (Transfer::Up(script, _) | Transfer::Down(script, _)) = self;
        let marker = random_marker();
        // The `exit` is parsed before any content is sent, so the shell can never take content for commands.
        let request = sh!(
            "{ export LC_ALL=C PATH=\"$PATH:/usr/local/sbin:/usr/sbin:/sbin\"; echo {}; echo {} >&2
            (set -e; {}\n); printf '%s%s\\n' {} $? >&2; exit; }\n",
            marker,
            marker,
            script,
            marker
        );
        let request =
            request.bytes().ok_or_else(|| Failure::Refused("a name cannot contain a NUL character".into()))?;
        let lost = |error| Failure::Unreachable(Error::new(format!("the connection was lost in a transfer: {error}")));
        self.converse(process, request, &marker).await.map(Reply::Shell).map_err(lost)
    }

    async fn converse(&self, process: Process, request: &[u8], marker: &str) -> io::Result<Output> {
        let Process { mut stdin, mut stdout, mut stderr, .. } = process;
        stdin.write_all(request).await?;
        stdin.flush().await?;
        let ready = format!("{marker}\n");
        tokio::try_join!(stdout.until(ready.as_bytes()), stderr.until(ready.as_bytes()))?;
        let ending = async {
            let said = stderr.until(marker.as_bytes()).await?;
            let status = stderr.until(b"\n").await?.to_str_lossy().parse().unwrap_or(1);
            io::Result::Ok(Output { status, stdout: Vec::new(), stderr: said })
        };
        let failed = |error: io::Error| Output { status: 1, stdout: Vec::new(), stderr: error.to_string().into() };
        match self {
            Transfer::Up(_, producer) => {
                let mut ending = std::pin::pin!(ending);
                tokio::select! {
                    output = &mut ending => output,
                    sent = send(producer.clone(), stdin) => {
                        let output = ending.await?;
                        Ok(sent.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe).map_or(output, failed))
                    }
                }
            }
            Transfer::Down(_, consumer) => {
                let (received, output) = tokio::join!(receive(consumer.clone(), stdout), ending);
                let output = output?;
                Ok(received.err().filter(|_| output.status == 0).map_or(output, failed))
            }
        }
    }
}

async fn send(producer: Producer, mut stdin: Box<dyn AsyncWrite + Send + Unpin>) -> io::Result<()> {
    let (sender, mut chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let produced = tokio::task::spawn_blocking(move || {
        let mut writer = io::BufWriter::with_capacity(CHUNK_BYTES, ChunkWriter(sender));
        producer(&mut writer)?;
        writer.flush()
    });
    while let Some(chunk) = chunks.recv().await {
        stdin.write_all(&chunk).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
    }
    _ = stdin.shutdown().await;
    produced.await?
}

async fn receive(consumer: Consumer, mut stdout: Stream) -> io::Result<()> {
    let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let consumed = tokio::task::spawn_blocking(move || consumer(&mut ChunkReader(chunks, io::Cursor::default())));
    loop {
        stdout.buffer.reserve(CHUNK_BYTES);
        if stdout.source.read_buf(&mut stdout.buffer).await? == 0 && stdout.buffer.is_empty() {
            break;
        }
        // If the consumer has given up, the rest is drained, so that the script can end.
        _ = sender.send(std::mem::take(&mut stdout.buffer)).await;
    }
    drop(sender);
    consumed.await?
}

struct ChunkWriter(mpsc::Sender<Vec<u8>>);

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.0.blocking_send(chunk.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct ChunkReader(mpsc::Receiver<Vec<u8>>, io::Cursor<Vec<u8>>);

impl io::Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.position() == self.1.get_ref().len() as u64 {
            self.1 = io::Cursor::new(self.0.blocking_recv().unwrap_or_default());
        }
        io::Read::read(&mut self.1, buffer)
    }
}
