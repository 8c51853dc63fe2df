use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::host::{Outcome, Planner, Tier};
use crate::inventory::visible_entries;
use crate::playbook::load_once;
use crate::resource::parameters::Many;
use crate::resource::{Controller, Module};
use crate::template::pattern::Pattern;
use crate::template::{Value, Var, Vars};
use crate::yaml::{Data, Node};
use crate::{bail, fields};

/// Deeper than any real tree of variables files, and a bound on a link that leads to its own parent.
const MAX_DEPTH: u32 = 32;

choices! {
    pub enum HashBehaviour { Replace = "replace", Merge = "merge" }
}

parameters! {
    /// Loads variables from a file, or from the files in a folder.
    pub struct IncludeVars {
        /// A file on the controller, looked for under `vars/`. Usually written after the module's name.
        file: Option<PathBuf>,
        /// A folder, whose files are loaded in the order of their names.
        dir: Option<PathBuf>,
        /// Put all that is loaded under one variable of this name.
        name: Option<String>,
        /// How many levels of folders to read; 0 is all.
        depth: u32 = 0,
        /// Load only the files whose names this matches.
        files_matching: Option<Pattern>,
        /// Pass over files whose names end in a match of one of these.
        ignore_files: Many<String>,
        /// The endings of the files in `dir`.
        extensions: Vec<String> = "json,yaml,yml",
        /// Pass over other endings, and do not fail.
        ignore_unknown_extensions: bool = false,
        /// Whether a mapping replaces a variable of the same name, or is merged into it.
        hash_behaviour: HashBehaviour = "replace",
    }
}

impl Module for IncludeVars {
    const NAMES: &[&str] = &["ansible.builtin.include_vars"];
    const REACHES_HOST: bool = false;

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let files = match (&self.file, &self.dir) {
            (Some(file), None) => vec![controller.scope.find_file("vars", Path::new(file.to_string_lossy().trim()))?],
            (None, Some(folder)) => self.files_in(&controller.scope.find_file("vars", folder)?, 1)?,
            _ => bail!("exactly one of `file` and `dir` is needed"),
        };
        let mut loaded: Option<Node> = None;
        for file in &files {
            let tree = load_once(file)?;
            Vars::written(&tree, "a variables file")?;
            loaded =
                Some(loaded.map_or(tree.clone(), |earlier| {
                    combine(&earlier, &tree, self.hash_behaviour == HashBehaviour::Merge)
                }));
        }
        let mut variables = match (&self.name, &loaded) {
            (Some(name), Some(tree)) => Vars([(name.as_str().into(), Var::Written(tree.clone()))].into()),
            (None, Some(tree)) => Vars::written(tree, "a variables file")?,
            (_, None) => Vars::default(),
        };
        for (name, var) in variables.0.iter_mut().filter(|_| self.hash_behaviour == HashBehaviour::Merge) {
            if let (Var::Written(new), Some(old)) = (&*var, controller.scope.variable(name)?) {
                *var = Var::Written(combine(&Node::of_value(&old, new.place()), new, true));
            }
        }
        let written = variables
            .0
            .iter()
            .filter_map(|(name, var)| if let Var::Written(node) = var { Some((name, node.literal())) } else { None });
        let names: Value = files.iter().map(|file| file.to_string_lossy()).collect();
        let result = fields! {"ansible_facts" => Value::from_pairs(written), "ansible_included_var_files" => names};
        Ok(Outcome { result, variables, tier: Tier::Included, ..Outcome::default() }.into())
    }
}

fn combine(old: &Node, new: &Node, deeply: bool) -> Node {
    let (Data::Map(olds), Data::Map(news)) = (old.data(), new.data()) else {
        return if new.is_null() && !deeply { old } else { new }.clone();
    };
    let merged = news.iter().map(|(name, (key, value))| match olds.get(name).filter(|_| deeply) {
        Some((_, earlier)) => (key.clone(), combine(earlier, value, true)),
        None => (key.clone(), value.clone()),
    });
    Node::mapping(olds.values().cloned().chain(merged), new.place())
}

impl IncludeVars {
    fn files_in(&self, folder: &Path, depth: u32) -> Result<Vec<PathBuf>> {
        let (folders, files): (Vec<_>, Vec<_>) = visible_entries(folder)?.into_iter().partition(|path| path.is_dir());
        let ignored =
            self.ignore_files.0.iter().map(|ending| Pattern::new(&format!("{ending}$"))).collect::<Result<Vec<_>>>()?;
        let mut found = Vec::new();
        for file in files {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let matches = |pattern: &Pattern| pattern.is_match(&name).unwrap_or(false);
            match self.extensions.iter().any(|ending| file.extension().unwrap_or_default() == ending.as_str()) {
                _ if !self.files_matching.iter().all(matches) || ignored.iter().any(matches) => {}
                true => found.push(file.clone()),
                false if self.ignore_unknown_extensions => {}
                false => {
                    return Err(Error::new(format!("`extensions` does not have the ending of {}", file.display())));
                }
            }
        }
        for inner in folders.iter().filter(|_| depth != self.depth && depth < MAX_DEPTH) {
            found.extend(self.files_in(inner, depth + 1)?);
        }
        Ok(found)
    }
}
