//! One login to one host, with the shells and LDAP sessions that run over it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::lock::Claim;
use super::process::Process;
use super::shell::{Listener, Shell};
use super::ssh::{Session, SshClient};
use super::start::MAX_SSH_SHELLS;
use super::{Become, Failure, Operation, Reply, SshTarget, ldap, relay};
use crate::error::Error;
use crate::timing::Stopwatch;

/// Each LDAP session takes a channel too.
const MAX_DIRECTORIES: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// The controller, with the folder that relative paths start from.
    Local(PathBuf),
    Ssh(SshTarget),
}

impl Target {
    /// How many exchanges may be under way at once.
    fn max_exchanges(&self) -> u32 {
        if matches!(self, Target::Ssh(_)) { MAX_SSH_SHELLS as u32 } else { u32::from(u16::MAX) }
    }
}

/// Where a task's operations run, and as whom.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    /// The host's name in the inventory.
    pub host: Arc<str>,
    pub target: Target,
    pub escalation: Option<Become>,
}

/// Every link of a run.
pub struct Pool {
    /// By the host's name.
    links: Mutex<HashMap<Arc<str>, Vec<Arc<Link>>>>,
    ssh: Arc<SshClient>,
    forks: Arc<Semaphore>,
    claim: Option<Claim>,
}

impl Pool {
    /// At most `forks` exchanges are under way at once. With a claim, each host is locked against other runs.
    pub fn new(forks: usize, claim: Option<Claim>) -> Pool {
        let forks = Arc::new(Semaphore::new(forks.clamp(1, Semaphore::MAX_PERMITS)));
        Pool { links: Mutex::default(), ssh: Arc::default(), forks, claim }
    }

    /// Keeps the locks of idle hosts. It never returns.
    pub async fn keep_locks(&self) {
        loop {
            tokio::time::sleep(super::lock::HEARTBEAT).await;
            self.links.lock().values().flatten().for_each(|link| link.heartbeat());
        }
    }

    /// The link for a route. It logs in when it is first used.
    pub fn link(&self, route: &Route) -> Arc<Link> {
        let mut links = self.links.lock();
        let links = links.entry(route.host.clone()).or_default();
        if let Some(known) = links.iter().find(|link| link.target == route.target) {
            return known.clone();
        }
        let link = Link {
            target: route.target.clone(),
            ssh: self.ssh.clone(),
            forks: self.forks.clone(),
            claim: self.claim.clone(),
            needs_terminal: AtomicBool::new(false),
            refusals: Default::default(),
            busy: Semaphore::new(route.target.max_exchanges() as usize),
            session: Default::default(),
            idle: Mutex::default(),
            directories: Default::default(),
            writes: AtomicU64::new(0),
            requests: AtomicU64::new(0),
        };
        links.push_mut(Arc::new(link)).clone()
    }

    /// Logs out of one host once the exchanges that are under way have ended. Its next request gets a new login.
    pub async fn log_out(&self, host: &str) {
        let links = self.links.lock().get(host).cloned();
        for link in links.unwrap_or_default() {
            let _alone = link.busy.acquire_many(link.target.max_exchanges()).await;
            link.close().await;
        }
    }

    /// Logs out everywhere, and returns how many requests each host was sent.
    pub async fn close(&self) -> HashMap<Arc<str>, u64> {
        let links = std::mem::take(&mut *self.links.lock());
        futures_util::future::join_all(links.values().flatten().map(|link| link.close())).await;
        let requests = |link: &Arc<Link>| link.requests.load(Ordering::Relaxed);
        links.into_iter().map(|(host, links)| (host, links.iter().map(requests).sum())).collect()
    }
}

type Directories = HashMap<(Option<Become>, Arc<ldap::Server>), crate::error::Result<ldap::Session>>;

pub struct Link {
    pub(super) target: Target,
    pub(super) ssh: Arc<SshClient>,
    pub(super) claim: Option<Claim>,
    /// sudo has refused to run without one.
    pub(super) needs_terminal: AtomicBool,
    pub(super) refusals: tokio::sync::Mutex<HashMap<Become, Error>>,
    forks: Arc<Semaphore>,
    busy: Semaphore,
    /// A refused login is remembered: trying again gets the controller's address blocked.
    pub(super) session: tokio::sync::Mutex<Option<Result<Arc<Session>, Error>>>,
    pub(super) idle: Mutex<Vec<(Option<Become>, Shell)>>,
    directories: tokio::sync::Mutex<Directories>,
    writes: AtomicU64,
    pub(super) requests: AtomicU64,
}

impl Link {
    /// Counts the exchanges that wrote something, so that whoever caches reads can tell when another has.
    pub fn writes(&self) -> u64 {
        self.writes.load(Ordering::SeqCst)
    }

    /// Carries out the operations in order, with one reply for each. Consecutive scripts cost one round trip.
    pub async fn exchange(
        &self,
        escalation: &Option<Become>,
        operations: &[Operation],
        listener: &Listener,
    ) -> Result<Vec<Reply>, Failure> {
        let waiting = Stopwatch::phase("waiting for one of --forks");
        let _permits = (self.busy.acquire().await, self.forks.acquire().await);
        drop(waiting);
        let server_of = |operation: &'_ Operation| match operation {
            Operation::Search(server, _) | Operation::Update(server, _) => Some(server.clone()),
            _ => None,
        };
        let (mut replies, mut failed) = (Vec::with_capacity(operations.len()), false);
        let runs: Vec<_> = operations
            .chunk_by(|a, b| server_of(a) == server_of(b) && (server_of(a).is_none() || a.writes() == b.writes()))
            .flat_map(|run| run.chunk_by(|a, b| ![a, b].iter().any(|one| matches!(one, Operation::Guarded(_)))))
            .flat_map(|run| run.chunk_by(|a, b| ![a, b].iter().any(|one| matches!(one, Operation::Transfer(_)))))
            .collect();
        for run in runs {
            let reads: Vec<_> = run.iter().filter(|operation| failed && !operation.writes()).cloned().collect();
            let sent = if failed { &reads[..] } else { run };
            let mut answers = match sent.first().map(server_of) {
                None => Vec::new(),
                Some(None) if let [Operation::Transfer(transfer)] = sent => {
                    self.requests.fetch_add(1, Ordering::Relaxed);
                    vec![transfer.run(self.start_sh(escalation).await?).await?]
                }
                Some(None) if let [Operation::Guarded(guarded)] = sent => match self.target {
                    Target::Local(_) => {
                        self.in_shell(escalation, &[Operation::Write(guarded.unguarded())], listener).await?
                    }
                    _ => vec![guarded.carry_out(self, escalation).await?],
                },
                Some(None) => self.in_shell(escalation, sent, listener).await?,
                Some(Some(server)) => self.in_directory(escalation, server, sent).await?,
            }
            .into_iter();
            let skips_writes = failed;
            for operation in run {
                let reply =
                    if skips_writes && operation.writes() { None } else { answers.next() }.unwrap_or(Reply::Skipped);
                failed |= operation.writes() && reply.write_failure().is_some();
                replies.push(reply);
            }
        }
        self.writes.fetch_add(operations.iter().any(Operation::writes).into(), Ordering::SeqCst);
        Ok(replies)
    }

    /// A link to the same host that shares no connection with this one.
    pub(super) fn another(&self) -> Arc<Link> {
        let pool = Pool { ssh: self.ssh.clone(), ..Pool::new(1, self.claim.clone()) };
        pool.link(&Route { host: "".into(), target: self.target.clone(), escalation: None })
    }

    async fn in_directory(
        &self,
        escalation: &Option<Become>,
        server: Arc<ldap::Server>,
        operations: &[Operation],
    ) -> Result<Vec<Reply>, Failure> {
        let _stopwatch = Stopwatch::phase("LDAP");
        let mut directories = self.directories.lock().await;
        let key = (escalation.clone(), server.clone());
        // A server that was restarted has closed the old session.
        let session = match directories.remove(&key).and_then(Result::ok).and_then(ldap::Session::if_open) {
            Some(session) => Ok(session),
            None => self.bind(self.start_sh(escalation).await?, escalation, &server).await,
        };
        self.requests.fetch_add(1, Ordering::Relaxed);
        let replies = match &session {
            Ok(session) => session.exchange(operations).await,
            Err(error) => operations.iter().map(|_| Reply::Ldap(Err(error.clone()))).collect(),
        };
        if !operations.iter().all(|operation| matches!(operation, Operation::Search(_, ldap::Read::Bind))) {
            if directories.len() >= MAX_DIRECTORIES {
                directories.clear();
            }
            directories.insert(key, session);
        }
        Ok(replies)
    }

    async fn bind(
        &self,
        shell: Process,
        escalation: &Option<Become>,
        server: &ldap::Server,
    ) -> Result<ldap::Session, Error> {
        let address = &server.address;
        let is_login_user = match relay::open(shell, address).await? {
            relay::Opened::NoProgram { is_login_user } => is_login_user || escalation.is_none(),
            relay::Opened::Relay(socket, complaints) => {
                return match ldap::Session::bind(socket, server).await {
                    Err(error) => {
                        Err(relay::complaint(complaints).await.map_or(error, |said| address.unreachable(said)))
                    }
                    bound => bound,
                };
            }
        };
        let advice = "install perl, socat or OpenBSD's nc on the host";
        if !is_login_user && server.credentials.is_none() && matches!(address, ldap::Address::Unix(_)) {
            return Err(address.unreachable("SSH forwarding would show the server the login user").hint(advice));
        }
        let session = self.session.lock().await.clone();
        let socket = match session {
            Some(session) => {
                session?.forward(address).await.map_err(|error| address.unreachable(error.message).hint(advice))?
            }
            None => relay::connect_here(address).await?,
        };
        ldap::Session::bind(socket, server).await
    }

    /// Logs out and forgets a refused login, for a host that is expected to have changed.
    pub(super) async fn start_over(&self) {
        _ = tokio::time::timeout(std::time::Duration::from_secs(2), self.close()).await;
        self.session.lock().await.take();
    }

    /// Logs out. A later exchange logs in again.
    pub async fn close(&self) {
        self.idle.lock().clear();
        self.directories.lock().await.clear();
        if let Some(Ok(session)) = self.session.lock().await.take_if(|session| session.is_ok()) {
            session.close().await;
        }
    }
}
