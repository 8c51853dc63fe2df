//! Python's regular expressions, translated for fancy-regex and compiled once.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use fancy_regex::{Captures, Regex};
use parking_lot::RwLock;

use crate::bail;
use crate::error::{Error, Result};

/// Patterns can be built from data, so the cache is emptied when it grows past this.
const MAX_CACHED: usize = 4096;

static CACHE: LazyLock<RwLock<HashMap<String, Pattern>>> = LazyLock::new(RwLock::default);

#[derive(Clone, Debug)]
pub struct Pattern(Arc<Regex>);

fn failed(error: fancy_regex::Error) -> Error {
    Error::new(format!("the regular expression gave up: {error}"))
}

impl Pattern {
    pub fn new(python: &str) -> Result<Pattern> {
        Pattern::with_flags(python, "")
    }

    /// `flags` are inline flag letters, such as `im`.
    pub fn with_flags(python: &str, flags: &str) -> Result<Pattern> {
        let flagged = if flags.is_empty() { python.to_owned() } else { format!("(?{flags}){python}") };
        if let Some(known) = CACHE.read().get(&flagged) {
            return Ok(known.clone());
        }
        let regex = Regex::new(&translate(&flagged))
            .map_err(|error| Error::new(format!("`{python}` is not a valid regular expression: {error}")))?;
        let mut cache = CACHE.write();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        Ok(cache.entry(flagged).or_insert(Pattern(Arc::new(regex))).clone())
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.0.is_match(text).map_err(failed)
    }

    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Captures<'t, str>>> {
        self.0.captures(text).map_err(failed)
    }

    /// Every match, as Python finds them: an empty one may follow another directly.
    pub fn matches<'t>(&self, text: &'t str) -> Result<Vec<Captures<'t, str>>> {
        let (mut found, mut from) = (Vec::new(), 0);
        while from <= text.len()
            && let Some(captures) = self.0.captures_from_pos(text, from).map_err(failed)?
        {
            let whole = captures.get(0).map_or(from..from, |whole| whole.range());
            let step = text[whole.end..].chars().next().map_or(1, char::len_utf8);
            from = whole.end + if whole.is_empty() { step } else { 0 };
            found.push(captures);
        }
        Ok(found)
    }

    /// Python's `re.subn`: the new text and the number of replacements. A `limit` of 0 is none.
    pub fn replace(&self, text: &str, replacement: &str, limit: usize) -> Result<(String, usize)> {
        let mut found = self.matches(text)?;
        found.truncate(if limit == 0 { usize::MAX } else { limit });
        let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
        for captures in &found {
            let Some(whole) = captures.get(0) else { continue };
            result.push_str(&text[copied..whole.start()]);
            result.push_str(&self.expand(captures, replacement)?);
            copied = whole.end();
        }
        Ok((result + &text[copied..], found.len()))
    }

    /// The names of the groups that have one.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.capture_names().flatten()
    }

    /// The text of a group, named by its number or its name.
    pub fn group<'t>(&self, captures: &Captures<'t, str>, name: &str) -> Result<Option<&'t str>> {
        let number = name.parse().ok().or_else(|| self.0.capture_names().position(|known| known == Some(name)));
        match number.filter(|&number| number < captures.len()) {
            Some(number) => Ok(captures.get(number).map(|group| group.as_str())),
            None => bail!("the regular expression has no group `{name}`"),
        }
    }

    /// Fills in `\1`, `\g<name>` and escapes such as `\n`.
    pub fn expand(&self, captures: &Captures<'_, str>, replacement: &str) -> Result<String> {
        let (mut result, mut rest) = (String::new(), replacement);
        while let Some((before, after)) = rest.split_once('\\') {
            result.push_str(before);
            let Some(first) = after.chars().next() else { bail!("the replacement ends in a lone backslash") };
            let digits = after.bytes().take(2).take_while(u8::is_ascii_digit).count();
            rest = &after[first.len_utf8()..];
            if let Some((name, tail)) = after.strip_prefix("g<").and_then(|named| named.split_once('>')) {
                result.push_str(self.group(captures, name)?.unwrap_or_default());
                rest = tail;
            } else if let Some((character, length)) = octal(after) {
                result.push(character);
                rest = &after[length..];
            } else if digits > 0 {
                result.push_str(self.group(captures, &after[..digits])?.unwrap_or_default());
                rest = &after[digits..];
            } else if let Some(index) = "abfnrtv\\".find(first) {
                result.push(b"\x07\x08\x0c\n\r\t\x0b\\"[index].into());
            } else if first.is_ascii_alphabetic() {
                bail!("`\\{first}` is not an escape that a replacement may have; write `\\\\{first}` for a backslash");
            } else {
                result.extend(['\\', first]);
            }
        }
        Ok(result + rest)
    }
}

/// An octal escape, which starts with 0 or has three digits, and its length.
fn octal(text: &str) -> Option<(char, usize)> {
    let length = text.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
    let code = u8::from_str_radix(&text[..length], 8).ok().filter(|_| length == 3 || text.starts_with('0'))?;
    Some((code.into(), length))
}

fn translate(python: &str) -> String {
    let flags = |group: &str| group.chars().take_while(char::is_ascii_lowercase).collect::<String>();
    let multiline = python.split("(?").skip(1).any(|group| flags(group).contains('m'));
    let (mut result, mut rest) = (String::new(), python);
    // Where the members of the open character class begin in the result.
    let mut class: Option<usize> = None;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match (class, c) {
            (_, '\\') => {
                let (escape, length) = translate_escape(rest, class.is_some());
                result.push_str(&escape);
                rest = &rest[length..];
            }
            (None, '[') => {
                let negated = rest.strip_prefix('^');
                result.push_str(if negated.is_some() { "[^" } else { "[" });
                rest = negated.unwrap_or(rest);
                class = Some(result.len());
            }
            (Some(start), ']') if result.len() > start => {
                result.push(']');
                class = None;
            }
            (Some(_), '[' | ']' | '&' | '~') => result.extend(['\\', c]),
            (None, '$') if !multiline => result.push_str(if rest.is_empty() { r"(?=\n?\z)" } else { r"(?:(?=\n?\z))" }),
            (None, '(') if rest.starts_with("?a)") || rest.starts_with("?u)") => rest = &rest[3..],
            (None, '{') if !is_repetition(rest) => result.push_str(r"\{"),
            _ => result.push(c),
        }
    }
    result
}

fn is_repetition(text: &str) -> bool {
    text.split_once('}')
        .is_some_and(|(bounds, _)| !bounds.is_empty() && bounds.bytes().all(|b| b.is_ascii_digit() || b == b','))
}

/// What follows a backslash in fancy-regex's spelling, and how many bytes of `text` it stands for.
fn translate_escape(text: &str, in_class: bool) -> (String, usize) {
    let literal = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    match (octal(text), text.chars().next()) {
        (Some((character, length)), _) => (literal(character), length),
        (_, Some('Z')) => (r"\z".into(), 1),
        (_, Some('b')) if in_class => (literal('\x08'), 1),
        (_, Some(c)) if c.is_ascii_alphanumeric() => (format!("\\{c}"), 1),
        (_, Some(c)) => (literal(c), c.len_utf8()),
        (_, None) => ("\\".into(), 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_python_means() {
        let hits = [
            ("a$", "a\n"),
            (r"\<a\>", "<a>"),
            ("[[]", "["),
            ("[a&&b]", "&"),
            (r"\012", "\n"),
            ("[]a]", "]"),
            ("a{b", "a{b"),
        ];
        for (pattern, text) in hits {
            assert!(Pattern::new(pattern).unwrap().is_match(text).unwrap(), "{pattern}");
        }
        assert!(!Pattern::new(r"a\Z").unwrap().is_match("a\n").unwrap());
    }

    #[test]
    fn replacements_take_groups_and_leave_dollars() {
        let pattern = Pattern::new(r"(?P<key>\w)=(\d)").unwrap();
        assert_eq!(pattern.replace("a=1 b=2", r"\2\g<key>$HOME\n", 1).unwrap(), ("1a$HOME\n b=2".into(), 1));
        assert_eq!(Pattern::new("x*").unwrap().replace("axb", "-", 0).unwrap().0, "-a--b-");
    }
}
