//! What a host gets from elsewhere: over HTTP, and from Git.

mod body;
mod fetcher;
mod get_url;
mod git;
pub mod http;
pub mod login;
mod response;
mod uri;

use super::Definition;

pub const MODULES: &[Definition] =
    &[Definition::of::<get_url::GetUrl>(), Definition::of::<git::Git>(), Definition::of::<uri::Uri>()];
