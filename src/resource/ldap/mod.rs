//! LDAP entries: compared as the server would, and written only where they differ.

mod community;
mod connection;
pub mod dn;
mod facts;
mod foresight;
mod import;
pub mod item;
pub mod ldif;
mod list;
mod masking;
mod matching;
mod module;
mod numbering;
mod password;
mod picture;
mod plan;
mod record;
mod schema;
mod search;
mod writes;

pub use connection::Connection;
pub use import::import;

use super::Definition;

pub const MODULES: &[Definition] = &[
    Definition::of::<module::Ldap>(),
    Definition::of::<community::LdapAttrs>(),
    Definition::of::<community::LdapEntry>(),
    Definition::of::<community::LdapPasswd>(),
    Definition::of::<search::LdapSearch>(),
];
