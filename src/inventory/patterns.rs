//! Patterns that pick hosts, such as `web:&prod:!web01`.

use indexmap::IndexSet;

use super::{HostId, Inventory};
use crate::error::{Error, Result};
use crate::template::pattern::Pattern;

pub struct Selection {
    pub hosts: IndexSet<HostId>,
    /// A warning for each term that names neither a host nor a group.
    pub unmatched: Vec<Error>,
}

impl Inventory {
    /// Plain terms are joined first, then each `&` narrows and each `!` excludes, wherever they stand.
    pub fn select(&self, pattern: &str) -> Result<Selection> {
        let mut terms = if self.hosts.contains_key(pattern) { vec![pattern] } else { split_terms(pattern) };
        terms.sort_by_key(|term| (term.starts_with('!'), term.starts_with('&')));
        if terms.first().is_some_and(|term| term.starts_with(['!', '&'])) {
            terms.insert(0, "all");
        }
        let mut selection = Selection { hosts: IndexSet::new(), unmatched: Vec::new() };
        for term in terms {
            let name = term.strip_prefix(['!', '&']).unwrap_or(term);
            let named = self.hosts_named(name)?.unwrap_or_else(|| {
                let known = self.groups.keys().chain(self.hosts.keys());
                selection.unmatched.push(Error::new(format!("no host or group matches `{name}`")).nearest(name, known));
                IndexSet::new()
            });
            if name == "all" && named.is_empty() {
                let warning = Error::new("the inventory has no hosts");
                selection
                    .unmatched
                    .push(warning.hint("name one with -i; `all` does not include the implicit localhost"));
            }
            match term.as_bytes()[0] {
                b'!' => selection.hosts.retain(|host| !named.contains(host)),
                b'&' => selection.hosts.retain(|host| named.contains(host)),
                _ => selection.hosts.extend(named),
            }
        }
        Ok(selection)
    }

    fn hosts_named(&self, term: &str) -> Result<Option<IndexSet<HostId>>> {
        if let Some(host) = self.host_id(term) {
            return Ok(Some([host].into()));
        }
        if let Some(group) = self.groups.get_index_of(term) {
            return Ok(Some(self.members(group)));
        }
        if let Some(regex) = term.strip_prefix('~') {
            let regex = Pattern::new(&format!("^(?:{regex})"))?;
            return Ok(self.hosts_matching(|name| regex.is_match(name).unwrap_or(false)));
        }
        if let Some((name, subscript)) = term.strip_suffix(']').and_then(|term| term.rsplit_once('['))
            && subscript.chars().all(|c| c.is_ascii_digit() || matches!(c, ':' | '-'))
        {
            return self.hosts_named(name)?.map(|hosts| slice(hosts, subscript)).transpose();
        }
        let glob =
            glob::Pattern::new(term).map_err(|error| format!("`{term}` is not a host pattern: {}", error.msg))?;
        Ok(self.hosts_matching(|name| glob.matches(name)))
    }

    fn hosts_matching(&self, fits: impl Fn(&str) -> bool) -> Option<IndexSet<HostId>> {
        let groups: Vec<_> = (0..self.groups.len()).filter(|&id| fits(self.group_name(id))).collect();
        let own = (0..self.hosts.len()).filter(|&id| self.hosts[id].source.is_some() && fits(self.host_name(id)));
        let hosts: IndexSet<_> = groups.iter().flat_map(|&group| self.members(group)).chain(own).collect();
        (!groups.is_empty() || !hosts.is_empty()).then_some(hosts)
    }
}

/// Commas part the terms; without any, colons and blanks outside brackets do.
fn split_terms(pattern: &str) -> Vec<&str> {
    let (has_commas, mut depth) = (pattern.contains(','), 0);
    let is_separator = |c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        if has_commas { c == ',' } else { depth == 0 && (c == ':' || c.is_whitespace()) }
    };
    pattern.split(is_separator).map(str::trim).filter(|term| !term.is_empty()).collect()
}

/// `[0]`, `[-1]`, `[1:3]` with both ends included, or `[1:]`.
fn slice(hosts: IndexSet<HostId>, subscript: &str) -> Result<IndexSet<HostId>> {
    let index = |text: &str, default: usize| match text.parse::<isize>() {
        _ if text.is_empty() => Ok(default),
        Ok(index) if index < 0 => hosts
            .len()
            .checked_add_signed(index)
            .ok_or_else(|| Error::new(format!("`[{subscript}]` reaches before the first of {} hosts", hosts.len()))),
        Ok(index) => Ok(index.unsigned_abs()),
        Err(_) => Err(Error::new(format!("`[{subscript}]` is not a subscript; write it like `[0]` or `[1:3]`"))),
    };
    let (first, last) = subscript.split_once(':').unwrap_or((subscript, subscript));
    let range = index(first, 0)?..=index(last, usize::MAX)?;
    Ok(hosts.into_iter().enumerate().filter(|(at, _)| range.contains(at)).map(|(_, host)| host).collect())
}
