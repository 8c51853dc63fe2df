//! The user whom a task runs as.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::ByteSlice;

use crate::host::{Fact, Probe};
use crate::sh;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WhoAmI;

#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub uid: u32,
    pub gid: u32,
    pub umask: u32,
    pub home: PathBuf,
    pub working_folder: PathBuf,
}

impl Fact for WhoAmI {
    type State = Login;
    const LASTING: bool = true;

    fn probes(_: &[WhoAmI]) -> Vec<Probe<WhoAmI>> {
        let script = sh!(r#"printf '%s\0' "$HOME" "$PWD" && umask && id -u && id -g"#);
        vec![Probe::single(&WhoAmI, script, |_, output| parse(output.success()?).ok_or_else(|| output.complaint()))]
    }
}

fn parse(printed: &[u8]) -> Option<Login> {
    let mut parts = printed.split_str("\0");
    let mut path = || parts.next().map(|path| PathBuf::from(std::ffi::OsStr::from_bytes(path)));
    let (home, working_folder) = (path()?, path()?);
    let mut numbers = parts.next()?.to_str().ok()?.lines();
    let mut number = |radix| u32::from_str_radix(numbers.next()?, radix).ok();
    Some(Login { umask: number(8)?, uid: number(10)?, gid: number(10)?, home, working_folder })
}
