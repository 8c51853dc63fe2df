//! What a command that changes nothing prints. All tasks that ask the same share one run of it.

use std::fmt;
use std::sync::Arc;

use bstr::ByteSlice;

use crate::host::{Fact, Host, Planned, Probe, Stop};
use crate::remote::{NOT_FOUND, Output, Script};
use crate::sh;

/// With `AHEAD` false it may be slow or use the network: it runs in a subshell, once its task has been reached.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query<const AHEAD: bool = true>(pub Script);

/// A script may hold secrets.
impl<const AHEAD: bool> fmt::Debug for Query<AHEAD> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a command's output")
    }
}

impl<const AHEAD: bool> Fact for Query<AHEAD> {
    type State = Arc<Output>;
    const READ_AHEAD: bool = AHEAD;

    fn probes(queries: &[Self]) -> Vec<Probe<Self>> {
        let script = |query: &Self| if AHEAD { query.0.clone() } else { sh!("({}\n)", query.0) };
        let probe = |query: &Self| Probe::single(query, script(query), |_, output| Ok(output.into()));
        queries.iter().map(probe).collect()
    }
}

impl<const AHEAD: bool> Query<AHEAD> {
    /// A program that is not there is one that an earlier task may bring.
    pub fn output(&self, host: &mut Host<'_>) -> Planned<Arc<Output>> {
        let output = host.get(self)?;
        if output.status == NOT_FOUND { Err(Stop::Missing(output.complaint())) } else { Ok(output) }
    }

    /// Standard output, if the command succeeded.
    pub fn text(&self, host: &mut Host<'_>) -> Planned<String> {
        Ok(self.output(host)?.success()?.to_str_lossy().into_owned())
    }
}
