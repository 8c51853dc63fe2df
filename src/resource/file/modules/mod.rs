//! The modules that work on paths.

mod assemble;
mod blockinfile;
mod copy;
pub(super) mod description;
mod fetch;
mod file;
mod find;
mod ini_file;
mod lineinfile;
mod replace;
pub(super) mod saving;
mod slurp;
mod stat;
mod tempfile;
mod template;
pub(super) mod text;
mod times;
mod unarchive;

use crate::resource::Definition;

pub const MODULES: &[Definition] = &[
    Definition::of::<assemble::Assemble>(),
    Definition::of::<blockinfile::BlockInFile>(),
    Definition::of::<copy::Copy>(),
    Definition::of::<fetch::Fetch>(),
    Definition::of::<file::File>(),
    Definition::of::<find::Find>(),
    Definition::of::<ini_file::IniFile>(),
    Definition::of::<lineinfile::LineInFile>(),
    Definition::of::<replace::Replace>(),
    Definition::of::<slurp::Slurp>(),
    Definition::of::<stat::Stat>(),
    Definition::of::<tempfile::TempFile>(),
    Definition::of::<template::Template>(),
    Definition::of::<unarchive::Unarchive>(),
];
