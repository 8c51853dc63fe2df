//! Handlers that a host is owed. Each is recorded on the host along with the change that notifies it, and the record
//! is cleared once the handler has run, so that a run which fails or is killed in between loses nothing.
//!
//! Format 1: the file `handlers-1/PLAY.HANDLER` in the state folder. PLAY is a hash of the inventory name, the
//! playbook's file name and the play's name; HANDLER is a hash of the handler's name. Only the names are read.

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;

use super::event::Event;
use super::job::Job;
use super::route::route;
use super::station::Station;
use super::walker::Walker;
use crate::error::Error;
use crate::host::{Fact, Mode, Probe, Stop};
use crate::playbook::Keyword;
use crate::remote::{Operation, Route, Script, Target};
use crate::sh;

#[derive(Default)]
pub struct Debts {
    /// The routes whose records have been read.
    known: Vec<Route>,
    records: Vec<Debt>,
}

struct Debt {
    /// The hash of the handler's name.
    handler: String,
    /// Whose state folder it is in.
    route: Route,
    /// An earlier run left it.
    is_inherited: bool,
}

/// The handlers that one play owes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Owed(String);

fn hash(parts: &[&str]) -> String {
    data_encoding::HEXLOWER
        .encode(&ring::digest::digest(&ring::digest::SHA256, parts.join("\0").as_bytes()).as_ref()[..12])
}

/// Sets `$_state`. Root is whoever owns `/`, which a test finds out without a fork.
fn state_folder() -> Script {
    sh!(
        r#"if [ -O / ]; then _state=/var/lib/push; else _state=${XDG_STATE_HOME:-$HOME/.local/state}/push; fi; _state=$_state/handlers-1"#
    )
}

impl Fact for Owed {
    type State = Arc<[String]>;
    const LASTING: bool = true;

    fn probes(plays: &[Owed]) -> Vec<Probe<Owed>> {
        let script = |play: &Owed| {
            sh!(
                r#"{}; for _name in "$_state"/{}.*; do [ ! -f "$_name" ] || printf '%s\n' "${_name##*.}"; done"#,
                state_folder(),
                play.0
            )
        };
        plays
            .iter()
            .map(|play| {
                Probe::single(play, script(play), |_, output| {
                    Ok(output.stdout.to_str_lossy().lines().map(str::to_owned).collect())
                })
            })
            .collect()
    }
}

impl Debts {
    pub fn has_inherited(&self) -> bool {
        self.records.iter().any(|debt| debt.is_inherited)
    }
}

impl Walker {
    /// The controller serves all of a user's projects, so there the playbook's folder counts too.
    fn owed(&self, route: &Route) -> Owed {
        let play = &self.stage.play;
        let file = play.place.source.path.file_name().unwrap_or_default().to_string_lossy();
        let name = play.keywords.get(Keyword::Name).unwrap_or(&play.hosts).literal().to_string();
        let folder = if matches!(route.target, Target::Local(_)) { play.folder.to_string_lossy() } else { "".into() };
        Owed(hash(&[&self.host, &file, &name, &folder]))
    }

    /// Learns what is owed under the present route if that has been read, and otherwise has it come with the next read.
    pub fn collect_debts(&mut self) -> bool {
        let Some(route) = self.station.as_ref().map(|station| station.route.clone()) else { return true };
        if self.handlers.is_empty() || self.debts.known.contains(&route) {
            return true;
        }
        let owed = self.owed(&route);
        let handlers = match self.station(&route).plan(Mode::default(), |host| host.found(&owed)) {
            Ok((handlers, _)) => handlers,
            Err(Stop::Need) => return false,
            Err(_) => Arc::default(),
        };
        self.debts.records.extend(handlers.iter().map(|handler| Debt {
            handler: handler.clone(),
            route: route.clone(),
            is_inherited: true,
        }));
        self.debts.known.push(route);
        true
    }

    /// Has the present task's handlers recorded by the request that carries its writes.
    pub fn record_debts(&mut self, job: &Job) {
        let Some(record) = self.queue.records.last().filter(|_| !job.mode.check) else { return };
        let handlers: BTreeSet<_> = record.notify.iter().flat_map(|(topic, _)| self.listeners(topic).0).collect();
        for name in handlers.into_iter().map(|index| self.handler_name(index)).collect::<Vec<_>>() {
            let handler = hash(&[&name]);
            if self.debts.records.iter().all(|debt| debt.handler != handler) {
                let file = format!("{}.{handler}", self.owed(&job.route).0);
                let text = format!("{}\n{}\n{name}\n", self.host, self.stage.play.place.source.path.display());
                let script = sh!(
                    r#"{}; { [ -d "$_state" ] || (umask 077; mkdir -p "$_state"); } && printf %s {} >"$_state"/{} || echo unrecorded"#,
                    state_folder(),
                    text,
                    file
                );
                self.station(&job.route).notes.push(script);
                self.debts.records.push(Debt { handler, route: job.route.clone(), is_inherited: false });
            }
        }
    }

    /// Notifies those of the handlers that an earlier run still owes.
    pub fn notify_inherited(&mut self, handlers: impl IntoIterator<Item = usize>) {
        if !self.debts.has_inherited() {
            return;
        }
        for index in handlers {
            let name = self.handler_name(index);
            let mut owed = self
                .debts
                .records
                .iter_mut()
                .filter(|debt| debt.is_inherited && debt.handler == hash(&[&name]))
                .peekable();
            if owed.peek().is_some() {
                owed.for_each(|debt| debt.is_inherited = false);
                self.handlers.wake(index);
                self.stage.fleet.tell(Event::Owed { host: self.host.clone(), handler: name });
            }
        }
    }

    /// Before a play's last handlers run: even where no task has read anything, the records must be looked at.
    pub async fn collect_remaining_debts(&mut self) {
        let handlers = self.handlers.all();
        let routes = handlers.iter().filter(|handler| handler.keywords.get(Keyword::DelegateTo).is_none()).filter_map(
            |handler| {
                let scope = self.view.scope(handler);
                route(&self.host, &scope, &scope, &handler.keywords, &self.stage).ok()
            },
        );
        let present = self.station.as_ref().map(|station| station.route.clone());
        for route in present.into_iter().chain(routes).collect::<indexmap::IndexSet<_>>() {
            if !handlers.is_empty() && !self.debts.known.contains(&route) {
                self.station(&route);
                if !self.collect_debts() && self.station(&route).read().await.is_ok() {
                    self.collect_debts();
                }
            }
        }
        self.notify_inherited((0..handlers.len()).rev());
    }

    /// Clears the records of handlers that have run, or whose tasks changed nothing after all.
    pub async fn clear_settled_debts(&mut self) {
        if self.debts.records.is_empty() || !self.queue.records.is_empty() {
            return;
        }
        if self.station.as_mut().is_some_and(|station| std::mem::take(&mut station.note_failed)) {
            let warning =
                format!("{}: no state folder can be written, so handlers are lost if this run is cut short", self.host);
            self.stage.fleet.tell(Event::Warning(Error::new(warning)));
        }
        let due: Vec<_> = self.handlers.notified().map(|index| hash(&[&self.handler_name(index)])).collect();
        let settled: Vec<_> =
            self.debts.records.extract_if(.., |debt| !debt.is_inherited && !due.contains(&debt.handler)).collect();
        // A note that is still here was never sent, since its writes came to nothing.
        let unsent = self.station.as_mut().map(|station| std::mem::take(&mut station.notes)).unwrap_or_default();
        if self.stage.fleet.options.check || (unsent.len() >= settled.len() && due.is_empty()) {
            return;
        }
        for debts in settled.chunk_by(|a, b| a.route == b.route) {
            let (route, play) = (&debts[0].route, self.owed(&debts[0].route).0);
            let files =
                Script::words(debts.iter().map(|debt| sh!(r#""$_state"/{}"#, format!("{play}.{}", debt.handler))));
            let clear = vec![Operation::Write(sh!("{}; rm -f {}", state_folder(), files))];
            match self.station.as_mut().filter(|station| station.route == *route) {
                Some(station) => _ = station.exchange(clear).await,
                None => _ = Station::new(&self.stage.fleet, route).exchange(clear).await,
            }
        }
    }

    /// After a lost connection no one knows what was written, so the records must stay.
    pub fn keep_debts(&mut self) {
        self.debts.records.clear();
    }
}
