//! Packages, and the sources and keys that they come by.

pub mod any;
pub mod apt;
mod apt_key;
mod apt_lists;
pub mod apt_repository;
mod deb822;
mod debconf;
pub mod dnf;
mod dpkg;
mod facts;
mod openpgp;
mod pip;
mod query;
mod request;
mod rpm;
mod selections;
mod transaction;
mod version;

use super::Definition;

pub const MODULES: &[Definition] = &[
    Definition::of::<any::Package>(),
    Definition::of::<apt::Apt>(),
    Definition::of::<apt_key::AptKey>(),
    Definition::of::<apt_repository::AptRepository>(),
    Definition::of::<deb822::Deb822Repository>(),
    Definition::of::<debconf::Debconf>(),
    Definition::of::<dnf::Dnf>(),
    Definition::of::<facts::PackageFacts>(),
    Definition::of::<pip::Pip>(),
    Definition::of::<selections::DpkgSelections>(),
];
