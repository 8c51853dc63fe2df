//! The modules that work on paths.

mod copy;
mod file;
mod lineinfile;
mod slurp;
mod stat;
mod template;

use super::{Inode, Kind};
use crate::fields;
use crate::resource::Definition;
use crate::template::value::Fields;

pub const MODULES: &[Definition] = &[
    Definition::of::<copy::Copy>(),
    Definition::of::<file::File>(),
    Definition::of::<lineinfile::LineInFile>(),
    Definition::of::<slurp::Slurp>(),
    Definition::of::<stat::Stat>(),
    Definition::of::<template::Template>(),
];

/// The return values that these modules share.
fn path_result(name: &str, path: &std::path::Path, inode: Option<&Inode>) -> Fields {
    let mut result = fields! {name => path.to_string_lossy(), "state" => "absent"};
    if let Some(inode) = inode {
        let state = match inode.kind {
            Kind::Folder => "directory",
            Kind::Link(_) => "link",
            _ => "file",
        };
        result.extend(fields! {"state" => state, "mode" => inode.octal_mode(), "uid" => inode.uid, "gid" => inode.gid, "size" => inode.details.size});
    }
    result
}
