//! The form in which fact scripts answer: named sections of text.

use bstr::ByteSlice;
use indexmap::IndexMap;

use crate::remote::Script;
use crate::sh;

pub struct Sections(IndexMap<String, String>);

impl Sections {
    /// In `body`, `_part NAME` starts a section, `_files PATH...` makes one of each readable file with no fork,
    /// and `_marks PATH...` makes an empty one of each path that exists.
    pub fn script(body: Script) -> Script {
        sh!(
            r#"_part() { printf '\0%s\0' "$1"; }
            _marks() { for _name; do [ ! -e "$_name" ] || _part "$_name"; done; }
            _files() { for _name; do
              [ -f "$_name" ] && [ -r "$_name" ] && _part "$_name" &&
              while IFS= read -r _line || [ -n "$_line" ]; do printf '%s\n' "$_line"; _line=; done <"$_name"
            done; }
            {}"#,
            body
        )
    }

    pub fn parse(printed: &[u8]) -> Sections {
        let parts: Vec<_> = printed.split_str("\0").skip(1).map(|part| part.to_str_lossy().into_owned()).collect();
        Sections(parts.as_chunks().0.iter().map(|[name, text]| (name.clone(), text.clone())).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Empty if there is no such section.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |text| text.trim())
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, text)| (name.as_str(), text.trim()))
    }

    /// The names and values of lines such as `ID="debian"` or `MemTotal: 4 kB`.
    pub fn settings(&self, name: &str, separator: char) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.text(name).lines().filter_map(move |line| line.split_once(separator));
        pairs.map(|(key, value)| (key.trim(), value.trim().trim_matches(['"', '\''])))
    }

    pub fn setting(&self, name: &str, separator: char, key: &str) -> Option<&str> {
        self.settings(name, separator).find(|(found, _)| *found == key).map(|(_, value)| value)
    }
}
