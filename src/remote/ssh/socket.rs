//! A TCP connection that never waits to fill a packet or to acknowledge one.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;

use crate::error::{Error, Result};

pub async fn connect(address: &str, port: u16) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
    let stream = TcpStream::connect((address, port)).await.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
    let (reader, writer) = stream.map_err(|error| Error::new(error.to_string()))?.into_split();
    Ok(tokio::io::join(QuickAck(reader), writer))
}

/// sshd holds back small packets until the last is acknowledged, which Linux delays by 40 ms unless told after each read.
struct QuickAck(OwnedReadHalf);

impl AsyncRead for QuickAck {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.0).poll_read(context, buffer);
        #[cfg(target_os = "linux")]
        if read.is_ready() {
            _ = socket2::SockRef::from(self.0.as_ref()).set_tcp_quickack(true);
        }
        read
    }
}
