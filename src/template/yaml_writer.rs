//! YAML laid out as `to_yaml` lays it out in Ansible: the same quoting, indentation and folding.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::value::{is_list, is_mapping, one_or_many, pairs, printed};
use crate::yaml::plain_scalar;

pub struct Style {
    pub indent: usize,
    /// Lines are folded at the first chance past this column.
    pub width: usize,
    /// Whether collections go on one line. Left open, those that hold only scalars do.
    pub flow: Option<bool>,
    pub explicit_start: bool,
}

impl Style {
    /// For files that people edit: block style, and no folding.
    pub const READABLE: Style = Style { indent: 2, width: usize::MAX, flow: Some(false), explicit_start: false };
}

pub fn dump(value: &Value, style: &Style) -> String {
    let mut writer = Writer { style, text: if style.explicit_start { "---".into() } else { String::new() } };
    if writer.is_block(value) {
        writer.text.extend(style.explicit_start.then_some('\n'));
        writer.block(value, 0);
    } else {
        writer.text.extend(style.explicit_start.then_some(' '));
        writer.inline(value, style.indent, false);
    }
    writer.text + "\n"
}

struct Writer<'a> {
    style: &'a Style,
    text: String,
}

fn entries(collection: &Value) -> Vec<(Option<Value>, Value)> {
    match is_mapping(collection) {
        true => pairs(collection).map(|(key, value)| (Some(key), value)).collect(),
        false => one_or_many(collection).into_iter().map(|item| (None, item)).collect(),
    }
}

fn is_collection(value: &Value) -> bool {
    is_list(value) || is_mapping(value)
}

impl Writer<'_> {
    fn column(&self) -> usize {
        self.text.chars().rev().take_while(|&c| c != '\n').take(self.style.width.min(4096) + 1).count()
    }

    fn is_past_width(&self) -> bool {
        self.style.width < 4096 && self.column() > self.style.width
    }

    fn new_line(&mut self, margin: usize) {
        self.text.push('\n');
        self.text.push_str(&" ".repeat(margin));
    }

    fn is_block(&self, value: &Value) -> bool {
        let is_nested = || entries(value).iter().any(|(_, item)| is_collection(item));
        is_collection(value) && value.len() != Some(0) && self.style.flow.map_or_else(is_nested, |flow| !flow)
    }

    /// The first entry goes where the text now ends.
    fn block(&mut self, collection: &Value, margin: usize) {
        let inner = margin + self.style.indent;
        for (index, (key, item)) in entries(collection).iter().enumerate() {
            if index > 0 {
                self.new_line(margin);
            }
            match key {
                Some(key) => self.key(key, false),
                None => self.text.push('-'),
            }
            if !self.is_block(item) {
                self.text.push(' ');
                self.inline(item, inner, false);
                continue;
            }
            // A list under a key is not indented.
            let inner = if key.is_some() && is_list(item) { margin } else { inner };
            if key.is_some() {
                self.new_line(inner)
            } else {
                self.text.push_str(&" ".repeat(self.style.indent - 1))
            }
            self.block(item, inner);
        }
    }

    fn key(&mut self, key: &Value, in_flow: bool) {
        self.text.push_str(&spell(key, in_flow));
        self.text.push(':');
    }

    /// `margin` is that of continuation lines.
    fn inline(&mut self, value: &Value, margin: usize, in_flow: bool) {
        if !is_collection(value) {
            return self.fold(&spell(value, in_flow), margin);
        }
        self.text.push(if is_mapping(value) { '{' } else { '[' });
        for (index, (key, item)) in entries(value).iter().enumerate() {
            self.text.extend((index > 0).then_some(','));
            if self.is_past_width() {
                self.new_line(margin)
            } else {
                self.text.extend((index > 0).then_some(' '))
            }
            if let Some(key) = key {
                self.key(key, true);
                self.text.push(' ');
            }
            self.inline(item, margin + self.style.indent, true);
        }
        self.text.push(if is_mapping(value) { '}' } else { ']' });
    }

    /// Writes a spelled scalar, breaking it at single blanks. In single quotes a line break needs an empty line.
    fn fold(&mut self, spelled: &str, margin: usize) {
        let characters: Vec<_> = spelled.chars().collect();
        let quotes = usize::from(spelled.starts_with(['\'', '"']));
        for (index, &c) in characters.iter().enumerate() {
            let (before, after) =
                (index.checked_sub(1).map(|before| characters[before]), characters.get(index + 1).copied());
            let is_inside = index > quotes && index + 1 + quotes < characters.len();
            match c {
                ' ' if is_inside
                    && before != Some(' ')
                    && (after != Some(' ') || spelled.starts_with('"'))
                    && self.is_past_width() =>
                {
                    self.new_line(margin);
                    self.text.extend((after == Some(' ')).then_some('\\'));
                }
                '\n' => {
                    self.text.extend((before != Some('\n')).then_some('\n'));
                    self.new_line(if after == Some('\n') { 0 } else { margin });
                }
                _ => self.text.push(c),
            }
        }
    }
}

fn spell(value: &Value, in_flow: bool) -> String {
    let text = printed(value);
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => "null".into(),
        ValueKind::Bool => text.to_lowercase(),
        ValueKind::Number if text.contains('e') && !text.contains('.') => text.replace('e', ".0e"),
        ValueKind::Number => text.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
        _ if text.contains(needs_escape) || text.contains(" \n") || text.contains("\n ") => double_quoted(&text),
        _ if can_be_plain(&text, in_flow) => text,
        _ => format!("'{}'", text.replace('\'', "''")),
    }
}

fn needs_escape(c: char) -> bool {
    (c.is_control() && c != '\n') || c == '\u{feff}' || c > '\u{ffff}'
}

fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let is_date = text.len() >= 10
        && text.get(..10).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok() && day.contains('-'))
        && (text.len() == 10 || text[10..].starts_with(['T', 't', ' ']) && text[10..].matches(':').count() >= 2);
    let reads_as_other = plain_scalar(text).is_some() || is_date || matches!(text, "<<" | "=" | "-" | "?");
    let starts_badly = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start));
    let has_marks = text.contains(": ") || text.contains(" #") || text.contains('\n') || text.ends_with([' ', ':']);
    !(reads_as_other || starts_badly || has_marks || (in_flow && text.contains(|c| ",?[]{}:".contains(c))))
}

fn double_quoted(text: &str) -> String {
    let escape = |c: char| match "\"\\\0\x07\x08\t\n\x0b\x0c\r\x1b\u{85}".chars().position(|special| special == c) {
        Some(index) => format!("\\{}", char::from(b"\"\\0abtnvfreN"[index])),
        None if !needs_escape(c) => c.into(),
        None if c <= '\u{ff}' => format!("\\x{:02X}", u32::from(c)),
        None if c <= '\u{ffff}' => format!("\\u{:04X}", u32::from(c)),
        None => format!("\\U{:08X}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
