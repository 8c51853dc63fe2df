//! The return values that describe a path.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::fields;
use crate::host::{Fact, Host, Planned, Probe};
use crate::resource::file::{Digest, Inode, Kind};
use crate::sh;
use crate::template::value::Fields;

/// What every module that writes a path returns. `name` is the key for the path itself.
pub fn path_result(name: &str, path: &Path, inode: Option<&Inode>) -> Fields {
    let mut result = fields! {name => path.to_string_lossy(), "state" => "absent"};
    if let Some(inode) = inode {
        let state = match inode.kind {
            Kind::Folder => "directory",
            Kind::Link(_) => "link",
            _ if inode.details.links > 1 => "hard",
            _ => "file",
        };
        let [owner, group] = inode.names();
        result.extend(fields! {
            "state" => state, "mode" => inode.octal_mode(), "uid" => inode.uid, "gid" => inode.gid,
            "owner" => owner, "group" => group, "size" => inode.details.size,
        });
    }
    result
}

/// What `stat` and `find` say of a path.
pub fn status(path: &Path, inode: &Inode) -> Fields {
    let ((device, number), [atime, mtime, ctime]) = (inode.identity.unwrap_or_default(), inode.details.times);
    let mut stat = fields! {
        "path" => path.to_string_lossy(), "mode" => inode.octal_mode(),
        "uid" => inode.uid, "gid" => inode.gid, "size" => inode.details.size, "nlink" => inode.details.links,
        "dev" => device, "inode" => number, "atime" => atime as f64, "mtime" => mtime as f64, "ctime" => ctime as f64,
        "isreg" => inode.kind == Kind::File, "isdir" => inode.is_folder(), "islnk" => matches!(inode.kind, Kind::Link(_)),
    };
    for (name, bits) in [("ischr", 0o020000), ("isblk", 0o060000), ("isfifo", 0o010000), ("issock", 0o140000)] {
        stat.extend(fields! {name => inode.kind == Kind::Special(bits)});
    }
    let bits = ["xoth", "woth", "roth", "xgrp", "wgrp", "rgrp", "xusr", "wusr", "rusr", "", "isgid", "isuid"];
    for (shift, name) in bits.into_iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        stat.extend(fields! {name => inode.permissions.mode() >> shift & 1 == 1});
    }
    for (key, name) in ["pw_name", "gr_name"].into_iter().zip(&inode.details.names) {
        stat.extend(name.iter().flat_map(|name| fields! {key => name.to_string()}));
    }
    stat
}

choices! {
    pub enum Algorithm { Md5 = "md5", Sha1 = "sha1", Sha224 = "sha224", Sha256 = "sha256", Sha384 = "sha384", Sha512 = "sha512" }
}

/// A hash other than the one that the model keeps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Sum(Algorithm, PathBuf);

impl Fact for Sum {
    type State = String;

    fn probes(sums: &[Sum]) -> Vec<Probe<Sum>> {
        let probe = |sum: &Sum| {
            let script = sh!("[ -f {} ] && {} <{}", sum.1, format!("{}sum", sum.0), sum.1);
            Probe::single(sum, script, |_, output| {
                Ok(output.success()?.fields().next().unwrap_or_default().to_str_lossy().into())
            })
        };
        sums.iter().map(probe).collect()
    }
}

impl Algorithm {
    pub fn want(self, host: &mut Host<'_>, path: &Path) {
        if self == Algorithm::Sha1 { host.want(&Digest(path.into())) } else { host.want(&Sum(self, path.into())) }
    }

    /// The hash of a regular file.
    pub fn of(self, host: &mut Host<'_>, path: &Path) -> Planned<String> {
        let digest = Digest(path.into());
        if self == Algorithm::Sha1
            && let Some(checksum) = host.get(&digest)?.and_then(|body| body.checksum)
        {
            return Ok(checksum);
        }
        if host.predicted(&digest).is_some() {
            host.settled("the checksum")?;
        }
        host.found(&Sum(self, path.into()))
    }
}
