use std::path::PathBuf;

use crate::error::Result;
use crate::fields;
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::file::{Digest, Follow, Inode, Kind, Located, locate};
use crate::resource::system::accounts::{Account, Database};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::value::Fields;

parameters! {
    /// Describes a path, as `stat`.
    pub struct Stat {
        /// The path on the host.
        path | dest | name: PathBuf,
        /// Describe what a link points to.
        follow: bool = false,
        /// Return the SHA-1 of a regular file.
        get_checksum: bool = true,
    }
}

impl Module for Stat {
    const NAMES: &[&str] = &["ansible.builtin.stat"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(planner(move |host| {
            let target = locate(host, &self.path, self.follow.into())?;
            let stat = match &target.inode {
                Some(inode) => self.describe(host, &target, inode)?,
                None => fields! {"exists" => false},
            };
            Plan::returning(fields! {"stat" => Value::from_pairs(stat)})
        }))
    }
}

impl Stat {
    fn describe(&self, host: &mut Host<'_>, target: &Located, inode: &Inode) -> Planned<Fields> {
        let digest = Some(Digest(target.path.clone())).filter(|_| self.get_checksum && inode.kind == Kind::File);
        digest.iter().for_each(|digest| host.want(digest));
        let [owner, group] = [(Database::Users, inode.uid), (Database::Groups, inode.gid)]
            .map(|(database, id)| Account::name_of(database, id, host));
        let ((device, number), [atime, mtime, ctime]) = (inode.identity.unwrap_or_default(), inode.details.times);
        let mut stat = fields! {
            "exists" => true, "path" => self.path.to_string_lossy(), "mode" => inode.octal_mode(),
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
        let checksum = digest.map(|digest| host.get(&digest)).transpose()?.flatten().and_then(|body| body.checksum);
        let known = [("pw_name", owner?), ("gr_name", group?), ("checksum", checksum)];
        stat.extend(known.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
        if let Kind::Link(link) = &inode.kind {
            let source = locate(host, &target.path, Follow::Yes)?.path;
            stat.extend(fields! {"lnk_target" => link.to_string_lossy(), "lnk_source" => source.to_string_lossy()});
        }
        Ok(stat)
    }
}
