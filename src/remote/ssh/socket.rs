//! The bytes between us and an sshd: a TCP connection, a tunnel through a bastion, or a proxy command.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;

use super::config::{Config, Proxy};
use super::{Session, Wire};
use crate::error::{Error, Result};
use crate::remote::process::{Process, Stream};

/// The standard error of a proxy command, if there is one.
pub struct ProxyOutput(Option<Stream>);

impl ProxyOutput {
    pub async fn complaint(self) -> Option<Error> {
        Some(self.0?.last_words().await)
            .filter(|said| !said.is_empty())
            .map(|said| Error::new(format!("the ProxyCommand failed: {said}")))
    }
}

pub async fn open(config: &Config, bastion: Option<&Session>) -> Result<(Box<dyn Wire>, ProxyOutput)> {
    match (bastion, &config.proxy) {
        (Some(bastion), _) => Ok((bastion.tunnel(&config.address, config.port).await?, ProxyOutput(None))),
        (_, Some(Proxy::Command { line, .. })) => {
            let proxy = Process::beside_terminal(&["/bin/sh", "-c", &format!("exec {line}")])
                .map_err(|error| error.to_string())?;
            Ok((Box::new(tokio::io::join(proxy.stdout.source, proxy.stdin)), ProxyOutput(Some(proxy.stderr))))
        }
        _ => Ok((Box::new(connect(&config.address, config.port).await?), ProxyOutput(None))),
    }
}

/// It never waits to fill a packet or to acknowledge one.
async fn connect(address: &str, port: u16) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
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
