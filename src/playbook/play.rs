//! Reads a playbook into plays.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::keywords::{HANDLER, PLAY, TASK};
use super::task::read_tasks;
use super::{Keyword, Keywords, Tasks};
use crate::error::{Error, Result};
use crate::source::Place;
use crate::template::Vars;
use crate::yaml::{self, Node};

pub struct Play {
    pub place: Place,
    /// The playbook's folder, in full.
    pub folder: PathBuf,
    pub hosts: Node,
    pub keywords: Keywords,
    pub vars: Vec<Arc<Vars>>,
    pub tasks: Tasks,
    pub handlers: Tasks,
}

pub fn load(path: &Path) -> Result<Vec<Arc<Play>>> {
    let tree = yaml::load(path)?;
    let full = std::path::absolute(path).map_err(|error| Error::unreadable(path, error))?;
    let folder = full.parent().unwrap_or(&full);
    let plays = tree.items("a playbook").map_err(|error| error.hint("start each play with `- hosts:`"))?;
    if plays.is_empty() {
        return Err(tree.error("this playbook has no plays"));
    }
    plays.iter().map(|play| read_play(play, folder).map(Arc::new)).collect()
}

fn read_play(node: &Node, folder: &Path) -> Result<Play> {
    let mut keywords = Keywords::default();
    keywords.search = [folder.to_owned()].into();
    let mut keywords = keywords.enter_strictly(node, PLAY, "a play")?;
    let hosts = keywords.get(Keyword::Hosts).ok_or_else(|| node.error("this play has no `hosts`"))?.clone();
    let vars = std::mem::take(&mut keywords.vars);
    let tasks = read_tasks(&keywords, Keyword::Tasks, TASK)?;
    let handlers = read_tasks(&keywords, Keyword::Handlers, TASK | HANDLER)?;
    Ok(Play { place: node.place().clone(), folder: folder.into(), hosts, keywords, vars, tasks, handlers })
}
