//! A socket on the host, reached through a small program that runs there as the become user.
//!
//! SSH's own forwarding would show the server the login user, and sshd may forbid it, so it is the last resort.

use std::os::unix::net::UnixStream;
use std::time::Duration;

use bstr::ByteSlice;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Script;
use super::process::{Process, Stream, random_marker};
use crate::error::{Error, Result};
use crate::sh;

/// Connects and copies both ways. Its arguments are a path, or a name and a port.
const PERL_RELAY: &str = r#"use Socket qw(:DEFAULT getaddrinfo IPPROTO_TCP TCP_NODELAY); ($where, $port) = @ARGV;
($fault, @ways) = $port ? getaddrinfo($where, $port, {socktype => SOCK_STREAM}) : (0, {family => AF_UNIX, addr => pack_sockaddr_un($where)});
die "$fault\n" if $fault;
for (@ways) { last if $open = socket(S, $_->{family}, SOCK_STREAM, 0) && connect(S, $_->{addr}) } $open or die "$!\n";
setsockopt S, IPPROTO_TCP, TCP_NODELAY, 1 if $port;
$child = fork // die "$!\n"; ($from, $to) = $child ? (*S, *STDOUT) : (*STDIN, *S);
while ($size = sysread $from, $data, 65536) { for ($at = 0; $at < $size;) { $at += syswrite($to, $data, $size - $at, $at) || exit 1 } }
$child ? kill 15, $child : shutdown S, 1"#;

const BUFFER_BYTES: usize = 64 << 10;

/// A listening socket, as the host sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Unix(SocketPath),
    Tcp(String, u16),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SocketPath {
    pub path: String,
    /// Where a relay looks if there is no socket at `path`. These have no character that socat needs escaped.
    pub others: &'static [&'static str],
}

impl From<&SocketPath> for String {
    fn from(socket: &SocketPath) -> String {
        socket.path.clone()
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Address::Unix(socket) => f.write_str(&socket.path),
            Address::Tcp(name, port) if name.contains(':') => write!(f, "[{name}]:{port}"),
            Address::Tcp(name, port) => write!(f, "{name}:{port}"),
        }
    }
}

impl Address {
    pub(super) fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("cannot connect to {self} on the host: {cause}"))
    }
}

pub enum Opened {
    /// Our end, and the relay's complaints.
    Relay(UnixStream, Stream),
    /// The host has none of the programs.
    NoProgram { is_login_user: bool },
}

/// Prints the marker and which way it is, then becomes the first relay that the host has.
fn script(marker: &str, address: &Address) -> Script {
    let escaped = |text: &str| -> String {
        text.chars().flat_map(|c| ",:!\\'\"([{".contains(c).then_some('\\').into_iter().chain([c])).collect()
    };
    // These set the arguments of perl and nc, socat's address, and what nc must be able to do.
    let place = match address {
        Address::Unix(SocketPath { path, others }) => sh!(
            r#"set -- {}; _socat=UNIX-CONNECT:{}; _unix=-U
            for _other in {}; do if [ ! -S "$1" ] && [ -S "$_other" ]; then set -- "$_other"; _socat=UNIX-CONNECT:$1; fi; done"#,
            path,
            escaped(path),
            Script::words(others.iter().copied())
        ),
        Address::Tcp(name, port) => {
            sh!("set -- {} {}; _socat={}; _unix=", name, u32::from(*port), format!("TCP:{address},nodelay"))
        }
    };
    sh!(
        r#"export LC_ALL=C; _mark={}; {}
        if command -v perl >/dev/null; then echo "$_mark"relay; exec perl -e {} -- "$@"
        elif command -v socat >/dev/null; then echo "$_mark"relay; exec socat - "$_socat"
        elif command -v nc >/dev/null && _help=$(nc -h 2>&1 </dev/null || :) && case $_help in *$_unix*) ;; *) false; esac; then
            case $_help in *-N*) set -- -N "$@"; esac; echo "$_mark"relay; exec nc $_unix "$@"
        elif [ "${SUDO_UID-}" = "$(id -u)" ]; then echo "$_mark"same; exit
        else echo "$_mark"none; exit; fi
"#,
        marker,
        place,
        PERL_RELAY
    )
}

/// Turns a fresh `sh` into the relay.
pub async fn open(mut shell: Process, address: &Address) -> Result<Opened> {
    let marker = random_marker();
    _ = shell.stdin.write_all(script(&marker, address).bytes().unwrap_or_default()).await;
    // Nothing more is sent before the marker, or the shell would read it as its script.
    let way = async { shell.stdout.until(marker.as_bytes()).await.and(shell.stdout.until(b"\n").await) };
    match way.await.as_deref() {
        Ok(b"relay") => Ok(Opened::Relay(splice(shell.stdout.source, shell.stdin)?, shell.stderr)),
        Ok(way) => Ok(Opened::NoProgram { is_login_user: way == b"same" }),
        Err(_) => Err(address.unreachable(complaint(shell.stderr).await.unwrap_or("the shell ended".into()))),
    }
}

/// What a relay said as it ended, if it has.
pub async fn complaint(stderr: Stream) -> Option<String> {
    let mut said = Vec::new();
    _ = tokio::time::timeout(Duration::from_millis(500), stderr.source.take(2000).read_to_end(&mut said)).await;
    Some(said.trim().to_str_lossy().into_owned()).filter(|said| !said.is_empty())
}

/// A real socket, which is all that ldap3 takes, joined to any two streams.
pub fn splice(
    from: impl AsyncRead + Send + Unpin + 'static,
    mut to: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<UnixStream> {
    let failed = |error: std::io::Error| Error::new(format!("cannot make a socket: {error}"));
    let (ours, theirs) = tokio::net::UnixStream::pair().map_err(failed)?;
    tokio::spawn(async move {
        let (from_client, mut to_client) = theirs.into_split();
        let mut from_client = tokio::io::BufReader::with_capacity(BUFFER_BYTES, from_client);
        let mut from = tokio::io::BufReader::with_capacity(BUFFER_BYTES, from);
        tokio::select! {
            _ = tokio::io::copy_buf(&mut from_client, &mut to) => {}
            _ = tokio::io::copy_buf(&mut from, &mut to_client) => {}
        }
    });
    ours.into_std().map_err(failed)
}

/// Connects from the controller itself.
pub async fn connect_here(address: &Address) -> Result<UnixStream> {
    match address {
        Address::Unix(socket) => UnixStream::connect(&socket.path).map_err(|error| address.unreachable(error)),
        Address::Tcp(name, port) => {
            let socket = tokio::net::TcpStream::connect((name.as_str(), *port)).await;
            let (from, to) = socket.map_err(|error| address.unreachable(error))?.into_split();
            splice(from, to)
        }
    }
}
