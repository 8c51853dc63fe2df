//! Takes one host through a play's tasks, blocks and roles.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::ahead::Horizon;
use super::event::{Event, Position};
use super::fleet::{Flow, Halt, Member};
use super::handlers::Handlers;
use super::looping::Turn;
use super::owed::Debts;
use super::queue::Queue;
use super::stage::Stage;
use super::station::Station;
use super::variables::Viewpoint;
use crate::error::{Blocker, Kind, Result};
use crate::playbook::{Action, Block, Keyword, Meta, RoleRun, Task, Tasks};
use crate::timing::{Axis, Stopwatch};

pub struct Walker {
    pub stage: Arc<Stage>,
    pub host: Arc<str>,
    pub member: Arc<Member>,
    /// Its variables are as they will be if all that is queued succeeds. The member has those that are certain.
    pub view: Viewpoint,
    pub station: Option<Station>,
    pub queue: Queue,
    /// The lists that are being walked, outermost first.
    pub frames: Vec<Frame>,
    /// The turns of the present task that have not begun.
    pub upcoming: VecDeque<Turn>,
    pub horizon: Horizon,
    pub handlers: Handlers,
    pub debts: Debts,
    /// How many of the enclosing blocks would rescue a failure.
    pub rescuers: usize,
    /// The identities of the roles that have run.
    pub roles_run: HashSet<String>,
    /// Counts the tasks that were not skipped.
    pub performed: usize,
    /// `--start-at-task` has been reached, or was not given.
    pub has_started: bool,
    /// `vars_files` must be read, as at the start and after new facts.
    pub files_are_due: bool,
}

pub struct Frame {
    /// Orders this list among the others that belong to the same task.
    pub rank: u32,
    pub tasks: Tasks,
    pub index: usize,
}

impl Walker {
    pub fn new(view: Viewpoint) -> Walker {
        let (stage, host) = (view.stage.clone(), view.name());
        Walker {
            member: stage.fleet.member(&host),
            handlers: Handlers::new(&stage.play.gathered.handlers),
            has_started: stage.fleet.options.start_at.is_none() || stage.fleet.has_started(),
            files_are_due: stage.play.keywords.get(Keyword::VarsFiles).is_some_and(|files| files.is_dynamic()),
            stage,
            host,
            view,
            station: None,
            queue: Queue::default(),
            frames: Vec::new(),
            upcoming: VecDeque::new(),
            horizon: Horizon::default(),
            debts: Debts::default(),
            rescuers: 0,
            roles_run: HashSet::new(),
            performed: 0,
        }
    }

    pub async fn walk_play(mut self) {
        let _stopwatch = Stopwatch::start(Axis::Host, || self.host.to_string());
        let halt = self.walk_and_flush(0, &self.stage.play.tasks.clone()).await.err();
        if halt == Some(Halt::Failed) && self.forces_handlers() {
            _ = self.run_handlers(1).await;
        }
        if matches!(halt, Some(Halt::Failed | Halt::Unreachable)) {
            *self.member.halt.lock() = halt;
        }
        self.stage.pace.leave(&self.host);
        self.stage.fleet.tell(Event::HostFinished(self.host.clone()));
    }

    pub fn walk(&mut self, rank: u32, tasks: Tasks) -> BoxFuture<'_, Flow<()>> {
        Box::pin(async move {
            let (depth, mut result) = (self.frames.len(), Ok(()));
            self.frames.push(Frame { rank, tasks: tasks.clone(), index: 0 });
            for (index, task) in tasks.iter().enumerate() {
                self.frames[depth].index = index;
                result = self.step(task).await;
                self.view.in_step = false;
                if result.is_err() {
                    break;
                }
            }
            self.frames.truncate(depth);
            result
        })
    }

    /// After Ctrl-C, what is queued is dropped: it has not been sent, so it is not reported either.
    pub fn stop_if_interrupted(&mut self) -> Flow<()> {
        if !self.stage.fleet.is_interrupted() {
            return Ok(());
        }
        self.drop_unsent();
        Err(Halt::Ended)
    }

    async fn step(&mut self, task: &Arc<Task>) -> Flow<()> {
        self.stop_if_interrupted()?;
        match &task.action {
            Action::Block(block) => return self.block(block).await,
            Action::Role(role) => return self.role(role).await,
            _ if !self.reaches(task) => return Ok(()),
            _ => {}
        }
        if std::mem::take(&mut self.files_are_due) {
            self.load_files(task).await?;
        }
        // Boxed, so that a level of nested lists costs little stack.
        match &task.action {
            Action::Call(call) => {
                let _stopwatch = Stopwatch::start(Axis::Task, || format!("{} ({})", task.title(), task.place));
                Box::pin(self.call(task, call)).await
            }
            Action::Include(include) => Box::pin(self.include(task, include)).await,
            Action::Meta(meta) => Box::pin(self.meta(task, *meta)).await,
            Action::Broken(error) if self.holds(task).await? => self.fail_task(task, error.clone()).await,
            _ => Ok(()),
        }
    }

    /// Whether tags and `--start-at-task` let a task run.
    fn reaches(&mut self, task: &Task) -> bool {
        let fleet = &self.stage.fleet;
        if !self.has_started {
            let fits = |wanted: &String, name: &str| {
                name == wanted || glob::Pattern::new(wanted).is_ok_and(|glob| glob.matches(name))
            };
            self.has_started = fleet
                .options
                .start_at
                .iter()
                .any(|wanted| fits(wanted, &task.title()) || fits(wanted, &task.in_role(&task.title())));
            self.has_started.then(|| fleet.start());
        }
        (self.has_started || self.stage.play.implies(task)) && (self.handlers.are_running || self.view.selects(task))
    }

    async fn load_files(&mut self, task: &Arc<Task>) -> Flow<()> {
        let load = |walker: &Walker| {
            let mut view = walker.view.clone();
            view.load_files().map(|()| view.files)
        };
        match self.resolve(load).await? {
            Ok(files) => self.view.files = files,
            Err(error) => self.fail_task(task, error).await?,
        }
        Ok(())
    }

    /// A role none of whose tasks ran does not count as run.
    async fn role(&mut self, role: &RoleRun) -> Flow<()> {
        self.walk(0, role.dependencies.clone()).await?;
        if role.identity.as_ref().is_some_and(|identity| self.roles_run.contains(identity)) {
            return Ok(());
        }
        let before = self.performed;
        let result = self.walk(1, role.tasks.clone()).await;
        self.roles_run.extend(role.identity.clone().filter(|_| self.performed > before));
        if result == Err(Halt::RoleEnded) { Ok(()) } else { result }
    }

    /// A queued write must fail inside the block that it belongs to, so the queue is flushed at each boundary.
    async fn block(&mut self, block: &Block) -> Flow<()> {
        if block.rescue.is_empty() && block.always.is_empty() {
            return self.walk(0, block.body.clone()).await;
        }
        self.flush().await?;
        // A rescue that tags leave out rescues nothing.
        let would_run = |task: &Arc<Task>| self.handlers.are_running || self.view.selects(task);
        let rescues = usize::from(Task::leaves(&block.rescue).iter().any(would_run));
        self.rescuers += rescues;
        let mut result = self.walk_and_flush(0, &block.body).await;
        self.rescuers -= rescues;
        if matches!(result, Err(Halt::Failed | Halt::Dragged)) && rescues > 0 {
            result = self.walk_and_flush(1, &block.rescue).await;
        }
        if matches!(result, Ok(()) | Err(Halt::Failed | Halt::Dragged)) {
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

    /// Renders something, first doing whatever it takes for the variables that it uses to have values.
    pub async fn resolve<T>(&mut self, render: impl Fn(&Walker) -> Result<T> + Send) -> Flow<Result<T>> {
        let mut cleared = Vec::new();
        loop {
            let blocker = match render(self) {
                Err(error) => match &error.kind {
                    Kind::Blocked(blocker) if !cleared.contains(blocker) && !matches!(blocker, Blocker::Unknown(_)) => {
                        blocker.clone()
                    }
                    _ => return Ok(Err(self.excuse_undefined(error))),
                },
                Ok(value) => return Ok(Ok(value)),
            };
            match &blocker {
                Blocker::OtherHosts => self.fall_in_step().await?,
                Blocker::Facts { group, everywhere: true } => self.stage.fleet.read_facts_everywhere(group).await,
                Blocker::Facts { group, .. } => {
                    if let Err(error) = self.stage.fleet.read_facts(&self.member, group).await {
                        return Ok(Err(error.within("cannot read facts")));
                    }
                }
                _ => self.flush().await?,
            }
            cleared.push(blocker);
        }
    }
}

impl Viewpoint {
    /// Whether the task's tags are chosen. An import is entered either way, since its tasks have tags of their own.
    pub fn selects(&self, task: &Task) -> bool {
        match &task.action {
            Action::Meta(Meta::EndOfSection) => true,
            Action::Include(include) if include.is_import => true,
            _ => self.stage.fleet.options.tags.select(&task.keywords.tags(|| self.scope(task))),
        }
    }
}
