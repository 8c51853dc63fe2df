//! Builds nodes from the parser's events: types, tags, aliases and merge keys.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, Tag};
use itertools::Itertools;
use minijinja::Value;

use super::{Data, Node, plain_scalar};
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::source::{Place, Source};

/// How many values aliases may add to one file.
const MAX_ALIASED_NODES: usize = 5_000_000;
const MAX_DEPTH: usize = 128;

pub fn load(path: &Path) -> Result<Node> {
    parse(&Source::read(path).map_err(|error| Error::unreadable(path, error))?)
}

/// The file's one document; null if it has none.
pub fn parse(source: &Arc<Source>) -> Result<Node> {
    let mut documents = parse_all(source)?.into_iter().filter(|document| !document.is_null());
    let first = documents.next().unwrap_or_else(|| Node::scalar((), &source.line(1)));
    match documents.next() {
        Some(second) => Err(second.error("a second YAML document starts here").hint("remove the `---` above it")),
        None => Ok(first),
    }
}

pub fn parse_all(source: &Arc<Source>) -> Result<Vec<Node>> {
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
    };
    let mut tree = Tree::default();
    for event in Parser::new_from_str_with_options(&source.text, options) {
        let (event, span) = event.map_err(|error| syntax_error(source, &error))?;
        tree.take(event, place_of(source, &span))?;
    }
    Ok(tree.documents)
}

fn place_of(source: &Arc<Source>, span: &Span) -> Place {
    let start = span.start.byte_offset().unwrap_or(0);
    Place { source: source.clone(), line: span.start.line(), bytes: start..span.end.byte_offset().unwrap_or(start) }
}

fn syntax_error(source: &Arc<Source>, error: &ScanError) -> Error {
    let line = source.line(error.marker().line());
    let bytes = error.marker().byte_offset().map_or(line.bytes.clone(), |at| at..at);
    let failure = Error::new(format!("invalid YAML: {}", error.info())).at(&Place { bytes, ..line.clone() });
    match source.text.get(line.bytes) {
        Some(text) if text.contains(": {{") || text.starts_with("- {{") => failure.hint(QUOTE_TEMPLATES),
        _ => failure,
    }
}

const QUOTE_TEMPLATES: &str = "a value that starts with `{{` must be quoted: \"{{ name }}\"";

/// A list or mapping whose end has not come yet.
struct Open {
    is_mapping: bool,
    children: Vec<Node>,
    anchor: usize,
    place: Place,
    /// Under `!unsafe` nothing is a template.
    literal: bool,
}

#[derive(Default)]
struct Tree {
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    aliased: usize,
}

impl Tree {
    fn take(&mut self, event: Event<'_>, place: Place) -> Result<()> {
        let is_mapping = matches!(event, Event::MappingStart { .. });
        let literal = self.open.last().is_some_and(|open| open.literal);
        let is_key = self.open.last().is_some_and(|open| open.is_mapping && open.children.len() % 2 == 0);
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if place.source.secrecy == crate::source::Secrecy::Sealed
                    && !is_key
                    && super::boolean(&value.as_ref().into()).is_none()
                {
                    crate::secret::register(&value);
                }
                (scalar(&value, style, &tag_name(tag.as_deref()), literal, &place)?, anchor_id)
            }
            Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                let literal = match tag_name(tag.as_deref()).as_str() {
                    "" | "!!seq" | "!!map" | "!!set" | "!!omap" => literal,
                    "!unsafe" => true,
                    other => return Err(unknown_tag(other, &place)),
                };
                self.open.push(Open { is_mapping, children: Vec::new(), anchor: anchor_id, place, literal });
                return Ok(());
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(open) if open.is_mapping => (mapping(&open.children, &open.place)?, open.anchor),
                Some(open) => (Node::new(Data::List(open.children), open.place), open.anchor),
                None => return Ok(()),
            },
            Event::Alias { anchor_id, .. } => (self.alias(anchor_id, &place)?, 0),
            _ => return Ok(()),
        };
        if node.size_and_depth().1 > MAX_DEPTH {
            return Err(node.error(format!("this is nested more than {MAX_DEPTH} levels deep")));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        self.open.last_mut().map_or(&mut self.documents, |open| &mut open.children).push(node);
        Ok(())
    }

    fn alias(&mut self, anchor: usize, place: &Place) -> Result<Node> {
        let node =
            self.anchors.get(&anchor).ok_or_else(|| Error::new("this alias is inside its own anchor").at(place))?;
        self.aliased = self.aliased.saturating_add(node.size_and_depth().0);
        if self.aliased > MAX_ALIASED_NODES {
            return Err(Error::new(format!("aliases expand to more than {MAX_ALIASED_NODES} values")).at(place));
        }
        Ok(node.clone())
    }
}

fn tag_name(tag: Option<&Tag>) -> String {
    tag.map(|tag| tag.core_suffix().map_or_else(|| tag.original(), |name| format!("!!{name}"))).unwrap_or_default()
}

fn unknown_tag(tag: &str, place: &Place) -> Error {
    Error::new(format!("unknown YAML tag `{tag}`")).at(place).hint("quote a value that starts with `!`")
}

fn scalar(text: &str, style: ScalarStyle, tag: &str, literal: bool, place: &Place) -> Result<Node> {
    let mistyped = || Error::new(format!("this is not a valid {tag}")).at(place);
    let typed = match tag {
        "" | "!" if matches!(style, ScalarStyle::Plain { .. }) => plain_scalar(text),
        "" | "!" | "!!str" | "!!timestamp" => None,
        "!unsafe" => Some(Value::from(text)),
        "!vault" | "!vault-encrypted" => return Ok(Node::new(Data::Vault(text.into()), place.clone())),
        "!!float" => Some(Value::from(text.parse::<f64>().map_err(|_| mistyped())?)),
        "!!int" | "!!bool" | "!!null" => Some(plain_scalar(text).ok_or_else(mistyped)?),
        "!!binary" => {
            let packed: String = text.split_whitespace().collect();
            Some(Value::from_bytes(data_encoding::BASE64.decode(packed.as_bytes()).map_err(|_| mistyped())?))
        }
        other => return Err(unknown_tag(other, place)),
    };
    Ok(match typed {
        Some(value) => Node::scalar(value, place),
        None if literal => Node::scalar(text, place),
        None => Node::written(text, place),
    })
}

/// Own keys win over merged ones, and an earlier merged mapping over a later one.
fn mapping(children: &[Node], place: &Place) -> Result<Node> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for [key, value] in children.as_chunks::<2>().0 {
        match key.data() {
            Data::Map(_) | Data::List(_) => {
                return Err(key.error("a key must be a single value").hint(QUOTE_TEMPLATES));
            }
            _ if key.as_str() == Some("<<") => {
                for other in value.one_or_many().iter().rev() {
                    merged.extend(other.pairs("what `<<` merges")?.cloned());
                }
            }
            _ => own.push((key.clone(), value.clone())),
        }
    }
    own.iter().map(|(key, _)| key).duplicates_by(|key| key.literal()).try_for_each(repeated_key)?;
    Ok(Node::mapping(merged.into_iter().chain(own), place))
}

fn repeated_key(key: &Node) -> Result<()> {
    let complaint = key.error(format!("`{}` is given twice in this mapping", key.literal()));
    match Config::current().text(config::DUPLICATE_KEY).as_deref() {
        // Text without a path is data, as for `from_yaml`.
        _ if key.place().source.path.as_os_str().is_empty() => {}
        Some("ignore") => {}
        Some("error") => return Err(complaint.hint("remove one")),
        _ => crate::warning::raise(complaint.hint("the last one counts; remove the other")),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Node> {
        parse(&Source::new("t.yml", text))
    }

    #[test]
    fn quoting_decides_the_type() {
        let node = read("\u{feff}---\r\na: [yes, 'yes', 0644, '0644', ~]\r\nb:\r\n").unwrap();
        assert_eq!(node.literal().to_string(), "{'a': [True, 'yes', 420, '0644', None], 'b': None}");
    }

    #[test]
    fn own_keys_win_over_merged_ones() {
        let node = read("a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: [*a, *b]}").unwrap();
        assert_eq!(node.get("c").unwrap().literal().to_string(), "{'x': 1, 'z': 2, 'y': 3}");
    }

    #[test]
    fn unsafe_text_is_no_template() {
        let node = read("a: !unsafe '{{ x }}'\nb: !unsafe ['{{ x }}']").unwrap();
        assert!(!node.is_dynamic());
    }

    #[test]
    fn errors_have_a_line_and_a_hint() {
        let error = read("a: 1\nb: {{ x }}\n").unwrap_err();
        assert_eq!((error.place.unwrap().line, error.hint.as_deref()), (2, Some(QUOTE_TEMPLATES)));
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, vec![format!("*a{n}"); 10].join(","));
        let text = "a0: &a0 x\n".to_owned() + &(0..12).map(level).collect::<String>();
        assert!(read(&text).unwrap_err().message.contains("aliases expand"));
    }
}
