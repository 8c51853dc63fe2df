//! The bytes between us and an sshd: a TCP connection, a tunnel through a bastion, or a proxy command.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;

use super::config::{Config, Proxy};
use super::{Session, Wire, within};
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
        (Some(bastion), _) => {
            let tunnel = within(config.connect_timeout, bastion.tunnel(&config.address, config.port)).await;
            Ok((tunnel.map_err(|error| error.within("from the jump host"))?, ProxyOutput(None)))
        }
        (_, Some(Proxy::Command { line, .. })) => {
            let proxy = Process::beside_terminal(&["/bin/sh", "-c", &format!("exec {line}")])
                .map_err(|error| error.to_string())?;
            Ok((Box::new(tokio::io::join(proxy.stdout.source, proxy.stdin)), ProxyOutput(Some(proxy.stderr))))
        }
        _ => {
            let (reader, writer) = connect(config).await?.into_split();
            Ok((Box::new(tokio::io::join(QuickAck(reader), writer)), ProxyOutput(None)))
        }
    }
}

/// As in ssh, each address has the whole timeout, so that one which leads nowhere does not hide the next.
async fn connect(config: &Config) -> Result<TcpStream> {
    let described = |error: io::Error| Error::new(error.to_string());
    let lookup = async { tokio::net::lookup_host((config.address.as_str(), config.port)).await.map_err(described) };
    let addresses = within(config.connect_timeout, lookup).await;
    let addresses = addresses.map_err(|error| error.hint("check the name, or set `ansible_host`"))?;
    let mut failure = Error::new("it has no address of the `AddressFamily` in the SSH configuration");
    for address in addresses.filter(|address| config.allows_address(address.ip())) {
        let connecting = async { TcpStream::connect(address).await.map_err(described) };
        match within(config.connect_timeout, connecting).await {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream).map_err(described),
            Err(error) => failure = error.hint("is the host up, with sshd on that port and no firewall between?"),
        }
    }
    Err(failure)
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
