//! Runs the plays one after another, each with its hosts side by side.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;

use super::Options;
use super::event::{Event, Events};
use super::fleet::{Fleet, Halt};
use super::pace::Pace;
use super::variables::Stage;
use super::walker::Walker;
use crate::bail;
use crate::error::{Error, Result};
use crate::inventory::{HostId, Inventory, VarFiles};
use crate::playbook::{Keyword, Play};
use crate::template::value::one_or_many;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Fine,
    HostsFailed,
    HostsUnreachable,
}

/// An error is a fault of the project. What goes wrong on a host is an event.
pub async fn run(plays: &[Arc<Play>], inventory: Inventory, options: Options, events: Events) -> Result<Ending> {
    let fleet = Arc::new(Fleet::new(inventory, options, events));
    let result = run_plays(&fleet, plays).await;
    fleet.tell(Event::RunFinished { requests: fleet.pool.close().await });
    result.map(|()| match () {
        () if fleet.any_halted(Halt::Failed) => Ending::HostsFailed,
        () if fleet.any_halted(Halt::Unreachable) => Ending::HostsUnreachable,
        () => Ending::Fine,
    })
}

async fn run_plays(fleet: &Arc<Fleet>, plays: &[Arc<Play>]) -> Result<()> {
    let limit = fleet.options.limit.as_ref().map(|limit| select(fleet, limit)).transpose()?;
    if limit.as_ref().is_some_and(IndexSet::is_empty) {
        bail!("`--limit` leaves no hosts");
    }
    let mut var_files: HashMap<PathBuf, Arc<VarFiles>> = HashMap::new();
    for play in plays {
        if !var_files.contains_key(&play.folder) {
            var_files.insert(play.folder.clone(), Arc::new(VarFiles::beside(&play.folder)?));
        }
        let stage = Stage::new(fleet.clone(), play.clone(), var_files[&play.folder].clone());
        let scope = Arc::new(stage.clone()).play_scope();
        let pattern =
            one_or_many(&scope.render(&play.hosts)?).iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let name = play
            .keywords
            .get(Keyword::Name)
            .map(|name| scope.render(name).unwrap_or_else(|_| name.literal()).to_string());
        let mut hosts = select(fleet, &pattern).map_err(|error| error.at(play.hosts.place()))?;
        hosts.retain(|host| limit.as_ref().is_none_or(|limit| limit.contains(host)));
        let inventory = fleet.inventory();
        let mut hosts: Vec<_> = hosts.iter().map(|&host| inventory.host_name(host).clone()).collect();
        hosts.retain(|host| fleet.member(host).halt.lock().is_none());
        fleet.tell(Event::PlayStarted { name: name.unwrap_or(pattern), hosts: hosts.clone() });
        run_batch(Arc::new(Stage { hosts: hosts.clone().into(), ..stage })).await?;
        fleet.tell(Event::PlayFinished);
        if !hosts.is_empty() && hosts.iter().all(|host| fleet.member(host).halt.lock().is_some()) {
            break;
        }
    }
    Ok(())
}

fn select(fleet: &Fleet, pattern: &str) -> Result<IndexSet<HostId>> {
    let selection = fleet.inventory().select(pattern)?;
    selection.unmatched.into_iter().for_each(|warning| fleet.tell(Event::Warning(warning)));
    Ok(selection.hosts)
}

async fn run_batch(stage: Arc<Stage>) -> Result<()> {
    let pace = Arc::new(Pace::new(&stage.hosts));
    let walkers =
        stage.hosts.iter().map(|host| Walker::new(stage.clone(), pace.clone(), host)).collect::<Result<Vec<_>>>()?;
    let mut running: tokio::task::JoinSet<_> = walkers.into_iter().map(Walker::walk_play).collect();
    while let Some(finished) = running.join_next().await {
        finished.map_err(|error| Error::new(format!("internal error: {error}")))?;
    }
    Ok(())
}
