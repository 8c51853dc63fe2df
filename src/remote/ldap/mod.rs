//! LDAP requests and their answers, over a relayed socket. Values are bytes.

mod session;
mod tls;

pub use ldap3::{Scope, parse_filter};
pub(super) use session::Session;
pub use tls::Tls;

pub use super::relay::{Address, SocketPath};
use crate::error::{Error, Result};
use crate::secret::Secret;

pub const SIZE_LIMIT_EXCEEDED: u32 = 4;
pub const ADMIN_LIMIT_EXCEEDED: u32 = 11;
pub const NO_SUCH_ATTRIBUTE: u32 = 16;
pub const NO_SUCH_OBJECT: u32 = 32;
pub const INVALID_CREDENTIALS: u32 = 49;
const ALREADY_EXISTS: u32 = 68;
const ASSERTION_FAILED: u32 = 122;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Server {
    pub address: Address,
    /// A name and password for a simple bind; without them the bind is SASL EXTERNAL.
    pub credentials: Option<(String, Secret)>,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug)]
pub enum Read {
    Search(Search),
    /// Compares an entry's attribute with a value that it does not have, for the result code alone.
    Compare(String, String),
    /// The result of the bind, on a connection that is not kept.
    Bind,
}

#[derive(Clone, Debug)]
pub struct Search {
    pub base: String,
    pub scope: Scope,
    pub filter: String,
    pub attributes: Vec<String>,
    pub extent: Extent,
    /// A referral is read as the entry that it is (RFC 3296), and not as a pointer to another server.
    pub sees_referrals: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// If the server cuts its answer short, ask again in pages, for which it may have a higher limit.
    Whole,
    Paged(u32),
    AtMost(u32),
}

impl Search {
    pub fn of_entry(dn: &str, attributes: Vec<String>) -> Search {
        Search {
            base: dn.into(),
            scope: Scope::Base,
            filter: ANY.into(),
            attributes,
            extent: Extent::Whole,
            sees_referrals: true,
        }
    }
}

/// The filter that every entry matches.
pub const ANY: &str = "(objectClass=*)";

pub type Values = Vec<Vec<u8>>;

/// Stages that follow one another. The updates of one do not depend on each other, and are sent without waiting.
pub type Stages = Vec<Vec<Update>>;

#[derive(Clone)]
pub struct Update {
    pub dn: String,
    pub action: Action,
    /// The entryCSN that the entry must still have.
    pub version: Option<String>,
    /// Only then is a change sent as one of the referral itself, since that also gets it past the unique overlay.
    pub is_referral: bool,
}

#[derive(Clone)]
pub enum Action {
    Add(Vec<(String, Values)>),
    Modify(Vec<(Modification, String, Values)>),
    Delete,
    /// Has the server hash and store it.
    SetPassword(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Modification {
    Add = 0,
    Delete = 1,
    Replace = 2,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub dn: String,
    pub attributes: Vec<(String, Values)>,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub code: u32,
    /// What was asked and what the server said, unless it succeeded.
    pub refusal: Option<String>,
    pub entries: Vec<Entry>,
    /// The other servers that it points to.
    pub referrals: Vec<String>,
}

impl Answer {
    /// The entries, unless the server refused or cut its answer short.
    pub fn success(&self) -> Result<&[Entry]> {
        self.refusal.as_deref().map_or(Ok(&self.entries), |refusal| Err(Error::new(refusal)))
    }

    /// Someone else has changed the entry since it was read.
    pub fn is_stale(&self) -> bool {
        matches!(self.code, ALREADY_EXISTS | ASSERTION_FAILED)
    }
}
