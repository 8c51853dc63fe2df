//! Where a host's task involves the other hosts: waiting, `run_once`, `throttle` and the failure limits.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::event::{Position, Verdict};
use super::fleet::{Flow, Halt};
use super::record::Record;
use super::walker::Walker;
use crate::host::Tier;
use crate::playbook::Task;
use crate::template::Vars;

/// A `run_once` task: who may run it, and what the others get from it.
#[derive(Default)]
pub struct Solo {
    /// The earliest in the batch of the hosts that have reached the task.
    leader: Option<usize>,
    learned: Vec<(Tier, Vars)>,
    failed: bool,
}

/// Tells a task from another that a different include has put at the same position.
fn identity(task: &Arc<Task>) -> usize {
    Arc::as_ptr(task) as usize
}

impl Walker {
    /// Makes all earlier tasks real, and says so to the other hosts.
    pub async fn arrive(&mut self) -> Flow<Position> {
        self.flush().await?;
        let position = self.position();
        self.stage.pace.announce(&self.host, &position);
        Ok(position)
    }

    /// Waits until every host has done all that comes before the present task.
    pub async fn fall_in_step(&mut self) -> Flow<()> {
        let position = self.arrive().await?;
        self.stage.pace.wait_for_all(&position).await;
        self.view.in_step = true;
        Ok(())
    }

    /// Waits until every host has done the present task, if it was begun in step, and stops if that has stopped all.
    pub async fn fall_out_of_step(&mut self) -> Flow<()> {
        if !std::mem::take(&mut self.view.in_step) {
            return Ok(());
        }
        self.flush().await?;
        let position = self.position();
        let after = [&position[..], &[u32::MAX]].concat();
        self.stage.pace.announce(&self.host, &after);
        self.stage.pace.wait_for_all(&after).await;
        let mut shared = self.stage.shared.lock();
        let failed_share = shared.failures as f64 * 100.0 / self.stage.hosts.len() as f64;
        shared.aborts_run |= self.stage.max_fail_percentage.is_some_and(|limit| failed_share > limit);
        match () {
            () if shared.fatal.contains(&position) => Err(Halt::Dragged),
            () if shared.ended.contains(&position)
                || (shared.aborts_run && self.stage.max_fail_percentage.is_some()) =>
            {
                Err(Halt::Ended)
            }
            () => Ok(()),
        }
    }

    /// Waits for the other hosts, and returns whether this one runs the task for all.
    pub async fn leads(&mut self, task: &Arc<Task>) -> Flow<bool> {
        self.flush().await?;
        let (key, own) = ((self.position(), identity(task)), self.stage.pace.rank(&self.host));
        let stage = self.stage.clone();
        let enter = || {
            let mut shared = stage.shared.lock();
            let leader = &mut shared.solos.entry(key.clone()).or_default().leader;
            // Where hosts do not wait, the first to come has begun already.
            *leader = Some(leader.map_or(own, |other| if stage.pace.waits { other.min(own) } else { other }));
            *leader == Some(own)
        };
        enter();
        self.fall_in_step().await?;
        Ok(enter())
    }

    /// Takes over the result of the host that led.
    pub async fn follow(&mut self, task: &Arc<Task>) -> Flow<()> {
        self.fall_out_of_step().await?;
        let shared = self.stage.shared.lock();
        let Some(solo) = shared.solos.get(&(self.position(), identity(task))) else { return Ok(()) };
        let mut learned = self.member.learned.lock();
        solo.learned.iter().for_each(|(tier, vars)| learned.extend(*tier, vars));
        self.view.learned = learned.clone();
        if solo.failed { Err(Halt::Failed) } else { Ok(()) }
    }

    /// Tells the other hosts what they need to know of a task that is final.
    pub fn publish(&self, record: &Record, verdict: Verdict, learned: Vec<(Tier, Vars)>) {
        let has_failed = matches!(verdict, Verdict::Failed | Verdict::Rescued | Verdict::Unreachable);
        if !has_failed && !record.is_solo {
            return;
        }
        let mut shared = self.stage.shared.lock();
        shared.failures += usize::from(has_failed && verdict != Verdict::Rescued);
        if has_failed && record.is_fatal {
            shared.fatal.insert(record.position.clone());
            shared.aborts_run |= verdict != Verdict::Rescued;
        }
        if let Some(solo) = shared.solos.get_mut(&(record.position.clone(), identity(&record.task))) {
            (solo.learned, solo.failed) = (learned, has_failed && verdict != Verdict::Unreachable);
        }
    }

    /// All hosts arrive first, so that none waits for another while it holds a turn.
    pub async fn throttle(&mut self, task: &Arc<Task>, at_once: usize) -> Flow<Option<OwnedSemaphorePermit>> {
        self.fall_in_step().await?;
        let turns = self
            .stage
            .shared
            .lock()
            .throttles
            .entry(identity(task))
            .or_insert_with(|| Arc::new(Semaphore::new(at_once)))
            .clone();
        Ok(turns.acquire_owned().await.ok())
    }
}
