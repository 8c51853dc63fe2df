//! Logging in with russh, by the settings that the user's own `ssh` would use.

mod authentication;
mod config;
mod known_hosts;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, Handle};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelMsg, Disconnect};
use tokio::io::AsyncWriteExt;

use super::process::{Process, Stream};
use crate::error::{Error, Result};
use authentication::Keys;
use config::Config;
use known_hosts::{KnownHosts, Trust};

/// What the inventory says about reaching a host. The rest comes from the SSH configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SshTarget {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub key_file: Option<String>,
    /// Further arguments for `ssh`.
    pub arguments: Vec<String>,
}

/// What all logins of a run share.
#[derive(Default)]
pub struct SshClient {
    keys: Keys,
    known_hosts: KnownHosts,
}

pub struct Session(Handle<HostKeyCheck>);

impl SshClient {
    pub async fn log_in(&self, target: &SshTarget) -> Result<Session> {
        let config = Config::resolve(target).await?;
        let context = format!("cannot log in to {}@{}:{}", config.user, config.address, config.port);
        self.connect(&config).await.map_err(|error| error.within(context))
    }

    async fn connect(&self, config: &Config) -> Result<Session> {
        let trust = self.known_hosts.trust(config)?;
        let mut settings = client::Config::default();
        settings.preferred.key = trust.preferred_algorithms().into();
        settings.keepalive_interval = Some(Duration::from_secs(15));
        let socket = within(config.connect_timeout, socket::connect(&config.address, config.port)).await?;
        let login = async {
            let mut handle = client::connect_stream(Arc::new(settings), socket, HostKeyCheck(trust)).await?;
            self.keys.authenticate(&mut handle, config).await?;
            Ok(Session(handle))
        };
        within(config.connect_timeout.max(Duration::from_secs(60)), login).await
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.map_err(|_| format!("no answer in {} seconds", limit.as_secs()))?
}

impl From<russh::Error> for Error {
    fn from(error: russh::Error) -> Error {
        Error::new(format!("SSH: {error}"))
    }
}

pub struct HostKeyCheck(Trust);

impl client::Handler for HostKeyCheck {
    type Error = Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool> {
        match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => self.0.verify(key).map(|()| true),
            PublicKeyOrCertificate::Certificate(_) => Ok(false),
        }
    }
}

impl Session {
    /// Runs a command on a channel of its own, without waiting for the server's yes.
    pub async fn start(&self, command: &str) -> Result<Process> {
        let (mut reader, writer) = self.0.channel_open_session().await?.split();
        writer.exec(false, command).await?;
        let stdin = Box::new(writer.make_writer());
        let ((stdout, mut to_stdout), (stderr, mut to_stderr)) =
            (tokio::io::duplex(1 << 18), tokio::io::duplex(1 << 16));
        tokio::spawn(async move {
            // Our end of a duplex pipe reads end-of-file once the process is dropped, which closes the channel.
            let mut never = [0];
            loop {
                let message = tokio::select! {
                    message = reader.wait() => message,
                    _ = tokio::io::AsyncReadExt::read(&mut to_stdout, &mut never) => None,
                };
                match message {
                    Some(ChannelMsg::Data { data }) => _ = to_stdout.write_all(&data).await,
                    Some(ChannelMsg::ExtendedData { data, .. }) => _ = to_stderr.write_all(&data).await,
                    Some(ChannelMsg::Close) | None => break,
                    Some(_) => {}
                }
            }
            _ = writer.close().await;
        });
        Ok(Process { stdin, stdout: Stream::new(stdout), stderr: Stream::new(stderr) })
    }

    /// A socket on the host, opened by sshd as the login user.
    pub async fn forward(&self, address: &super::relay::Address) -> Result<std::os::unix::net::UnixStream> {
        let channel = match address {
            super::relay::Address::Unix(path) => self.0.channel_open_direct_streamlocal(path).await?,
            super::relay::Address::Tcp(name, port) => {
                self.0.channel_open_direct_tcpip(name, u32::from(*port), "127.0.0.1", 0).await?
            }
        };
        let (from, to) = tokio::io::split(channel.into_stream());
        super::relay::splice(from, to)
    }

    pub async fn close(&self) {
        _ = self.0.disconnect(Disconnect::ByApplication, "", "").await;
    }
}
