//! The copy that a policy's `copy_to` keeps of each certificate.

use std::path::PathBuf;

use crate::host::{Fact, Host, Planned, Probe, Question};
use crate::remote::{Operation, Script};
use crate::resource::file::absolute;
use crate::sh;

/// A copy of a new certificate on the CA's machine. It travels like a signature, so a fleet's copies share requests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deposit {
    pub folder: PathBuf,
    /// Made of the serial number, so nothing is ever replaced.
    pub name: String,
    pub text: String,
}

impl Fact for Deposit {
    type State = ();
    const READ_AHEAD: bool = false;

    fn probes(deposits: &[Deposit]) -> Vec<Probe<Deposit>> {
        let probe = |deposit: &Deposit| {
            let (folder, text) = (&deposit.folder, Script::printing(deposit.text.as_bytes()));
            let script = sh!("[ -d {} ] || mkdir -p {}; {} >{}", folder, folder, text, folder.join(&deposit.name));
            Probe::new(std::slice::from_ref(deposit), vec![Operation::Write(script)], |_, replies| {
                Ok(replies.into_iter().map(|reply| reply.output()?.success().map(drop)).collect())
            })
        };
        deposits.iter().map(probe).collect()
    }
}

impl Question for Deposit {
    type Answer = ();

    fn answer(&self, host: &mut Host<'_>) -> Planned<()> {
        let folder = absolute(host, &self.folder)?;
        host.get(&Deposit { folder, ..self.clone() })
    }
}
