//! The items of a task's loop.

use std::sync::Arc;
use std::time::Duration;

use crate::error::{Kind, Result};
use crate::playbook::{Keyword, Keywords};
use crate::resource::parameters::{Expression, Record};
use crate::template::value::{Fields, is_list, one_or_many, type_name};
use crate::template::{Scope, Value, Vars};
use crate::yaml::Node;
use crate::{fields, parameters};

/// One turn of a task.
#[derive(Clone, Default)]
pub struct Turn {
    /// The loop's variables, which also go into the result.
    pub bound: Fields,
    pub label: Option<String>,
    /// How long to wait before it.
    pub pause: Duration,
    /// What ends the loop after it.
    pub break_when: Option<Node>,
}

parameters! {
    /// What `loop_control` says.
    struct Control {
        /// The variable that holds the item.
        loop_var: String = "item",
        /// A variable for the item's index.
        index_var: Option<String>,
        /// What to show for the item.
        label: Option<Expression>,
        /// Seconds to wait between items.
        pause: f64 = 0,
        /// Define `ansible_loop`.
        extended: bool = false,
        /// Put all items in it.
        extended_allitems: bool = true,
        /// Ends the loop after an item.
        break_when: Option<Expression>,
    }
}

impl Turn {
    pub fn scope(&self, scope: Scope) -> Scope {
        if self.bound.is_empty() { scope } else { scope.with(Vars::from(self.bound.clone())) }
    }
}

fn items(keywords: &Keywords, scope: &Scope) -> Result<Option<Vec<Value>>> {
    if let Some((lookup, terms)) = &keywords.with {
        return scope.loop_with(lookup, terms).map(Some);
    }
    let Some(node) = keywords.get(Keyword::Loop) else { return Ok(None) };
    match scope.render(node)? {
        items if is_list(&items) => Ok(Some(one_or_many(&items))),
        other => Err(node.error(format!("`loop` needs a list, but this is {}", type_name(&other)))),
    }
}

/// `None` for a task without a loop.
pub fn turns(keywords: &Keywords, scope: &Scope) -> Result<Option<Vec<Turn>>> {
    let items = match items(keywords, scope) {
        Ok(Some(items)) => items,
        Ok(None) => return Ok(None),
        Err(error) if matches!(error.kind, Kind::Blocked(_)) => return Err(error),
        // `when: list is defined` guards the loop too.
        Err(error) => match scope.first_false(keywords.each(Keyword::When)) {
            Ok(Some(_)) => return Ok(None),
            Err(blocked) if matches!(blocked.kind, Kind::Blocked(_)) => return Err(blocked),
            _ => return Err(error),
        },
    };
    let written = keywords.get(Keyword::LoopControl);
    let control = super::job::arguments(Control::schema(), written.into_iter(), scope)
        .and_then(|control| Control::from_mapping(&control));
    let control = control.map_err(|error| if let Some(node) = written { error.at(node.place()) } else { error })?;
    let (all, name): (Value, Arc<str>) = (items.clone().into(), control.loop_var.as_str().into());
    let turn = |(index, item): (usize, &Value)| {
        let mut bound = fields! {name.clone() => item, "ansible_loop_var" => &name};
        bound.extend(
            control.index_var.iter().flat_map(|name| fields! {name.as_str() => index, "ansible_index_var" => name}),
        );
        bound.extend(
            control
                .extended
                .then(|| ("ansible_loop".into(), progress(&items, index, control.extended_allitems.then_some(&all)))),
        );
        let pause = Duration::try_from_secs_f64(control.pause).ok().filter(|_| index > 0).unwrap_or_default();
        let mut turn =
            Turn { bound, label: None, pause, break_when: control.break_when.clone().map(|conditions| conditions.0) };
        // A label that fails must not show the item, which it may be there to hide.
        let label = control
            .label
            .as_ref()
            .map(|Expression(label)| turn.scope(scope.clone()).render(label).unwrap_or_else(|_| label.literal()));
        turn.label = Some(label.as_ref().unwrap_or(item).to_string());
        turn
    };
    Ok(Some(items.iter().enumerate().map(turn).collect()))
}

fn progress(items: &[Value], index: usize, all: Option<&Value>) -> Value {
    let length = items.len();
    let mut progress = fields! {
        "index" => index + 1, "index0" => index, "first" => index == 0, "last" => index + 1 == length, "length" => length,
        "revindex" => length - index, "revindex0" => length - index - 1,
    };
    let optional = [
        ("allitems", all),
        ("nextitem", items.get(index + 1)),
        ("previtem", index.checked_sub(1).map(|before| &items[before])),
    ];
    progress.extend(optional.into_iter().filter_map(|(name, value)| Some((name.into(), value?.clone()))));
    Value::from_pairs(progress)
}
