use std::path::{Path, PathBuf};

use super::description::{Algorithm, status};
use super::text::Encoding;
use crate::error::{Error, Result};
use crate::host::{Host, Plan, Planned, Planner, planner};
use crate::resource::file::listing::{Listing, survey};
use crate::resource::file::paths::observe;
use crate::resource::file::{Entry, Follow, Inode, Kind, Located, Mode, read, want_text};
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::pattern::Pattern;
use crate::template::value::Fields;
use crate::{bail, fields};

choices! {
    pub enum FileType { Any = "any", Directory = "directory", File = "file", Link = "link" }
}

choices! {
    pub enum Stamp { Access = "atime", Modification = "mtime", Change = "ctime" }
}

parameters! {
    /// Lists the files that meet all the conditions, as `files`, sorted by path.
    pub struct Find {
        /// The folders to search.
        paths | name | path: Vec<PathBuf>,
        /// A name must match one of these.
        patterns | pattern: Vec<String>,
        /// A name must match none of these.
        excludes | exclude: Vec<String>,
        /// The patterns are regular expressions, and not the shell's.
        use_regex: bool = false,
        /// What to look for.
        file_type: FileType = "file",
        /// Take names that start with a dot.
        hidden: bool = false,
        /// Search the folders under them too.
        recurse: bool = false,
        /// How many levels to search.
        depth: Option<u32>,
        /// Search the folders that links lead to.
        follow: bool = false,
        /// At least this old, or with `-` at most: a number and one of `s`, `m`, `h`, `d` and `w`.
        age: Option<String>,
        /// The time that `age` is about.
        age_stamp: Stamp = "mtime",
        /// At least this large, or with `-` at most: a number and one of `b`, `k`, `m`, `g` and `t`.
        size: Option<String>,
        /// The mode that it must have.
        mode: Option<Mode>,
        /// It must have exactly `mode`. If not, any of its bits will do.
        exact_mode: bool = true,
        /// A regular expression that must match at the start of some line of a file.
        contains: Option<String>,
        /// Look for `contains` anywhere in the whole text.
        read_whole_file: bool = false,
        /// The encoding of the files, for `contains`.
        encoding: Encoding = "utf-8",
        /// Return the hash of each file, as `checksum`.
        get_checksum: bool = false,
        /// The kind of hash.
        checksum_algorithm | checksum | checksum_algo: Algorithm = "sha1",
        /// Stop at this many.
        limit: Option<u32>,
    }
}

/// A pattern for names, of either kind.
pub enum NamePattern {
    Shell(glob::Pattern),
    Regex(Pattern),
}

impl NamePattern {
    /// The shell's kind, in which `*` matches a slash too.
    pub fn shell(text: &str) -> Result<NamePattern> {
        let mut simple = text.to_owned();
        while simple.contains("**") {
            simple = simple.replace("**", "*");
        }
        let pattern = glob::Pattern::new(&simple).or_else(|_| glob::Pattern::new(&glob::Pattern::escape(text)));
        pattern.map(NamePattern::Shell).map_err(|error| Error::new(format!("'{text}' is not a pattern: {error}")))
    }

    pub fn any_matches(patterns: &[NamePattern], name: &str) -> Result<bool> {
        patterns.iter().try_fold(false, |any, pattern| match pattern {
            _ if any => Ok(true),
            NamePattern::Shell(pattern) => Ok(pattern.matches(name)),
            NamePattern::Regex(pattern) => matches_at_start(pattern, name),
        })
    }
}

fn matches_at_start(pattern: &Pattern, text: &str) -> Result<bool> {
    Ok(pattern.search(text)?.and_then(|captures| captures.get(0)).is_some_and(|found| found.start() == 0))
}

/// A number with a unit. A negative one is an upper bound.
fn bound(name: &str, text: &Option<String>, units: [(char, i64); 5]) -> Result<Option<i64>> {
    let Some(text) = text.as_ref().map(|text| text.trim().to_lowercase()) else { return Ok(None) };
    let with_unit = units.iter().find_map(|(unit, factor)| Some((text.strip_suffix(*unit)?, *factor)));
    let (number, factor) = with_unit.unwrap_or((&text, 1));
    let value = number.parse::<i64>().ok().and_then(|number| number.checked_mul(factor));
    value.map(Some).ok_or_else(|| format!("`{name}`: '{text}' is not a whole number with a unit").into())
}

fn within(bound: Option<i64>, value: i64) -> bool {
    bound.is_none_or(|bound| if bound < 0 { value <= bound.saturating_neg() } else { value >= bound })
}

struct Search {
    task: Find,
    patterns: Vec<NamePattern>,
    excludes: Vec<NamePattern>,
    age: Option<i64>,
    size: Option<i64>,
    contains: Option<Pattern>,
}

impl Module for Find {
    const NAMES: &[&str] = &["ansible.builtin.find"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        if self.paths.is_empty() {
            bail!("`paths` is required");
        }
        if self.limit == Some(0) {
            bail!("`limit` must be more than 0");
        }
        let compile = |text: &String| {
            if self.use_regex { Pattern::new(text).map(NamePattern::Regex) } else { NamePattern::shell(text) }
        };
        let search = Search {
            patterns: self.patterns.iter().map(compile).collect::<Result<_>>()?,
            excludes: self.excludes.iter().map(compile).collect::<Result<_>>()?,
            age: bound("age", &self.age, [('s', 1), ('m', 60), ('h', 3600), ('d', 86400), ('w', 604800)])?,
            size: bound(
                "size",
                &self.size,
                [('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)],
            )?,
            contains: self.contains.as_deref().map(Pattern::new).transpose()?,
            task: self,
        };
        Ok(planner(move |host| search.plan(host)))
    }
}

/// What a search has come across: each path as the user would write it, and what it really is.
#[derive(Default)]
struct Seen {
    files: Vec<(PathBuf, Located)>,
    skipped: Fields,
    folders: Vec<PathBuf>,
}

impl Search {
    fn plan(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let (task, mut seen) = (&self.task, Seen::default());
        let depth = if task.recurse { task.depth.filter(|depth| *depth > 0) } else { Some(1) };
        for path in task.paths.iter().filter(|path| path.is_absolute()) {
            path.ancestors().for_each(|folder| host.want(&Entry(folder.components().collect())));
            host.want(&Listing(path.components().collect(), depth));
        }
        // Backups and the like are not in the model.
        if !host.is_check() {
            host.settled("a search")?;
        }
        for path in &task.paths {
            let shown = crate::resource::file::absolute(host, path)?;
            self.visit(host, &shown, depth, &mut seen)?;
        }
        let (examined, mut candidates) = (seen.files.len(), Vec::new());
        for (shown, file) in seen.files {
            if self.fits(&shown, file.existing()?, host.now().as_second())? {
                candidates.push((shown, file));
            }
        }
        let files = self.report(host, &candidates)?;
        seen.skipped.iter().for_each(|(path, why)| host.warn(format!("find skipped {path}: {why}")));
        let message = if seen.skipped.is_empty() { "All paths examined" } else { "Not all paths examined" };
        Plan::returning(fields! {
            "matched" => files.len(), "files" => files, "examined" => examined,
            "skipped_paths" => Value::from_pairs(seen.skipped), "msg" => message,
        })
    }

    fn visit(&self, host: &mut Host<'_>, shown: &Path, depth: Option<u32>, seen: &mut Seen) -> Planned<()> {
        let top = observe(host, shown, Follow::Yes)?;
        if top.folder().is_err() {
            seen.skipped.insert(shown.to_string_lossy().into(), "it is not a folder".into());
            return Ok(());
        }
        let listed = survey(host, &top, depth)?;
        seen.skipped.extend(listed.complaints.first().map(|why| (shown.to_string_lossy().into(), why.as_str().into())));
        let is_followed = |inode: &Inode| self.task.follow && self.task.recurse && matches!(inode.kind, Kind::Link(_));
        listed
            .members
            .iter()
            .filter(|(_, inode)| is_followed(inode))
            .for_each(|(path, _)| host.want(&Entry(path.clone())));
        seen.folders.push(top.path.clone());
        for (path, inode) in listed.members {
            let name = path.strip_prefix(&top.path).unwrap_or(&path);
            let (shown, left) = (shown.join(name), depth.map(|depth| depth.saturating_sub(name.iter().count() as u32)));
            if is_followed(&inode) && left != Some(0) {
                let target = observe(host, &path, Follow::Yes)?;
                if target.folder().is_ok() && !seen.folders.contains(&target.path) && !path.starts_with(&target.path) {
                    self.visit(host, &shown, left, seen)?;
                }
            }
            seen.files.push((shown, Located { path, inode: Some(inode) }));
        }
        seen.folders.pop();
        Ok(())
    }

    fn fits(&self, path: &Path, inode: &Inode, now: i64) -> Result<bool> {
        let (task, name) = (&self.task, path.file_name().unwrap_or_default().to_string_lossy());
        let is_of_type = match task.file_type {
            FileType::Any => true,
            FileType::Directory => inode.is_folder(),
            FileType::File => inode.kind == Kind::File,
            FileType::Link => matches!(inode.kind, Kind::Link(_)),
        };
        let has_mode = task.mode.as_ref().map(|mode| mode.apply(0, inode.is_folder(), 0)).is_none_or(|mode| {
            if task.exact_mode { inode.permissions.mode() == mode } else { inode.permissions.mode() & mode != 0 }
        });
        Ok(is_of_type
            && has_mode
            && (task.hidden || !name.starts_with('.'))
            && within(self.age, (now - inode.details.times[task.age_stamp as usize]).max(0))
            && (inode.kind != Kind::File || within(self.size, inode.details.size as i64))
            && (self.patterns.is_empty() || NamePattern::any_matches(&self.patterns, &name)?)
            && !NamePattern::any_matches(&self.excludes, &name)?)
    }

    fn report(&self, host: &mut Host<'_>, candidates: &[(PathBuf, Located)]) -> Planned<Vec<Value>> {
        let (task, mut files) = (&self.task, Vec::new());
        let contains = self.contains.as_ref().filter(|_| task.file_type == FileType::File);
        for (_, file) in candidates.iter().filter(|(_, file)| file.regular().is_ok()) {
            contains.iter().for_each(|_| want_text(host, &file.path));
            if task.get_checksum {
                task.checksum_algorithm.want(host, &file.path);
            }
        }
        for (shown, file) in candidates {
            if task.limit.is_some_and(|limit| files.len() >= limit as usize) {
                break;
            }
            if let Some(pattern) = contains
                && !self.holds(pattern, &read(host, file)?)?
            {
                continue;
            }
            let mut described = status(shown, file.existing()?);
            if task.get_checksum && file.regular().is_ok() {
                described.extend(fields! {"checksum" => task.checksum_algorithm.of(host, &file.path)?});
            }
            files.push(Value::from_pairs(described));
        }
        Ok(files)
    }

    fn holds(&self, pattern: &Pattern, bytes: &[u8]) -> Result<bool> {
        let text = self.task.encoding.decode(bytes)?;
        match self.task.read_whole_file {
            true => pattern.is_match(&text),
            false => text.lines().try_fold(false, |any, line| Ok(any || matches_at_start(pattern, line)?)),
        }
    }
}
