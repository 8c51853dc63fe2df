//! Filters and tests on paths, as Python's `os.path` has them. Those that look at a disk look at the controller's.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use minijinja::Value;

use super::{Filter, Table};
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional, items, text};
use crate::template::value::one_or_many;

pub const FILTERS: Table<Filter> = &[
    ("basename", |path, _| Ok(split(&text(path)?, &['/']).1.into())),
    ("dirname", |path, _| Ok(split(&text(path)?, &['/']).0.into())),
    ("win_basename", |path, _| Ok(split(split_drive(&text(path)?).1, &['/', '\\']).1.into())),
    ("win_dirname", |path, _| {
        text(path).map(|path| [split_drive(&path).0, split(split_drive(&path).1, &['/', '\\']).0].concat().into())
    }),
    ("win_splitdrive", |path, _| Ok(Value::from_iter(<[_; 2]>::from(split_drive(&text(path)?))))),
    ("splitext", splitext),
    ("normpath", |path, _| Ok(normalize(&text(path)?).into())),
    ("path_join", |parts, _| {
        Ok(one_or_many(parts).iter().map(ToString::to_string).collect::<std::path::PathBuf>().to_string_lossy().into())
    }),
    ("commonpath", commonpath),
    ("relpath", relpath),
    ("realpath", |path, _| {
        text(path).map(|path| {
            std::fs::canonicalize(&path).map_or_else(|_| absolute(&path), |real| real.to_string_lossy().into()).into()
        })
    }),
    ("expanduser", |path, _| Ok(crate::source::expand_home(Path::new(&text(path)?)).to_string_lossy().into())),
    ("expandvars", |path, _| Ok(crate::source::expand_variables(&text(path)?).into_owned().into())),
    ("fileglob", |pattern, _| Ok(matching_files(&text(pattern)?)?.into())),
];

pub const TESTS: Table<Filter> = &[
    ("abs is_abs", |path, _| test(path, Path::is_absolute)),
    ("directory is_dir", |path, _| test(path, Path::is_dir)),
    ("file is_file", |path, _| test(path, Path::is_file)),
    ("link is_link", |path, _| test(path, Path::is_symlink)),
    ("exists", |path, _| test(path, Path::exists)),
    ("link_exists", |path, _| test(path, |path| path.symlink_metadata().is_ok())),
    ("mount is_mount", |path, _| {
        test(path, |path| {
            identity(path).zip(identity(&path.join(".."))).is_some_and(|(own, above)| own.0 != above.0 || own == above)
        })
    }),
    ("same_file is_same_file", |path, arguments| {
        let other = identity(Path::new(&arguments.bind(["path"])?[0].text_or("")));
        Ok((other.is_some() && other == identity(Path::new(&text(path)?))).into())
    }),
    ("vaulted_file", |path, _| {
        test(path, |path| crate::source::Source::bytes_of(path).is_ok_and(|bytes| crate::vault::is_sealed(&bytes)))
    }),
];

fn test(path: &Value, holds: fn(&Path) -> bool) -> Result<Value> {
    Ok(holds(Path::new(&text(path)?)).into())
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

pub fn matching_files(pattern: &str) -> Result<Vec<String>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(&pattern.replace("**", "*"), options).map_err(|error| error.to_string())?;
    Ok(paths.flatten().filter(|path| path.is_file()).map(|path| path.to_string_lossy().into()).collect())
}

fn split<'a>(path: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let (folder, name) = path.split_at(path.rfind(separators).map_or(0, |at| at + 1));
    (Some(folder.trim_end_matches(separators)).filter(|trimmed| !trimmed.is_empty()).unwrap_or(folder), name)
}

fn split_drive(path: &str) -> (&str, &str) {
    let share_end = path.match_indices(['\\', '/']).nth(3).map_or(path.len(), |(at, _)| at);
    path.split_at(match path.as_bytes() {
        [b'\\' | b'/', b'\\' | b'/', ..] => share_end,
        [_, b':', ..] => 2,
        _ => 0,
    })
}

fn splitext(path: &Value, _: Arguments) -> Result<Value> {
    let path = text(path)?;
    let name = split(&path, &['/']).1.trim_start_matches('.');
    let (stem, ending) = path.split_at(path.len() - name.rfind('.').map_or(0, |at| name.len() - at));
    Ok(Value::from_iter([stem, ending]))
}

fn normalize(path: &str) -> String {
    let (mut names, is_absolute) = (Vec::new(), path.starts_with('/'));
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        match name {
            ".." if names.last().is_some_and(|last| *last != "..") => _ = names.pop(),
            ".." if is_absolute => {}
            _ => names.push(name),
        }
    }
    Some(format!("{}{}", if is_absolute { "/" } else { "" }, names.join("/")))
        .filter(|path| !path.is_empty())
        .unwrap_or(".".into())
}

fn absolute(path: &str) -> String {
    normalize(&std::env::current_dir().unwrap_or_default().join(path).to_string_lossy())
}

fn commonpath(paths: &Value, _: Arguments) -> Result<Value> {
    let paths: Vec<_> = items(paths)?.iter().map(ToString::to_string).collect();
    let mut ancestors = Path::new(paths.first().ok_or("the list is empty")?).ancestors();
    let common = ancestors.find(|ancestor| paths.iter().all(|path| Path::new(path).starts_with(ancestor)));
    Ok(common.ok_or("absolute and relative paths have nothing in common")?.to_string_lossy().into())
}

fn relpath(path: &Value, arguments: Arguments) -> Result<Value> {
    let [path, start] = [text(path)?, arguments.bind(["start"])?[0].text_or(".")].map(|path| absolute(&path));
    let [path, start] = [&path, &start].map(|path| path.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>());
    let shared = path.iter().zip(&start).take_while(|(a, b)| a == b).count();
    Ok(normalize(&[&vec![".."; start.len() - shared], &path[shared..]].concat().join("/")).into())
}
