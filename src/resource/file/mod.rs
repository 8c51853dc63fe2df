//! One model of a path, and the modules that work on it.

mod attributes;
mod contents;
mod edit;
mod inode;
mod mode;
mod modules;
mod paths;
pub mod permissions;

pub use attributes::Attributes;
pub use contents::{Body, Digest, read, want_text};
pub use edit::{Content, WriteOptions, install, make_folders, remove, write};
pub use inode::{Entry, Inode, Kind, parse_getfacl};
pub use mode::Mode;
pub use modules::MODULES;
pub use paths::{Follow, Located, absolute, locate};
