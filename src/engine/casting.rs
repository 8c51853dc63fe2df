//! What is settled before a play starts: its prompts, its hosts, their order and their batches.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Options;
use super::event::Event;
use super::fleet::Fleet;
use super::stage::Stage;
use super::variables::Viewpoint;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::inventory::{HostId, Inventory};
use crate::playbook::{Keyword, Play};
use crate::resource::parameters::{Parameter, choose};
use crate::template::value::{one_or_many, pairs};
use crate::template::{Crypt, Dice, Value, Vars};
use crate::{bail, parameters, prompt};

type Hosts = Vec<Arc<str>>;

parameters! {
    /// One entry of `vars_prompt`.
    struct Prompt {
        /// The variable.
        name: String,
        /// The question.
        prompt: Option<String>,
        /// What an empty answer stands for.
        default: Option<Value>,
        /// Hide what is typed.
        private: bool = true,
        /// Ask twice.
        confirm: bool = false,
        /// Hash the answer by this scheme.
        encrypt: Option<String>,
        /// The salt of the hash.
        salt: Option<String>,
        /// The length of a random salt.
        salt_size: u16 = 16,
    }
}

impl Prompt {
    fn ask(&self) -> Result<Value> {
        let question = self.prompt.as_ref().unwrap_or(&self.name);
        let typed = loop {
            let typed = prompt::ask(question, self.private);
            if !self.confirm || typed == prompt::ask(&format!("confirm {question}"), self.private) {
                break typed;
            }
        };
        let answer = match (typed, &self.default) {
            (Some(typed), default) if !typed.is_empty() || default.is_none() => typed.into(),
            (_, Some(default)) => default.clone(),
            _ => {
                return Err(Error::new(format!("there is no terminal to ask for {}", self.name))
                    .hint(format!("pass -e {}=...", self.name)));
            }
        };
        let Some(scheme) = self.encrypt.clone() else { return Ok(answer) };
        Crypt {
            password: answer.to_string(),
            scheme,
            salt: self.salt.clone(),
            salt_size: self.salt_size.into(),
            rounds: None,
            ident: "2b".into(),
        }
        .hash()
        .map(Value::from)
    }
}

/// Asks for each `vars_prompt` that `-e` has not answered.
pub fn answers(view: &Viewpoint) -> Result<Vars> {
    let mut answers = Vars::default();
    for node in view.stage.play.keywords.each(Keyword::VarsPrompt) {
        // An answer is never a template, so `unsafe` says nothing new.
        let entry = pairs(&view.play_scope().with(answers.clone()).render(node)?)
            .filter(|(key, _)| key.as_str() != Some("unsafe"));
        let prompt = Prompt::read(&Value::from_pairs(entry)).map_err(|error| error.at(node.place()))?;
        if !view.stage.fleet.options.extra_vars.0.contains_key(prompt.name.as_str()) {
            let (memory, place) = (view.stage.fleet.options.answers.clone().unwrap_or_default(), node.place());
            let known = memory.lock().get(place.to_string().as_str()).cloned();
            let answer = known.map_or_else(|| prompt.ask().map_err(|error| error.at(place)), Ok)?;
            memory.lock().insert(place.to_string().into(), answer.clone());
            answers.set(&prompt.name, answer);
        }
    }
    Ok(answers)
}

fn select(fleet: &Fleet, pattern: &str) -> Result<IndexSet<HostId>> {
    let selection = fleet.inventory().select(pattern)?;
    selection.unmatched.into_iter().for_each(|warning| fleet.tell(Event::Warning(warning)));
    Ok(selection.hosts)
}

fn choice(view: &Viewpoint, keyword: Keyword, words: &[&'static str]) -> Result<Option<&'static str>> {
    let Some(node) = view.stage.play.keywords.get(keyword) else { return Ok(None) };
    let word = view.play_scope().render(node)?.to_string();
    Ok(Some(
        words[choose(&word.trim_start_matches("ansible.builtin.").into(), words)
            .map_err(|error| error.at(node.place()))?],
    ))
}

/// The play's name and its hosts, in their order.
pub fn choose_hosts(view: &Viewpoint) -> Result<(String, Hosts)> {
    let (scope, Stage { fleet, play, .. }) = (view.play_scope(), &*view.stage);
    let pattern =
        one_or_many(&scope.render(&play.hosts)?).iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    let mut chosen = select(fleet, &pattern).map_err(|error| error.at(play.hosts.place()))?;
    if let Some(limit) = &fleet.options.limit {
        let allowed = select(fleet, limit)?;
        if allowed.is_empty() {
            bail!("`--limit` leaves no hosts");
        }
        chosen.retain(|host| allowed.contains(host));
    }
    let inventory = fleet.inventory();
    let mut hosts: Hosts = chosen.iter().map(|&host| inventory.host_name(host).clone()).collect();
    match choice(view, Keyword::Order, &["inventory", "reverse_inventory", "sorted", "reverse_sorted", "shuffle"])? {
        Some("reverse_inventory") => hosts.reverse(),
        Some("sorted") => hosts.sort(),
        Some("reverse_sorted") => hosts.sort_by(|a, b| b.cmp(a)),
        Some("shuffle") => hosts.sort_by_cached_key(|_| Dice::new(None).below(u32::MAX.into())),
        _ => {}
    }
    let name =
        play.keywords.get(Keyword::Name).map(|name| scope.render(name).unwrap_or_else(|_| name.literal()).to_string());
    Ok((name.unwrap_or(pattern), hosts))
}

/// A play's name and hosts, without running anything.
pub fn list_hosts(play: &Arc<Play>, inventory: &Inventory, options: &Options) -> Result<(String, Hosts)> {
    let fleet = Arc::new(Fleet::new(inventory.clone(), options.clone(), tokio::sync::mpsc::unbounded_channel().0));
    let mut view = Viewpoint::of_play(&Arc::new(Stage::new(&fleet, play, &Arc::default())?));
    view.load_files()?;
    choose_hosts(&view)
}

pub fn waits_for_others(view: &Viewpoint) -> Result<bool> {
    let own = choice(view, Keyword::Strategy, &["linear", "free", "host_pinned", "mitogen_linear", "mitogen_free"])?
        .map(str::to_owned);
    Ok(own.or_else(|| Config::current().text(config::STRATEGY)).is_none_or(|strategy| strategy.ends_with("linear")))
}

/// The last size of `serial` holds for all that remain. There is always one batch, if an empty one.
pub fn batches(view: &Viewpoint, hosts: Hosts) -> Result<Vec<Hosts>> {
    let Some(node) = view.stage.play.keywords.get(Keyword::Serial).filter(|_| !hosts.is_empty()) else {
        return Ok(vec![hosts]);
    };
    let size = |written: &Value| match written.to_string().strip_suffix('%') {
        Some(share) => f64::read(&share.into()).map(|share| ((share / 100.0 * hosts.len() as f64) as usize).max(1)),
        None => {
            i64::read(written).map(|size| usize::try_from(size).ok().filter(|&size| size > 0).unwrap_or(usize::MAX))
        }
    };
    let sizes = one_or_many(&view.play_scope().render(node)?)
        .iter()
        .map(size)
        .collect::<Result<Vec<_>>>()
        .map_err(|error| error.at(node.place()))?;
    let mut rest = hosts.iter().cloned();
    let sizes = sizes.iter().chain(std::iter::repeat(sizes.last().unwrap_or(&usize::MAX)));
    Ok(sizes.map(|&size| rest.by_ref().take(size).collect::<Hosts>()).take_while(|batch| !batch.is_empty()).collect())
}
