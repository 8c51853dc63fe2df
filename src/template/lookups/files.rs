//! Lookups that read the project's files.

use std::path::Path;
use std::sync::Arc;

use minijinja::Value;

use super::Lookup;
use crate::error::{Error, Result};
use crate::source::Source;
use crate::template::arguments::{Arguments, Optional, entries};
use crate::template::filters::matching_files;
use crate::template::pattern::Pattern;
use crate::template::value::{field, is_list, is_mapping, one_or_many, pairs};
use crate::template::{Scope, Vars, trail};
use crate::{bail, config, fields};

pub const LOOKUPS: &[(&str, Lookup)] = &[
    ("file", file),
    ("unvault", |scope, arguments| {
        arguments.terms([])?.0.iter().map(|name| Ok(read(scope, "files", name)?.text.as_str().into())).collect()
    }),
    ("template", template),
    ("first_found", first_found),
    ("fileglob", fileglob),
    ("ini", ini),
    ("csvfile", csvfile),
];

fn read(scope: &Scope, folder: &str, name: &str) -> Result<Arc<Source>> {
    let path = scope.find_file(folder, Path::new(name))?;
    Source::read_content(&path).map_err(|error| Error::unreadable(&path, error))
}

fn file(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let (names, [lstrip, rstrip]) = arguments.terms(["lstrip", "rstrip"])?;
    let content = |name: &String| {
        let source = read(scope, "files", name)?;
        let text = if lstrip.flag_or(false) { source.text.trim_start() } else { &source.text };
        Ok(if rstrip.flag_or(true) { text.trim_end() } else { text }.into())
    };
    names.iter().map(content).collect()
}

fn template(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let (names, [more, trim_blocks, _]) = arguments.terms(["template_vars", "trim_blocks", "convert_data"])?;
    let more = more.given().map(entries).transpose()?.unwrap_or_default();
    let render = |name: &String| {
        let source = read(scope, "templates", name)?;
        let mut vars =
            Vars::from(fields! {"template_path" => name, "template_fullpath" => source.path.to_string_lossy()});
        more.iter().for_each(|(name, value)| vars.set(&name.to_string(), value));
        Ok(scope.with(vars).render_file(&source, trim_blocks.flag_or(true), false)?.into())
    };
    names.iter().map(render).collect()
}

/// The texts among some terms, without those that are undefined.
fn defined_names(terms: &Value, separators: &[char]) -> Vec<String> {
    match terms {
        _ if terms.is_undefined() || terms.is_none() => {
            trail::catch_undefined();
            Vec::new()
        }
        _ if is_list(terms) => one_or_many(terms).iter().flat_map(|term| defined_names(term, separators)).collect(),
        _ => terms.to_string().split(separators).map(str::to_owned).filter(|name| !name.is_empty()).collect(),
    }
}

fn first_found(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let (mut candidates, mut skip) = (Vec::new(), false);
    let terms = if arguments.positional.is_empty() {
        vec![Value::from_pairs(arguments.named.clone())]
    } else {
        arguments.positional.iter().flat_map(one_or_many).collect()
    };
    for term in terms {
        if let Some((unknown, _)) =
            pairs(&term).find(|(key, _)| !matches!(key.as_str(), Some("files" | "paths" | "skip")))
        {
            bail!("has no option '{unknown}'");
        }
        let option =
            |name: &str| field(&term, name).or_else(|| arguments.named.get(name).cloned()).unwrap_or(().into());
        let files = defined_names(&if is_mapping(&term) { option("files") } else { term.clone() }, &[',', ';']);
        let folders = Some(defined_names(&option("paths"), &[',', ':', ';']))
            .filter(|folders| !folders.is_empty())
            .unwrap_or(vec![String::new()]);
        candidates.extend(folders.iter().flat_map(|folder| files.iter().map(move |name| Path::new(folder).join(name))));
        skip |= crate::yaml::boolean(&option("skip")).unwrap_or(false);
    }
    let folders = [scope.surroundings().folder, "files"];
    match candidates.iter().find_map(|name| folders.iter().find_map(|folder| scope.find_file(folder, name).ok())) {
        Some(path) => Ok(vec![path.to_string_lossy().into()]),
        None if skip => Ok(Vec::new()),
        None => bail!(
            "none of these files exists: {}",
            candidates.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join(", ")
        ),
    }
}

fn fileglob(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for pattern in arguments.terms([])?.0 {
        let pattern = crate::source::expand_home(Path::new(&pattern));
        for folder in scope.surroundings().search.iter().flat_map(|base| [base.join("files"), base.clone()]) {
            let files = matching_files(
                &Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(&pattern).to_string_lossy(),
            )?;
            if !files.is_empty() {
                found.extend(files.into_iter().map(Value::from));
                break;
            }
        }
    }
    Ok(found)
}

fn ini(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for (key, [kind, file, section, is_regex, fallback, case_sensitive]) in
        arguments.terms_with_options(["type", "file", "section", "re", "default", "case_sensitive"])?
    {
        let is_set = |flag: &Option<Value>| flag.given().and_then(crate::yaml::boolean).unwrap_or(false);
        let section = if kind.text_or("ini") == "properties" { String::new() } else { section.text_or("global") };
        let pattern = is_set(&is_regex).then(|| Pattern::new(&format!("^(?:{key})"))).transpose()?;
        let fits = |name: &str| match &pattern {
            Some(pattern) => pattern.is_match(name).unwrap_or(false),
            None => name == key || (!is_set(&case_sensitive) && name.eq_ignore_ascii_case(&key)),
        };
        let settings = config::read_ini(&read(scope, "files", &file.text_or("ansible.ini"))?)?;
        let values: Vec<_> = settings
            .iter()
            .filter(|setting| setting.section == section && fits(&setting.name))
            .map(|setting| Value::from(&setting.value))
            .collect();
        found.extend(if values.is_empty() && pattern.is_none() { vec![fallback.unwrap_or("".into())] } else { values });
    }
    Ok(found)
}

fn csvfile(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for (key, [file, delimiter, column, key_column, fallback]) in
        arguments.terms_with_options(["file", "delimiter", "col", "keycol", "default"])?
    {
        let delimiter = match delimiter.text_or("TAB").as_bytes() {
            b"TAB" | b"\\t" => b'\t',
            [byte] => *byte,
            _ => bail!("the delimiter must be one character, or TAB"),
        };
        let (source, column, key_column) =
            (read(scope, "files", &file.text_or("ansible.csv"))?, column.size_or(1)?, key_column.size_or(0)?);
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(source.text.as_bytes());
        let row = reader.records().flatten().find(|row| row.get(key_column) == Some(&key));
        let cell = row
            .map(|row| {
                row.get(column).map(Value::from).ok_or_else(|| format!("the row of '{key}' has no column {column}"))
            })
            .transpose()?;
        found.extend(cell.or(fallback));
    }
    Ok(found)
}
