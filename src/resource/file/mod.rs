//! One model of a path, and the modules that work on it.

mod archive;
mod attributes;
mod bundle;
mod contents;
mod edit;
mod inode;
mod install;
mod listing;
mod local;
mod marks;
mod mode;
mod modules;
mod paths;
pub mod permissions;
mod removal;
mod sweep;
mod text_file;
mod tree;

pub use attributes::Attributes;
pub use contents::{Body, Digest, Origin, read, want_text};
pub use edit::{link, make_folders};
pub use inode::{Entry, Inode, Kind};
pub use install::{Content, WriteOptions, install, write};
pub use listing::members;
pub use mode::Mode;
pub use modules::MODULES;
pub use modules::description::path_result;
pub use modules::saving::Saving;
pub use paths::{Follow, Located, absolute, locate};
pub use removal::remove;
pub use sweep::{Alteration, sweep};
pub use text_file::TextFile;
pub use tree::{Coverage, Tree};
