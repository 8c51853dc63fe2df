//! Runs openssl or ssh-keygen on a host, with secrets kept out of the process list.

use bstr::ByteSlice;

use crate::error::Error;
use crate::host::{Host, Planned, Stop};
use crate::remote::Script;
use crate::resource::system::query::Query;
use crate::secret::Secret;
use crate::sh;

pub struct Printed {
    pub stdout: Vec<u8>,
    /// The tool's first words, if it failed.
    pub refusal: Option<String>,
}

impl Printed {
    pub fn by<const AHEAD: bool>(host: &mut Host<'_>, query: &Query<AHEAD>) -> Planned<Printed> {
        let output = host.get(query)?;
        // A tool that is not there has not refused anything.
        if matches!(output.status, 126 | 127) {
            return Err(Stop::Missing(output.complaint().hint("install it on the host")));
        }
        let words = || output.stderr.lines().next().unwrap_or(b"it failed").to_str_lossy().into_owned();
        Ok(Printed { refusal: (output.status != 0).then(words), stdout: output.stdout.clone() })
    }

    pub fn success(self) -> Result<Vec<u8>, Error> {
        self.refusal.map_or(Ok(self.stdout), |words| Err(words.into()))
    }
}

/// A variable for the environment of the command that follows, which keeps a passphrase out of the process list.
pub fn with_secret(variable: &str, secret: Option<&Secret>, otherwise: &str) -> Script {
    sh!("{}={}", variable, secret.map_or(otherwise, Secret::expose))
}

/// Runs a command that can read `bytes` from /dev/fd/3.
pub fn with_file(bytes: &[u8], command: Script) -> Script {
    sh!("{} | { {}; } 3<&0", Script::printing(bytes), command)
}
