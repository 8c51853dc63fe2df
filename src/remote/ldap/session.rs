//! One bound connection, with many requests under way at once.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, Location};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use ldap3::adapters::{Adapter, EntriesOnly, PagedResults};
use ldap3::asn1::StructureTag;
use ldap3::controls::{Assertion, ManageDsaIt, RawControl};
use ldap3::exop::PasswordModify;
use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, LdapResult, Mod, SearchOptions, StdStream};

use super::{Action, Address, Answer, Entry, Extent, Modification, Read, Search, Server, Stages, Update, Values};
use crate::error::{Error, Result};
use crate::remote::{Operation, Reply};

/// slapd drops a connection with more than 1,000 requests waiting, or 100 if it is anonymous.
const READS_UNDER_WAY: usize = 512;
const ANONYMOUS_READS_UNDER_WAY: usize = 64;
const WRITES_UNDER_WAY: usize = 128;
const BIND_TIME: Duration = Duration::from_secs(30);
const REQUEST_TIME: Duration = Duration::from_secs(600);
/// How many of the entries that were written before a refusal are named.
const NAMED_ENTRIES: usize = 20;

fn broken(error: LdapError) -> Error {
    match error {
        LdapError::ResultRecv { .. } | LdapError::OpSend { .. } | LdapError::EndOfStream => {
            "the connection to the LDAP server was closed".into()
        }
        LdapError::Timeout { .. } => "the LDAP server does not answer".into(),
        other => Error::new(format!("LDAP: {other}")),
    }
}

/// ldap3 panics on a result that it cannot parse, such as one whose message is not UTF-8.
async fn surviving<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    static QUIETED: Once = Once::new();
    QUIETED.call_once(|| {
        let usual = std::panic::take_hook();
        let is_ldap3 = |place: &Location<'_>| place.file().contains("/ldap3-");
        std::panic::set_hook(Box::new(move |panic| {
            if !panic.location().is_some_and(is_ldap3) {
                usual(panic)
            }
        }));
    });
    let answered = AssertUnwindSafe(request).catch_unwind().await;
    answered.unwrap_or_else(|_| Err("the LDAP server sent a malformed result".into()))
}

fn answer(result: &LdapResult, asked: impl FnOnce() -> String) -> Answer {
    let refusal = (result.rc != 0).then(|| {
        let whole = result.to_string();
        let name = whole.split(['(', ')']).nth(1).unwrap_or_default();
        let words = [result.text.trim()].into_iter().chain(result.refs.iter().map(String::as_str));
        let words: String = words.filter(|words| !words.is_empty()).map(|words| format!(": {words}")).collect();
        format!("the LDAP server refused {}: {name} ({}){words}", asked(), result.rc)
    });
    Answer { code: result.rc, refusal, entries: Vec::new(), referrals: result.refs.clone() }
}

pub struct Session {
    ldap: Ldap,
    /// The answer to the bind. After a refusal nothing more is sent, since it would go as anonymous.
    bound: Answer,
    reads_under_way: usize,
    /// A server keeps track of one paged search on each connection.
    paging: tokio::sync::Mutex<()>,
}

impl Session {
    pub async fn bind(socket: UnixStream, server: &Server) -> Result<Session> {
        let connected = tokio::time::timeout(BIND_TIME, connect(socket, server)).await;
        let (connection, mut ldap) = connected.map_err(|_| "the LDAP server does not answer")??;
        tokio::spawn(connection.drive());
        ldap.with_timeout(BIND_TIME);
        let bind = async {
            let (name, result) = match &server.credentials {
                Some((name, password)) => (name.as_str(), ldap.simple_bind(name, password.expose()).await),
                None => ("SASL EXTERNAL", ldap.sasl_external_bind().await),
            };
            Ok(answer(&result.map_err(broken)?, || format!("the bind as `{name}`")))
        };
        let bound = surviving(bind).await?;
        let is_anonymous = server.credentials.as_ref().is_some_and(|(_, password)| password.expose().is_empty());
        let reads_under_way = if is_anonymous { ANONYMOUS_READS_UNDER_WAY } else { READS_UNDER_WAY };
        Ok(Session { ldap, bound, reads_under_way, paging: Default::default() })
    }

    pub fn if_open(mut self) -> Option<Session> {
        (!self.ldap.is_closed() && self.bound.code == 0).then_some(self)
    }

    /// Reads go out together. Each write waits for the one before, and they stop at the first that is refused.
    pub async fn exchange(&self, operations: &[Operation]) -> Vec<Reply> {
        if !operations.iter().any(Operation::writes) {
            let reads = stream::iter(0..operations.len()).map(|index| self.perform(&operations[index]));
            return reads.buffered(self.reads_under_way).collect().await;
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
        let request = async {
            match operation {
                Operation::Search(_, Read::Bind) => Ok(self.bound.clone()),
                _ if let Err(refusal) = self.bound.success() => Err(refusal),
                Operation::Search(_, Read::Search(search)) => self.search(search).await.map_err(broken),
                Operation::Search(_, Read::Compare(dn, attribute)) => {
                    let compared = self.handle().compare(dn, attribute, "-").await.map_err(broken);
                    compared.map(|result| answer(&result.0, || format!("to compare {attribute} of `{dn}`")))
                }
                Operation::Update(_, stages) => Ok(self.write(stages).await),
                _ => Err("internal error: this is no LDAP request".into()),
            }
        };
        Reply::Ldap(surviving(request).await)
    }

    fn handle(&self) -> Ldap {
        let mut ldap = self.ldap.clone();
        ldap.with_timeout(REQUEST_TIME);
        ldap
    }

    async fn search(&self, search: &Search) -> Result<Answer, LdapError> {
        match self.search_once(search, search.extent).await? {
            cut if cut.code == super::SIZE_LIMIT_EXCEEDED && search.extent == Extent::Whole => {
                let paged = self.search_once(search, Extent::Paged(cut.entries.len().max(1) as u32)).await?;
                Ok(if paged.code == 0 { paged } else { cut })
            }
            whole => Ok(whole),
        }
    }

    async fn search_once(&self, search: &Search, extent: Extent) -> Result<Answer, LdapError> {
        let (mut ldap, mut _turn) = (self.handle(), None);
        let mut adapters: Vec<Box<dyn Adapter<_, _>>> = vec![Box::new(EntriesOnly::new())];
        if search.sees_referrals {
            ldap.with_controls(ManageDsaIt);
        }
        match extent {
            Extent::Whole => {}
            Extent::AtMost(count) => {
                _ = ldap.with_search_options(SearchOptions::new().sizelimit(count.try_into().unwrap_or(0)))
            }
            Extent::Paged(size) => {
                _turn = Some(self.paging.lock().await);
                adapters.push(Box::new(PagedResults::new(size.try_into().unwrap_or(i32::MAX))));
            }
        }
        let mut found = ldap
            .streaming_search_with(adapters, &search.base, search.scope, &search.filter, search.attributes.clone())
            .await?;
        let mut entries = Vec::new();
        while let Some(entry) = found.next().await? {
            entries.push(decode(entry.0).ok_or_else(|| std::io::Error::other("the server sent a malformed entry"))?);
        }
        Ok(Answer { entries, ..answer(&found.finish().await, || format!("to search `{}`", search.base)) })
    }

    /// After a refusal nothing more is sent, but what is under way is waited for, so that the report is exact.
    async fn write(&self, stages: &Stages) -> Answer {
        let (mut written, mut first_refusal, stopped) = (Vec::new(), None, AtomicBool::new(false));
        for stage in stages {
            let due = (0..stage.len()).take_while(|_| !stopped.load(Ordering::Relaxed));
            let mut answers = stream::iter(due)
                .map(|index| self.update(&stage[index]))
                .buffered(WRITES_UNDER_WAY.min(self.reads_under_way))
                .enumerate();
            while let Some((index, answer)) = answers.next().await {
                match answer.refusal {
                    None => written.push(stage[index].dn.as_str()),
                    Some(_) => {
                        stopped.store(true, Ordering::Relaxed);
                        first_refusal.get_or_insert(answer);
                    }
                }
            }
        }
        let mut answer = first_refusal.unwrap_or_default();
        answer.refusal.iter_mut().for_each(|refusal| refusal.push_str(&account_of(&written)));
        answer
    }

    async fn update(&self, Update { dn, action, version, is_referral }: &Update) -> Answer {
        let mut ldap = self.handle();
        // Neither is critical: where a server does not know them, the write goes ahead.
        let assertion = version.iter().map(|it| Assertion::new(format!("(entryCSN={})", ldap3::ldap_escape(it))));
        // Of an entry that goes along with its parent, only the name has been read.
        let as_entry = (*is_referral || matches!(action, Action::Delete)).then(|| RawControl::from(ManageDsaIt));
        let controls: Vec<_> = assertion.chain(as_entry).collect();
        if !controls.is_empty() {
            ldap.with_controls(controls);
        }
        let result = match action {
            Action::Add(attributes) => {
                ldap.add(dn, attributes.iter().map(|(name, values)| (name.as_bytes(), set(values))).collect()).await
            }
            Action::Modify(changes) => ldap.modify(dn, changes.iter().flat_map(modifications).collect()).await,
            Action::Delete => ldap.delete(dn).await,
            Action::SetPassword(password) => {
                let request = PasswordModify { user_id: Some(dn), old_pass: None, new_pass: Some(password) };
                ldap.extended(request).await.map(|result| result.1)
            }
        };
        let asked = || match action {
            Action::Add(_) => format!("to add `{dn}`"),
            Action::Modify(changes) => {
                let names: indexmap::IndexSet<_> = changes.iter().map(|change| change.1.as_str()).collect();
                format!("to change {} of `{dn}`", Vec::from_iter(names).join(", "))
            }
            Action::Delete => format!("to delete `{dn}`"),
            Action::SetPassword(_) => format!("to set the userPassword of `{dn}`"),
        };
        let unknown = |error| format!("{} after the request {}, which may have taken place", broken(error), asked());
        result.map_or_else(
            |error| Answer { refusal: Some(unknown(error)), ..Answer::default() },
            |result| answer(&result, asked),
        )
    }
}

async fn connect(socket: UnixStream, server: &Server) -> Result<(LdapConnAsync, Ldap)> {
    let (Some(tls), Address::Tcp(name, _)) = (&server.tls, &server.address) else {
        let settings = LdapConnSettings::new().set_std_stream(StdStream::Unix(socket));
        return LdapConnAsync::with_settings(settings, "ldapi://relay").await.map_err(broken);
    };
    // ldap3 runs TLS only over what it takes for TCP. It makes no call that needs the real thing.
    let settings = LdapConnSettings::new().set_std_stream(StdStream::Tcp(OwnedFd::from(socket).into()));
    let settings = settings.set_config(tls.config(name)?).set_starttls(tls.is_upgrade);
    // This name is only announced to the server, which an IPv6 address cannot be.
    let url = format!(
        "{}://{}",
        if tls.is_upgrade { "ldap" } else { "ldaps" },
        if name.contains(':') { "127.0.0.1" } else { name }
    );
    LdapConnAsync::with_settings(settings, &url).await.map_err(|error| {
        match broken(error).within(format_args!("no TLS with {}", server.address)) {
            error if error.message.contains("certificate") => error
                .hint("`ca_path` names the CAs to trust, and the server's name must be among its alternative names"),
            error => error,
        }
    })
}

fn account_of(written: &[&str]) -> String {
    let named: Vec<_> = written.iter().take(NAMED_ENTRIES).map(|dn| format!("`{dn}`")).collect();
    match written {
        [] => "\nthis task had written no entry".into(),
        [.., last] if written.len() > NAMED_ENTRIES => {
            format!(
                "\nalready written: {}, and {} more up to `{last}`",
                named.join(", "),
                written.len() - NAMED_ENTRIES
            )
        }
        _ => format!("\nalready written: {}", named.join(", ")),
    }
}

fn set(values: &[Vec<u8>]) -> HashSet<&[u8]> {
    values.iter().map(Vec::as_slice).collect()
}

/// ldap3 takes sets, and a change keeps numbered values in the order that they arrive, so those go one by one.
fn modifications((kind, name, values): &(Modification, String, Values)) -> Vec<Mod<&[u8]>> {
    let is_numbered = values.iter().all(|value| matches!(value[..], [b'{', b'0'..=b'9', ..]));
    let together = if is_numbered && *kind != Modification::Delete { values.len().min(1) } else { values.len() };
    let (name, (first, rest)) = (name.as_bytes(), values.split_at(together));
    let first = match kind {
        Modification::Add => Mod::Add(name, set(first)),
        Modification::Delete => Mod::Delete(name, set(first)),
        Modification::Replace => Mod::Replace(name, set(first)),
    };
    [first].into_iter().chain(rest.chunks(1).map(|value| Mod::Add(name, set(value)))).collect()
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
