//! The items of a task's loop.

use crate::error::{Kind, Result};
use crate::fields;
use crate::playbook::{Keyword, Keywords};
use crate::template::Scope;
use crate::template::value::{Fields, is_list, one_or_many, type_name};

/// One turn of a task.
#[derive(Clone, Default)]
pub struct Turn {
    /// The loop's variables, which also go into the result.
    pub bound: Fields,
    pub label: Option<String>,
}

/// `None` for a task without a loop.
pub fn turns(keywords: &Keywords, scope: &Scope) -> Result<Option<Vec<Turn>>> {
    let Some(node) = keywords.get(Keyword::Loop) else { return Ok(None) };
    let items = match scope.render(node) {
        // `when: list is defined` guards the loop too.
        Err(error)
            if error.kind == Kind::Undefined
                && matches!(scope.first_false(keywords.each(Keyword::When)), Ok(Some(_))) =>
        {
            return Ok(None);
        }
        other => other?,
    };
    if !is_list(&items) {
        return Err(node.error(format!("`loop` needs a list, but this is {}", type_name(&items))));
    }
    let turn = |item: crate::template::Value| Turn {
        label: Some(item.to_string()),
        bound: fields! {"item" => item, "ansible_loop_var" => "item"},
    };
    Ok(Some(one_or_many(&items).into_iter().map(turn).collect()))
}
