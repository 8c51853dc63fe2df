//! Python's names and strings, and what must be respelled in a playbook's expressions before they can be parsed.

use std::borrow::Cow;

/// Doubles each backslash in a string inside `{{ }}`, where Ansible takes it literally: `'\1'` is two characters.
/// In `{% %}` and in template files a backslash is an escape, as minijinja expects.
pub fn protect_backslashes(source: &str) -> Cow<'_, str> {
    if !source.contains('\\') {
        return Cow::Borrowed(source);
    }
    let mut protected = String::with_capacity(source.len() + 8);
    let mut rest = source;
    while let Some(at) = rest.find('{') {
        let (before, tag) = rest.split_at(at);
        protected.push_str(before);
        let length = match tag.as_bytes().get(1) {
            Some(b'{') => {
                rest = copy_expression(tag, &mut protected);
                continue;
            }
            Some(b'#') => end_of(tag, "#}"),
            Some(b'%') if tag[2..].trim_start_matches(['-', '+', ' ']).starts_with("raw") => end_of(tag, "endraw"),
            Some(b'%') => end_of(tag, "%}"),
            _ => 1,
        };
        protected.push_str(&tag[..length]);
        rest = &tag[length..];
    }
    Cow::Owned(protected + rest)
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Takes off enclosing quotes and reads Python's escapes.
pub fn unquote(value: &str) -> String {
    let mut rest =
        ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value);
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once('\\') {
        text.push_str(before);
        let known = after.chars().next().and_then(|next| "ntr\\'\"".find(next));
        text.push(known.map_or('\\', |index| b"\n\t\r\\'\""[index].into()));
        rest = &after[usize::from(known.is_some())..];
    }
    text + rest
}

/// Older conditions have braces, as in `{{ a }} == 1`. They become brackets, so that no value is read as code.
pub fn without_braces(condition: &str) -> String {
    let (mut bare, mut rest, mut quote, mut open) = (String::new(), condition, None, 0);
    while let Some(c) = rest.chars().next() {
        let length = match (quote, rest.get(..2)) {
            (None, Some(braces @ ("{{" | "}}"))) if braces == "{{" || open > 0 => {
                open += if braces == "{{" { 1 } else { -1 };
                bare.push(if braces == "{{" { '(' } else { ')' });
                rest = &rest[2..];
                continue;
            }
            (Some(_), Some(pair)) if c == '\\' => pair.len(),
            _ => c.len_utf8(),
        };
        quote =
            if quote.is_none() { Some(c).filter(|c| matches!(c, '"' | '\'')) } else { quote.filter(|&open| open != c) };
        bare.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    bare
}

/// Jinja2 takes any blank for a space, such as the no-break one that some keyboards type after a brace.
pub fn with_plain_blanks(source: &str) -> String {
    let (mut in_tag, mut quote, mut previous) = (false, None, ' ');
    let respell = |c: char| {
        match (previous, c) {
            _ if quote.is_some() => quote = quote.filter(|&open| open != c),
            ('{', '{' | '%') => in_tag = true,
            ('}' | '%', '}') => in_tag = false,
            (_, '"' | '\'') if in_tag => quote = Some(c),
            _ => {}
        }
        previous = c;
        if in_tag && quote.is_none() && c.is_whitespace() && !c.is_ascii() { ' ' } else { c }
    };
    source.chars().map(respell).collect()
}

fn end_of(text: &str, closer: &str) -> usize {
    text.find(closer).map_or(text.len(), |at| at + closer.len())
}

/// Copies one `{{ }}` and returns what follows it.
fn copy_expression<'a>(tag: &'a str, protected: &mut String) -> &'a str {
    let (mut depth, mut quote, mut escaped) = (0usize, None, false);
    for (at, c) in tag.char_indices() {
        protected.push(c);
        match (quote, c) {
            (Some(_), '\\') => protected.push('\\'),
            (Some(open), _) if c == open && escaped => protected.insert(protected.len() - 1, '\\'),
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') if depth == 1 => return &tag[at + 1..],
            (None, '}') => depth -= 1,
            _ => {}
        }
        escaped = c == '\\' && !escaped;
    }
    ""
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_no_break_space_is_a_blank_only_between_the_words_of_a_tag() {
        assert_eq!(super::with_plain_blanks("\u{a0}{{\u{a0}'\u{a0}' }}\u{a0}"), "\u{a0}{{ '\u{a0}' }}\u{a0}");
    }
}
