//! Takes one host through a play's tasks and blocks.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::ahead::Horizon;
use super::event::{Event, Position};
use super::fleet::{Flow, Halt, Member};
use super::looping::Turn;
use super::pace::Pace;
use super::queue::Queue;
use super::station::Station;
use super::variables::{Learned, Stage, Standing};
use crate::error::{Blocker, Kind, Result};
use crate::playbook::{Action, Block, Keywords, Tasks};
use crate::template::Scope;

pub struct Walker {
    pub stage: Arc<Stage>,
    pub pace: Arc<Pace>,
    pub host: Standing,
    pub member: Arc<Member>,
    /// The variables as they will be if all that is queued succeeds. The member has those that are certain.
    pub learned: Learned,
    pub station: Option<Station>,
    pub queue: Queue,
    /// The lists that are being walked, outermost first.
    pub frames: Vec<Frame>,
    /// The turns of the present task that have not begun.
    pub upcoming: VecDeque<Turn>,
    pub horizon: Horizon,
    /// Indexes of the play's handlers.
    pub notified: BTreeSet<usize>,
    /// How many of the enclosing blocks would rescue a failure.
    pub rescuers: usize,
    /// The present task has waited for the other hosts, and so must wait for them again when it is done.
    pub in_step: bool,
}

pub struct Frame {
    /// Orders this list among the others that belong to the same task.
    pub rank: u32,
    pub tasks: Tasks,
    pub index: usize,
}

impl Walker {
    pub fn new(stage: Arc<Stage>, pace: Arc<Pace>, host: &Arc<str>) -> Result<Walker> {
        let member = stage.fleet.member(host);
        let learned = member.learned.lock().clone();
        Ok(Walker {
            host: stage.standing(host)?,
            stage,
            pace,
            member,
            learned,
            station: None,
            queue: Queue::default(),
            frames: Vec::new(),
            upcoming: VecDeque::new(),
            horizon: Horizon::default(),
            notified: BTreeSet::new(),
            rescuers: 0,
            in_step: false,
        })
    }

    pub async fn walk_play(mut self) {
        let result = async {
            self.walk(0, self.stage.play.tasks.clone()).await?;
            self.run_handlers(1).await
        };
        *self.member.clone().halt.lock() = result.await.err();
        self.pace.leave(&self.host.name);
        self.stage.fleet.tell(Event::HostFinished(self.host.name.clone()));
    }

    pub fn walk(&mut self, rank: u32, tasks: Tasks) -> BoxFuture<'_, Flow<()>> {
        Box::pin(async move {
            let (depth, mut result) = (self.frames.len(), Ok(()));
            self.frames.push(Frame { rank, tasks: tasks.clone(), index: 0 });
            for (index, task) in tasks.iter().enumerate() {
                self.frames[depth].index = index;
                result = match &task.action {
                    Action::Call(call) => self.call(task, call).await,
                    Action::Block(block) => self.block(block).await,
                };
                if result.is_err() {
                    break;
                }
            }
            self.frames.truncate(depth);
            result
        })
    }

    /// A queued write must fail inside the block that it belongs to, so the queue is flushed at each boundary.
    async fn block(&mut self, block: &Block) -> Flow<()> {
        if block.rescue.is_empty() && block.always.is_empty() {
            return self.walk(0, block.body.clone()).await;
        }
        self.flush().await?;
        let rescues = usize::from(!block.rescue.is_empty());
        self.rescuers += rescues;
        let mut result = self.walk_and_flush(0, &block.body).await;
        self.rescuers -= rescues;
        if result == Err(Halt::Failed) && rescues > 0 {
            result = self.walk_and_flush(1, &block.rescue).await;
        }
        if matches!(result, Ok(()) | Err(Halt::Failed)) {
            self.walk_and_flush(2, &block.always).await?;
        }
        result
    }

    pub async fn walk_and_flush(&mut self, rank: u32, tasks: &Tasks) -> Flow<()> {
        self.walk(rank, tasks.clone()).await?;
        self.flush().await
    }

    pub fn position(&self) -> Position {
        self.frames.iter().flat_map(|frame| [frame.rank, frame.index as u32]).collect()
    }

    pub fn scope(&self, keywords: &Keywords) -> Scope {
        self.stage.scope(&self.host, &self.learned, keywords, false)
    }

    /// Makes all earlier tasks real, and says so to the other hosts.
    pub async fn arrive(&mut self) -> Flow<Position> {
        self.flush().await?;
        let position = self.position();
        self.pace.announce(&self.host.name, &position);
        Ok(position)
    }

    /// Waits until every host has done all that comes before the present task.
    pub async fn fall_in_step(&mut self) -> Flow<()> {
        let position = self.arrive().await?;
        self.pace.wait_for_all(&position).await;
        self.in_step = true;
        Ok(())
    }

    /// Waits until every host has done the present task, if it was begun in step.
    pub async fn fall_out_of_step(&mut self) -> Flow<()> {
        if std::mem::take(&mut self.in_step) {
            self.flush().await?;
            let after = [self.position(), vec![u32::MAX]].concat();
            self.pace.announce(&self.host.name, &after);
            self.pace.wait_for_all(&after).await;
        }
        Ok(())
    }

    /// Renders something, first doing whatever it takes for the variables that it uses to have values.
    pub async fn resolve<T>(&mut self, render: impl Fn(&Walker) -> Result<T> + Send) -> Flow<Result<T>> {
        let mut cleared = Vec::new();
        loop {
            let error = match render(self) {
                Ok(value) => return Ok(Ok(value)),
                Err(error) => error,
            };
            match &error.kind {
                Kind::Blocked(blocker) if cleared.contains(blocker) => return Ok(Err(error)),
                Kind::Blocked(Blocker::Unwritten) => self.flush().await?,
                _ => return Ok(Err(error)),
            }
            cleared.extend(if let Kind::Blocked(blocker) = error.kind { Some(blocker) } else { None });
        }
    }
}
