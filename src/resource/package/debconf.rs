//! `debconf`.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;

use super::dpkg::control_field;
use crate::error::Result;
use crate::host::{Diff, Difference, Fact, Host, Plan, Planned, Planner, Probe, planner};
use crate::remote::Script;
use crate::resource::{Controller, Module};
use crate::secret::{self, MASK};
use crate::template::Value;
use crate::template::value::one_or_many;
use crate::yaml::boolean;
use crate::{bail, fields, sh};

/// Every question. debconf's own tools take a tenth of a second each, so its files are read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Questions;

#[derive(Clone, Default, PartialEq)]
struct Answer {
    value: Option<String>,
    owners: Vec<String>,
    is_seen: bool,
    is_password: bool,
}

type Answers = BTreeMap<String, Answer>;

fn parse(text: &[u8], is_password: bool) -> Answers {
    let answer = |paragraph: &str| {
        let list = |name| control_field(paragraph, name).unwrap_or_default().split(", ").map(str::to_owned);
        let value = control_field(paragraph, "Value").map(str::to_owned);
        let is_seen = list("Flags").any(|flag| flag == "seen");
        let answer = Answer { value, owners: list("Owners").collect(), is_seen, is_password };
        Some((control_field(paragraph, "Name")?.to_owned(), answer))
    };
    text.to_str_lossy().split("\n\n").filter_map(answer).collect()
}

impl Fact for Questions {
    type State = Arc<Answers>;

    fn probes(facts: &[Questions]) -> Vec<Probe<Questions>> {
        let passwords = sh!("_file=/var/cache/debconf/passwords.dat; [ ! -r $_file ] || cat $_file");
        vec![Probe::shell(facts, [sh!("cat /var/cache/debconf/config.dat"), passwords], |_, [plain, passwords]| {
            let mut answers = parse(plain.success()?, false);
            answers.extend(parse(passwords.success()?, true));
            Ok(vec![Ok(Arc::new(answers))])
        })]
    }

    fn differences(&self, predicted: &Arc<Answers>, found: &Arc<Answers>) -> Vec<Difference> {
        let difference = |(name, answer): (&String, &Answer)| {
            let found = found.get(name).cloned().unwrap_or_default();
            let field = format!("the answer to {name}");
            (answer.value.is_some() && found.value != answer.value).then(|| Difference {
                field,
                predicted: answer.shown(),
                found: found.shown(),
            })
        };
        predicted.iter().filter_map(difference).collect()
    }
}

impl Answer {
    fn shown(&self) -> String {
        if self.is_password { MASK.into() } else { self.value.clone().unwrap_or_default() }
    }
}

choices! {
    pub enum Type {
        Boolean = "boolean", Error = "error", Multiselect = "multiselect", Note = "note", Password = "password",
        Seen = "seen", Select = "select", Text = "text", String = "string", Title = "title",
    }
}

parameters! {
    /// Answers a question that a Debian package asks when it is installed. Returns `current` and `previous`.
    pub struct Debconf {
        /// The package.
        name | pkg: String,
        /// The question. Without it, the package's answers are only returned.
        question | selection | setting: Option<String>,
        /// The answer, which for `multiselect` may be a list.
        value | answer: Option<Value>,
        /// The question's type.
        vtype: Option<Type>,
        /// Leave the question marked as not yet asked.
        unseen: bool = false,
    }
}

impl Module for Debconf {
    const NAMES: &[&str] = &["ansible.builtin.debconf"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let setting = match (&self.question, self.vtype, &self.value) {
            (None, None, None) => None,
            (Some(question), Some(kind), Some(value)) => Some((question.clone(), kind, spelled(kind, value)?)),
            _ => bail!("`question`, vtype and value must be given together"),
        };
        let is_word = |word: &String| !word.is_empty() && !word.contains(char::is_whitespace);
        if !is_word(&self.name) || !self.question.iter().all(is_word) {
            bail!("`name` and question must each be one word");
        }
        Ok(planner(move |host| {
            let answers = host.get(&Questions)?;
            if let Some((question, kind, value)) = &setting
                && !is_answered(answers.get(question), *kind, value)
            {
                return self.answer(host, answers, question, *kind, value);
            }
            let own = answers.iter().filter(|(_, answer)| answer.owners.contains(&self.name));
            let current = Value::from_pairs(own.map(|(question, answer)| (question.clone(), answer.shown())));
            Plan::returning(fields! {"current" => current, "msg" => ""})
        }))
    }
}

/// The value as debconf stores it.
fn spelled(kind: Type, value: &Value) -> Result<String> {
    let text = match kind {
        Type::Boolean | Type::Seen => boolean(value).ok_or("`value` must be true or false")?.to_string(),
        Type::Multiselect => one_or_many(value).iter().map(Value::to_string).collect::<Vec<_>>().join(", "),
        _ => value.to_string().trim().into(),
    };
    if kind == Type::Password {
        secret::register(&text);
    }
    if text.contains(['\n', '\r']) || text.ends_with('\\') {
        bail!("`value` must be one line that does not end in a backslash");
    }
    Ok(text)
}

fn is_answered(answer: Option<&Answer>, kind: Type, value: &str) -> bool {
    let choices =
        |text: &str| text.split(',').map(|one| one.trim().to_owned()).collect::<std::collections::BTreeSet<_>>();
    answer.is_some_and(|answer| match (kind, &answer.value) {
        (Type::Seen, _) => answer.is_seen.to_string() == value,
        (Type::Multiselect, Some(found)) => choices(found) == choices(value),
        (_, found) => found.as_deref() == Some(value),
    })
}

impl Debconf {
    fn answer(
        &self,
        host: &mut Host<'_>,
        before: Arc<Answers>,
        question: &str,
        kind: Type,
        value: &str,
    ) -> Planned<Plan> {
        let mut old = before.get(question).cloned().unwrap_or_default();
        old.is_password |= kind == Type::Password;
        let mut new = match kind {
            Type::Seen => Answer { is_seen: value == "true", ..old.clone() },
            _ => Answer { value: Some(value.into()), is_seen: old.is_seen || !self.unseen, ..old.clone() },
        };
        new.owners.push(self.name.clone());
        let line = format!("{} {question} {kind} {value}\n", self.name);
        let flag = if self.unseen { sh!("--unseen") } else { Script::default() };
        host.write(sh!("{} | debconf-set-selections {}", Script::printing(line.as_bytes()), flag));
        host.show(Diff::new(question).note(match kind {
            Type::Seen => format!("seen -> {value}"),
            _ => format!("'{}' -> '{}'", old.shown(), new.shown()),
        }));
        let [previous, current] = [&old, &new].map(|answer| Value::from_pairs([(question, answer.shown())]));
        let mut after = (*before).clone();
        after.insert(question.into(), new);
        host.predict(Questions, before, Arc::new(after));
        Plan::returning(fields! {"previous" => previous, "current" => current, "msg" => ""})
    }
}
