//! What a task found in a file that is meant to hold a certificate.

use std::path::PathBuf;

pub struct Expiry {
    pub path: PathBuf,
    /// None if the file is missing or has no certificate.
    pub found: Option<Validity>,
}

#[derive(Clone)]
pub struct Validity {
    pub subject: String,
    pub issuer: String,
    /// In seconds since 1970.
    pub not_after: i64,
}
