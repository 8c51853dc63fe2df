use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use super::saving::Destination;
use super::text::Encoding;
use crate::error::{Error, Result};
use crate::host::{Planner, planner};
use crate::resource::file::{Body, local};
use crate::resource::{Controller, Module};
use crate::source::Source;
use crate::template::Vars;
use crate::{bail, fields};

parameters! {
    /// Renders a Jinja2 template and puts the result on the host.
    pub struct Template {
        ..destination: Destination,
        /// The template on the controller, looked for under `templates/`.
        src: PathBuf,
        /// Drop the newline after a block tag.
        trim_blocks: bool = true,
        /// Drop the blanks before a block tag.
        lstrip_blocks: bool = false,
        /// What the lines of the result end in: `\n`, `\r` or `\r\n`.
        newline_sequence: String = "\\n",
        /// The encoding of the result.
        output_encoding: Encoding = "utf-8",
        /// What stands for `{%`.
        block_start_string: Option<String>,
        /// What stands for `%}`.
        block_end_string: Option<String>,
        /// What stands for `{{`.
        variable_start_string: Option<String>,
        /// What stands for `}}`.
        variable_end_string: Option<String>,
        /// What stands for `{#`.
        comment_start_string: Option<String>,
        /// What stands for `#}`.
        comment_end_string: Option<String>,
    }
}

impl Module for Template {
    const NAMES: &[&str] = &["ansible.builtin.template"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        static STARTED: LazyLock<String> =
            LazyLock::new(|| jiff::ZonedDateTime::now().strftime("%F %T%.6f").to_string());
        static CONTROLLER: LazyLock<String> =
            LazyLock::new(|| nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into());
        let newline = self.newline_sequence.replace("\\n", "\n").replace("\\r", "\r");
        if !["\n", "\r", "\r\n"].contains(&newline.as_str()) {
            bail!(r"`newline_sequence` must be \n, \r or \r\n");
        }
        let path = controller.scope.find_file("templates", &self.src).map_err(|error| error.within("`src`"))?;
        let found = path.metadata().map_err(|error| Error::unreadable(&path, error))?;
        let source = self.with_delimiters(local::template(&path)?)?;
        let mut variables = fields! {
            "template_path" => path.to_string_lossy(),
            "template_fullpath" => std::path::absolute(&path).unwrap_or(path.clone()).to_string_lossy(),
            "template_destpath" => self.destination.dest.to_string_lossy(),
            "template_host" => CONTROLLER.as_str(),
            "template_uid" => found.uid(),
            "template_run_date" => STARTED.as_str(),
        };
        if source.text.contains("template_uid") {
            let owner = nix::unistd::User::from_uid(found.uid().into()).ok().flatten();
            variables.extend(owner.into_iter().flat_map(|owner| fields! {"template_uid" => owner.name}));
        }
        let scope = controller.scope.with(Vars::from(variables));
        let mut text = scope.render_file(&source, self.trim_blocks, self.lstrip_blocks)?;
        if newline != "\n" {
            text = text.replace("\r\n", "\n").replace('\n', &newline);
        }
        let body =
            Body::of(self.output_encoding.encode(&text).map_err(|error| error.within("`output_encoding`"))?.into());
        let destination = self.destination.preserving(found.mode());
        Ok(planner(move |host| destination.put(host, &body, Some(&path), &destination.folders(None))))
    }
}

impl Template {
    /// Puts the task's delimiters into a `#jinja2:` line, before any settings of the template's own.
    fn with_delimiters(&self, source: Arc<Source>) -> Result<Arc<Source>> {
        let delimiters = [
            ("block_start_string", &self.block_start_string),
            ("block_end_string", &self.block_end_string),
            ("variable_start_string", &self.variable_start_string),
            ("variable_end_string", &self.variable_end_string),
            ("comment_start_string", &self.comment_start_string),
            ("comment_end_string", &self.comment_end_string),
        ];
        let mut settings = String::new();
        for (name, value) in delimiters.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?))) {
            if value.is_empty() || value.contains([',', '\n', '"', '\'']) {
                bail!("`{name}` cannot be empty, or hold a comma, a quote or a newline");
            }
            settings.push_str(&format!("{name}:'{value}',"));
        }
        let text = match source.text.strip_prefix("#jinja2:") {
            _ if settings.is_empty() => return Ok(source),
            Some(rest) => format!("#jinja2:{settings}{rest}"),
            None => format!("#jinja2:{settings}\n{}", source.text),
        };
        Ok(Arc::new(Source { path: source.path.clone(), text, secrecy: source.secrecy }))
    }
}
