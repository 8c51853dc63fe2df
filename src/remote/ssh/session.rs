//! A login, on which programs can be started.

use std::os::unix::net::UnixStream;
use std::time::Duration;

use russh::client::Handle;
use russh::{ChannelMsg, ChannelOpenFailure, ChannelReadHalf, Disconnect};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::config::Config;
use super::handshake::Watcher;
use super::{SshTarget, Wire};
use crate::error::{Error, Result};
use crate::remote::process::{Process, Stream};
use crate::remote::relay::{self, Address};

pub struct Session {
    transport: Transport,
    /// How long a connection may take. The other limits are multiples of it.
    pub timeout: Duration,
}

enum Transport {
    Native(Handle<Watcher>),
    /// The arguments of `ssh`. Each program gets a login of its own.
    System(Vec<String>),
}

/// Passes on a channel's output until it closes, or its process is dropped.
async fn receive(mut channel: ChannelReadHalf, mut stdout: DuplexStream, mut stderr: DuplexStream) {
    // Our end of a duplex pipe reads end-of-file once the other is dropped.
    let mut never = [0];
    loop {
        let message = tokio::select! {
            message = channel.wait() => message,
            _ = stdout.read(&mut never) => None,
        };
        match message {
            Some(ChannelMsg::Data { data }) => _ = stdout.write_all(&data).await,
            Some(ChannelMsg::ExtendedData { data, .. }) => _ = stderr.write_all(&data).await,
            Some(ChannelMsg::Close) | None => return,
            Some(_) => {}
        }
    }
}

impl Session {
    pub(super) fn native(handle: Handle<Watcher>, config: &Config) -> Session {
        Session { transport: Transport::Native(handle), timeout: config.connect_timeout }
    }

    pub(super) fn through_system_ssh(target: &SshTarget, config: &Config, reason: &str) -> Result<Session> {
        if target.password.is_some() {
            let error = format!("for {reason} this host needs the system's ssh, which cannot be given a password");
            return Err(Error::new(error).hint("use a key"));
        }
        let options = [
            // A shared connection would outlive a firewall rule that blocks new ones, and so fool the lockout guard.
            "ControlPath=none".into(),
            "ClearAllForwardings=yes".into(),
            // Every host would ask at once, and again for each shell.
            "PasswordAuthentication=no".into(),
            // On a terminal, ssh would swallow the start of a become password such as `~.x`.
            "EscapeChar=none".into(),
            format!("ServerAliveInterval={}", config.keepalive.as_secs()),
            format!("ConnectTimeout={}", config.connect_timeout.as_secs()),
        ];
        let options = options.into_iter().flat_map(|option| ["-o".to_owned(), option]);
        Ok(Session {
            transport: Transport::System(options.chain(target.command_line()).collect()),
            timeout: config.connect_timeout,
        })
    }

    pub fn is_closed(&self) -> bool {
        matches!(&self.transport, Transport::Native(handle) if handle.is_closed())
    }

    fn system_ssh(flags: &[&str], arguments: &[String], command: &[&str]) -> Result<Process> {
        let arguments = arguments.iter().map(String::as_str);
        let words: Vec<_> =
            ["ssh"].iter().chain(flags).copied().chain(arguments).chain(command.iter().copied()).collect();
        Process::beside_terminal(&words).map_err(|error| Error::new(format!("cannot run ssh: {error}")))
    }

    /// Runs a command on a channel of its own, without waiting for the server's yes.
    /// None if the server allows no more on this login.
    pub async fn start(&self, command: &str, on_terminal: bool) -> Result<Option<Process>> {
        let handle = match &self.transport {
            Transport::Native(handle) => handle,
            Transport::System(arguments) => {
                return Session::system_ssh(&[if on_terminal { "-tt" } else { "-T" }], arguments, &[command]).map(Some);
            }
        };
        let (reader, writer) =
            match super::within(self.timeout * 3, async { Ok(handle.channel_open_session().await) }).await? {
                Err(russh::Error::ChannelOpenFailure(_)) => return Ok(None),
                channel => channel?.split(),
            };
        if on_terminal {
            writer.request_pty(false, "dumb", 80, 24, 0, 0, &[]).await?;
        }
        writer.exec(false, command).await?;
        let [(stdin, mut from_stdin), (stdout, to_stdout), (stderr, to_stderr)] =
            [1 << 18, 1 << 18, 1 << 16].map(tokio::io::duplex);
        tokio::spawn(async move {
            // russh's writer waits for ever for room in a dead channel, and a new one has none.
            // Behind this pipe, a write fails instead.
            let send = async {
                _ = tokio::io::copy_buf(
                    &mut BufReader::with_capacity(1 << 15, &mut from_stdin),
                    &mut writer.make_writer(),
                )
                .await;
                _ = writer.eof().await;
                std::future::pending().await
            };
            tokio::select! {
                () = send => {}
                () = receive(reader, to_stdout, to_stderr) => {}
            }
            drop(from_stdin);
            _ = writer.close().await;
        });
        Ok(Some(Process { stdin: Box::new(stdin), stdout: Stream::new(stdout), stderr: Stream::new(stderr) }))
    }

    /// A TCP connection from this host to another.
    pub(super) async fn tunnel(&self, address: &str, port: u16) -> Result<Box<dyn Wire>> {
        match &self.transport {
            Transport::Native(handle) => {
                let channel = handle.channel_open_direct_tcpip(address, port.into(), "127.0.0.1", 0).await;
                let explain = |error| match error {
                    russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited) => {
                        Error::new("sshd may not forward connections to it")
                            .hint("see AllowTcpForwarding and PermitOpen")
                    }
                    russh::Error::ChannelOpenFailure(_) => Error::new("sshd cannot connect to it"),
                    other => other.into(),
                };
                Ok(Box::new(channel.map_err(explain)?.into_stream()))
            }
            Transport::System(arguments) => {
                let process = Session::system_ssh(&["-W", &format!("[{address}]:{port}")], arguments, &[])?;
                Ok(Box::new(tokio::io::join(process.stdout.source, process.stdin)))
            }
        }
    }

    /// A socket on the host, opened by sshd as the login user.
    pub async fn forward(&self, address: &Address) -> Result<UnixStream> {
        let wire: Box<dyn Wire> = match (address, &self.transport) {
            (Address::Tcp(name, port), _) => self.tunnel(name, *port).await?,
            (Address::Unix(path), Transport::Native(handle)) => {
                Box::new(handle.channel_open_direct_streamlocal(path).await?.into_stream())
            }
            (Address::Unix(_), Transport::System(_)) => {
                return Err(Error::new("the system's ssh cannot forward a Unix socket for one command"));
            }
        };
        let (from, to) = tokio::io::split(wire);
        relay::splice(from, to)
    }

    pub async fn close(&self) {
        if let Transport::Native(handle) = &self.transport {
            _ = tokio::time::timeout(Duration::from_secs(1), handle.disconnect(Disconnect::ByApplication, "", ""))
                .await;
        }
    }
}
