//! A socket on the host, reached through a small program that runs there as the become user.
//!
//! SSH's own forwarding would show the server the login user, and sshd may forbid it.

use std::os::unix::net::UnixStream;

use bstr::ByteSlice;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::process::{Process, random_marker};
use crate::error::{Error, Result};
use crate::sh;

/// Connects, prints the marker, and copies both ways. Its arguments are the marker, then a path or a name and a port.
const PERL_RELAY: &str = r#"use Socket; ($mark, $where, $port) = @ARGV;
($port ? socket(S, AF_INET, SOCK_STREAM, 0) && connect(S, pack_sockaddr_in($port, inet_aton($where) || die "unknown name\n"))
       : socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, pack_sockaddr_un($where))) or die "$!\n";
syswrite STDOUT, "+$mark+"; $child = fork; ($from, $to) = $child ? (*S, *STDOUT) : (*STDIN, *S);
while ($size = sysread $from, $data, 65536) { for ($at = 0; $at < $size;) { $at += syswrite($to, $data, $size - $at, $at) || exit 1 } }
$child ? kill 15, $child : shutdown S, 1"#;

/// A listening socket, as the host sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Unix(String),
    Tcp(String, u16),
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Address::Unix(path) => f.write_str(path),
            Address::Tcp(name, port) => write!(f, "{name}:{port}"),
        }
    }
}

/// Turns a fresh `sh` into the relay, and returns our end of it.
pub async fn open(mut shell: Process, address: &Address) -> Result<UnixStream> {
    let failed =
        |cause: &dyn std::fmt::Display| Error::new(format!("cannot connect to {address} on the host: {cause}"));
    let marker = random_marker();
    let place = match address {
        Address::Unix(path) => sh!("{}", path),
        Address::Tcp(name, port) => sh!("{} {}", name, u32::from(*port)),
    };
    let script = sh!("LC_ALL=C exec perl -e {} -- {} {}\n", PERL_RELAY, marker, place);
    _ = shell.stdin.write_all(script.bytes().unwrap_or_default()).await;
    // Nothing more is sent before the marker, or the shell would read it as its script.
    if shell.stdout.until(format!("+{marker}+").as_bytes()).await.is_err() {
        let mut said = Vec::new();
        _ = shell.stderr.source.take(2000).read_to_end(&mut said).await;
        return Err(failed(&said.trim().as_bstr()));
    }
    let (ours, theirs) = tokio::net::UnixStream::pair().map_err(|error| failed(&error))?;
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = theirs.into_split();
        let Process { mut stdin, mut stdout, stderr: _kept_open } = shell;
        tokio::select! {
            _ = tokio::io::copy(&mut from_client, &mut stdin) => {}
            _ = tokio::io::copy(&mut stdout.source, &mut to_client) => {}
        }
    });
    ours.into_std().map_err(|error| failed(&error))
}
