//! A task's module and its arguments, in any of the ways that they are written.
//!
//! `key=value` text is split here, before it is rendered, so that no variable can add an argument.

use crate::error::Result;
use crate::source::Place;
use crate::template::literals::unquote;
use crate::yaml::{Data, Node};

/// Modules that take free text: the parameter that gets it, and the `key=` words that are options and not part of it.
/// Where none are listed, every such word is an option.
const FREE_FORM: [(&[&str], &str, &[&str]); 3] = [
    (
        &["command", "shell", "raw", "script"],
        "cmd",
        &["creates", "removes", "chdir", "executable", "stdin", "stdin_add_newline", "strip_empty_ends"],
    ),
    (&["include_tasks", "import_tasks", "include", "include_vars"], "file", &[]),
    (&["include_role", "import_role"], "name", &[]),
];

#[derive(Clone, Debug)]
pub struct Call {
    /// The module's name as written.
    pub module: String,
    /// What yields the name, as in `action: "{{ ansible_pkg_mgr }}"`.
    pub template: Option<Node>,
    pub place: Place,
    /// Mappings, or templates that yield one. Later ones win.
    pub arguments: Vec<Node>,
}

impl Call {
    pub(super) fn read(module: &Node, written: &Node, args: Option<&Node>) -> Result<Call> {
        let name = module.text("a module's name")?;
        let own = match written.data() {
            Data::Map(_) => Some(written.clone()),
            _ if written.is_null() => None,
            Data::List(_) => {
                return Err(written.error(format!("the arguments of `{name}` must be a mapping, not a list")));
            }
            _ => Some(split_text(&name, written)?),
        };
        Ok(Call {
            module: name,
            template: module.is_dynamic().then(|| module.clone()),
            place: module.place().clone(),
            arguments: args.cloned().into_iter().chain(own).collect(),
        })
    }

    /// A call that the user did not write, such as the one that gathers facts.
    pub(super) fn implied<'a>(
        module: &str,
        arguments: impl IntoIterator<Item = (&'a str, Node)>,
        place: &Place,
    ) -> Call {
        let pairs = arguments.into_iter().map(|(name, value)| (Node::scalar(name, place), value));
        Call {
            module: module.into(),
            template: None,
            place: place.clone(),
            arguments: vec![Node::mapping(pairs, place)],
        }
    }

    /// The module and the arguments of `action: copy src=a` or `action: {module: copy, src: a}`.
    pub(super) fn split_action(action: &Node) -> Result<(Node, Node)> {
        let line = action.get("module").unwrap_or(action);
        let text = line.text("`action`")?;
        let (module, rest) = text.trim().split_at(words(text.trim()).first().map_or(0, |word| word.end));
        let (module, rest) = (Node::written(module, line.place()), Node::written(rest.trim_start(), line.place()));
        let Data::Map(entries) = action.data() else { return Ok((module, rest)) };
        let in_line = split_text(&module.text("")?, &rest)?;
        let beside = entries.values().filter(|(key, _)| !matches!(key.as_str(), Some("module" | "args")));
        let nested = action.get("args").map(|args| args.pairs("`args`")).transpose()?.into_iter().flatten();
        Ok((module, Node::mapping(nested.chain(in_line.pairs("arguments")?).chain(beside).cloned(), action.place())))
    }

    /// The key and value of an argument, if it is written out.
    pub fn argument(&self, name: &str) -> Option<&(Node, Node)> {
        self.arguments.iter().rev().find_map(|arguments| arguments.entry(name))
    }
}

/// `a=1 b="two words"` as a mapping of texts.
pub fn key_values(written: &Node) -> Result<Node> {
    split_text("-e", written)
}

fn split_text(module: &str, written: &Node) -> Result<Node> {
    let short = module.rsplit('.').next().unwrap_or(module);
    let free_form = FREE_FORM.iter().find(|(modules, ..)| modules.contains(&short));
    let (text, place) = (written.text("arguments")?, written.place());
    let node = |text: &str| if written.is_dynamic() { Node::written(text, place) } else { Node::scalar(text, place) };
    let (mut pairs, mut free, mut copied) = (Vec::new(), String::new(), 0);
    for word in words(&text) {
        let listed = free_form.map_or(&[][..], |form| form.2);
        let is_option = |key: &str| {
            if listed.is_empty() { !key.is_empty() && !key.contains(['"', '\'', '(']) } else { listed.contains(&key) }
        };
        match text[word.clone()].split_once('=') {
            Some((key, value)) if is_option(key) => pairs.push((node(key), node(&unquote(value)))),
            _ => free.push_str(&text[if free.is_empty() { word.start } else { copied }..word.end]),
        }
        copied = word.end;
    }
    match free_form {
        _ if free.is_empty() => {}
        Some((_, parameter, _)) => {
            // A here-document on the last line needs its line ending.
            free.extend(text.ends_with('\n').then_some('\n'));
            pairs.push((node(parameter), node(&free)));
        }
        None if pairs.is_empty() && free.starts_with("{{") => return Ok(written.clone()),
        None => return Err(written.error(format!("`{module}` takes `name=value` arguments, and `{free}` is not one"))),
    }
    Ok(Node::mapping(pairs, place))
}

/// The stretches between blanks, where quotes and template tags hold a word together.
fn words(text: &str) -> Vec<std::ops::Range<usize>> {
    let (bytes, mut found) = (text.as_bytes(), Vec::new());
    let (mut start, mut at) = (0, 0);
    while at < bytes.len() {
        let closer = |closer: &str| text[at + 1..].find(closer).map(|distance| at + distance + closer.len());
        at = match bytes[at..] {
            [b'\\', b'"' | b'\'' | b'\\', ..] => at + 1,
            [b'{', b'{', ..] => closer("}}").unwrap_or(at),
            [b'{', b'%', ..] => closer("%}").unwrap_or(at),
            [quote @ (b'"' | b'\''), ..] => closing_quote(bytes, at, quote).unwrap_or(at),
            [blank, ..] if blank.is_ascii_whitespace() => {
                found.extend((start < at).then_some(start..at));
                start = at + 1;
                at
            }
            _ => at,
        } + 1;
    }
    found.extend((start < bytes.len()).then_some(start..bytes.len()));
    found
}

fn closing_quote(bytes: &[u8], open: usize, quote: u8) -> Option<usize> {
    let mut in_tag = false;
    (open + 1..bytes.len()).find(|&at| {
        in_tag = (in_tag || bytes[at..].starts_with(b"{{")) && !bytes[at..].starts_with(b"}}");
        bytes[at] == quote && bytes[at - 1] != b'\\' && !in_tag
    })
}
