//! LDAP requests and their answers, over a relayed socket. Values are bytes.

use std::collections::HashSet;
use std::os::unix::net::UnixStream;

use ldap3::asn1::StructureTag;
use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, LdapResult, Mod, Scope, StdStream};

pub use super::relay::Address;
use super::{Operation, Reply};
use crate::error::{Error, Result};
use crate::secret::Secret;

pub const NO_SUCH_OBJECT: u32 = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Server {
    pub address: Address,
    /// A name and password for a simple bind; without them the bind is SASL EXTERNAL.
    pub credentials: Option<(String, Secret)>,
}

/// Reads one entry.
#[derive(Clone, Debug)]
pub struct Search {
    pub base: String,
    pub attributes: Vec<String>,
}

pub type Attributes = Vec<(String, Vec<Vec<u8>>)>;

#[derive(Clone, Debug)]
pub enum Update {
    Add(String, Attributes),
    /// Replaces the values of each attribute that is listed.
    Replace(String, Attributes),
    Delete(String),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub dn: String,
    pub attributes: Attributes,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// The entry that the request was about.
    pub dn: String,
    pub result: LdapResult,
    pub entries: Vec<Entry>,
}

impl Answer {
    /// The entries, unless the server refused or cut its answer short.
    pub fn success(&self) -> Result<&[Entry]> {
        match self.result.rc {
            0 => Ok(&self.entries),
            _ => Err(Error::new(format!("the LDAP server refused `{}`: {}", self.dn, self.result))),
        }
    }
}

fn broken(error: LdapError) -> Error {
    Error::new(format!("LDAP: {error}"))
}

pub(super) struct Session(Ldap);

impl Session {
    pub async fn bind(socket: UnixStream, server: &Server) -> Result<Session> {
        let settings = LdapConnSettings::new().set_std_stream(StdStream::Unix(socket));
        let (connection, mut ldap) = LdapConnAsync::with_settings(settings, "ldapi://relay").await.map_err(broken)?;
        tokio::spawn(connection.drive());
        let result = match &server.credentials {
            Some((name, password)) => ldap.simple_bind(name, password.expose()).await,
            None => ldap.sasl_external_bind().await,
        };
        match result.map_err(broken)? {
            result if result.rc == 0 => Ok(Session(ldap)),
            result => Err(Error::new(format!("the LDAP server refused the bind: {result}"))),
        }
    }

    pub fn if_open(mut self) -> Option<Session> {
        (!self.0.is_closed()).then_some(self)
    }

    /// Searches go out together. Updates go in order, and stop at the first that is refused.
    pub async fn exchange(&self, operations: &[Operation]) -> Vec<Reply> {
        if !operations.iter().any(Operation::writes) {
            return futures_util::future::join_all(operations.iter().map(|operation| self.perform(operation))).await;
        }
        let mut replies = Vec::new();
        for operation in operations {
            replies.push(self.perform(operation).await);
            if replies.last().is_some_and(|reply| reply.write_failure().is_some()) {
                break;
            }
        }
        replies
    }

    async fn perform(&self, operation: &Operation) -> Reply {
        let mut ldap = self.0.clone();
        let sets = |attributes: &Attributes| -> Vec<(Vec<u8>, HashSet<Vec<u8>>)> {
            attributes
                .iter()
                .map(|(name, values)| (name.clone().into_bytes(), values.iter().cloned().collect()))
                .collect()
        };
        let (dn, result) = match operation {
            Operation::Search(_, search) => return Reply::Ldap(read(ldap, search).await),
            Operation::Update(_, Update::Add(dn, attributes)) => (dn, ldap.add(dn, sets(attributes)).await),
            Operation::Update(_, Update::Replace(dn, attributes)) => {
                let changes = sets(attributes).into_iter().map(|(name, values)| Mod::Replace(name, values));
                (dn, ldap.modify(dn, changes.collect()).await)
            }
            Operation::Update(_, Update::Delete(dn)) => (dn, ldap.delete(dn).await),
            _ => return Reply::Skipped,
        };
        Reply::Ldap(result.map(|result| Answer { dn: dn.clone(), result, entries: Vec::new() }).map_err(broken))
    }
}

async fn read(mut ldap: Ldap, search: &Search) -> Result<Answer> {
    let found = ldap.search(&search.base, Scope::Base, "(objectClass=*)", &search.attributes).await.map_err(broken)?;
    let entries = found.0.into_iter().map(|entry| decode(entry.0)).collect::<Option<_>>();
    Ok(Answer {
        dn: search.base.clone(),
        result: found.1,
        entries: entries.ok_or("the LDAP server sent a malformed entry")?,
    })
}

/// ldap3's own decoder panics on a malformed entry, and sorts values by whether they are UTF-8.
fn decode(entry: StructureTag) -> Option<Entry> {
    fn named_list(tag: StructureTag) -> Option<(String, Vec<StructureTag>)> {
        let [name, list] = <[_; 2]>::try_from(tag.expect_constructed()?).ok()?;
        Some((String::from_utf8(name.expect_primitive()?).ok()?, list.expect_constructed()?))
    }
    let (dn, attributes) = named_list(entry)?;
    let attributes = attributes.into_iter().map(|attribute| {
        let (name, values) = named_list(attribute)?;
        Some((name, values.into_iter().map(StructureTag::expect_primitive).collect::<Option<_>>()?))
    });
    Some(Entry { dn, attributes: attributes.collect::<Option<_>>()? })
}
