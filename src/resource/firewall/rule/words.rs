//! The quoting of iptables-save and iptables-restore, which is not the shell's.

/// Options whose value is free text, and so may look like an option.
pub const TEXT_OPTIONS: [&str; 6] =
    ["--comment", "--log-prefix", "--nflog-prefix", "--ulog-prefix", "--string", "--hex-string"];

/// Only double quotes count, a backslash escapes only within them, and the closing one ends the word.
pub fn split(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' if quoted => word.extend(characters.next()),
            '"' if quoted => {
                quoted = false;
                words.push(std::mem::take(&mut word));
            }
            '"' => quoted = true,
            ' ' | '\t' if !quoted => words.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty())),
            _ => word.push(character),
        }
    }
    words.extend(Some(word).filter(|word| !word.is_empty()));
    words
}

pub fn join<S: AsRef<str>>(words: &[S]) -> String {
    let (mut line, mut previous) = (String::new(), "");
    for word in words.iter().map(S::as_ref) {
        let is_plain = match TEXT_OPTIONS.contains(&previous) {
            true => word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            false => !word.contains(|c: char| c.is_whitespace() || "\"'\\".contains(c)),
        };
        line.extend((!line.is_empty()).then_some(' '));
        if is_plain && !word.is_empty() {
            line.push_str(word);
        } else {
            line.push('"');
            line.push_str(&word.replace('\\', "\\\\").replace('"', "\\\"").replace('\'', "\\'"));
            line.push('"');
        }
        previous = word;
    }
    line
}

/// Whether the text ends between two quotes, as a saved line does whose comment has a line break.
pub fn ends_quoted(text: &str) -> bool {
    let (mut quoted, mut bytes) = (false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' if quoted => _ = bytes.next(),
            _ => {}
        }
    }
    quoted
}
