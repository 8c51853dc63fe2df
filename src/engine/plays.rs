//! Runs the plays one after another, each in batches whose hosts go side by side.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::signal::unix::{SignalKind, signal};

use super::Options;
use super::casting::{answers, batches, choose_hosts, waits_for_others};
use super::event::{Event, Events};
use super::fleet::{Fleet, Halt};
use super::pace::Pace;
use super::stage::Stage;
use super::variables::{Viewpoint, check_settings};
use super::walker::Walker;
use crate::error::{Error, Result};
use crate::inventory::{Inventory, VarFiles};
use crate::playbook::{Keyword, Play};
use crate::resource::parameters::Parameter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Fine,
    HostsFailed,
    HostsUnreachable,
    Interrupted,
}

/// An error is a fault of the project. What goes wrong on a host is an event.
pub async fn run(plays: &[Arc<Play>], inventory: Inventory, options: Options, events: Events) -> Result<Ending> {
    let fleet = Arc::new(Fleet::new(inventory, options, events));
    let result = tokio::select! {
        result = run_plays(&fleet, plays) => result,
        () = fleet.pool.keep_locks() => Ok(()),
        () = watch_for_interrupts(&fleet) => Ok(()),
    };
    fleet.tell(Event::RunFinished { requests: fleet.pool.close().await });
    result.map(|()| match () {
        () if fleet.is_interrupted() => Ending::Interrupted,
        () if fleet.any_halted(Halt::Failed) => Ending::HostsFailed,
        () if fleet.any_halted(Halt::Unreachable) => Ending::HostsUnreachable,
        () => Ending::Fine,
    })
}

/// The first Ctrl-C lets requests that are under way finish, and starts no more. This returns at the second.
async fn watch_for_interrupts(fleet: &Fleet) {
    let Ok(mut interrupts) = signal(SignalKind::interrupt()) else { return std::future::pending().await };
    interrupts.recv().await;
    fleet.interrupted.send_replace(true);
    fleet.tell(Event::Warning(
        "stopping once the writes that are under way have ended; Ctrl-C again stops at once".into(),
    ));
    interrupts.recv().await;
    fleet.tell(Event::Warning("stopped at once: hosts may have changes that the recap does not count".into()));
}

async fn run_plays(fleet: &Arc<Fleet>, plays: &[Arc<Play>]) -> Result<()> {
    check_settings()?;
    crate::config::Config::current().unfollowed().for_each(|complaint| fleet.tell(Event::Warning(complaint)));
    let mut var_files: HashMap<PathBuf, Arc<VarFiles>> = HashMap::new();
    for (index, play) in plays.iter().enumerate() {
        if !var_files.contains_key(&play.folder) {
            var_files.insert(play.folder.clone(), Arc::new(VarFiles::beside(&play.folder)?));
        }
        if !run_play(fleet, play, &var_files[&play.folder], index + 1 == plays.len()).await? {
            break;
        }
    }
    if let Some(name) = fleet.options.start_at.as_ref().filter(|_| !fleet.has_started()) {
        crate::bail!("no task matches --start-at-task '{name}'");
    }
    Ok(())
}

/// Returns whether later plays may run.
async fn run_play(fleet: &Arc<Fleet>, play: &Arc<Play>, var_files: &Arc<VarFiles>, is_last: bool) -> Result<bool> {
    let new_stage = || Stage::new(fleet, play, var_files);
    let answers = Arc::new(answers(&Viewpoint::of_play(&Arc::new(new_stage()?)))?);
    let mut stage = new_stage()?;
    stage.answers = answers.clone();
    let mut view = Viewpoint::of_play(&Arc::new(stage));
    view.load_files()?;
    let scope = view.play_scope();
    let (name, all_hosts) = choose_hosts(&view)?;
    let all_hosts: Arc<[_]> = all_hosts.into();
    let percentage = |node: &crate::yaml::Node| {
        let limit = scope.setting(node)?.map(|limit| f64::read(&limit.to_string().trim_end_matches('%').into()));
        limit.transpose().map_err(|error| error.at(node.place()))
    };
    let max_fail_percentage = play.keywords.get(Keyword::MaxFailPercentage).map(percentage).transpose()?.flatten();
    for (batch, hosts) in batches(&view, fleet.still_running(&all_hosts))?.into_iter().enumerate() {
        fleet.tell(Event::PlayStarted { name: name.clone(), hosts: hosts.clone(), batch });
        let mut stage = new_stage()?;
        (stage.answers, stage.all_hosts, stage.max_fail_percentage) =
            (answers.clone(), all_hosts.clone(), max_fail_percentage);
        (stage.pace, stage.hosts) = (Pace::new(&hosts, waits_for_others(&view)?), hosts.into());
        let stage = Arc::new(stage);
        run_batch(&Viewpoint { stage: stage.clone(), ..view.clone() }, is_last).await?;
        fleet.tell(Event::PlayFinished);
        let shared = stage.shared.lock();
        if shared.aborts_run
            || fleet.is_interrupted()
            || (!stage.hosts.is_empty() && fleet.still_running(&stage.hosts).is_empty())
        {
            return Ok(false);
        }
        if shared.ends_play {
            break;
        }
    }
    Ok(true)
}

async fn run_batch(view: &Viewpoint, is_last_play: bool) -> Result<()> {
    let walkers =
        view.stage.hosts.iter().map(|host| view.of_host(host).map(Walker::new)).collect::<Result<Vec<_>>>()?;
    // A large fleet's logins would otherwise all be open at once.
    let logs_out = is_last_play && view.stage.all_hosts.len() > view.stage.fleet.options.forks;
    let walk = |walker: Walker| async move {
        let (fleet, host) = (walker.stage.fleet.clone(), walker.host.clone());
        Box::pin(walker.walk_play()).await;
        if logs_out && !fleet.member(&host).is_visited.load(Ordering::Relaxed) {
            fleet.pool.log_out(&host).await;
        }
    };
    let mut running: tokio::task::JoinSet<_> = walkers.into_iter().map(walk).collect();
    while let Some(finished) = running.join_next().await {
        finished.map_err(|error| Error::new(format!("internal error: {error}")))?;
    }
    Ok(())
}
