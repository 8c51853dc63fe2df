use std::path::PathBuf;

use super::copy::Destination;
use crate::error::{Error, Result};
use crate::fields;
use crate::host::Planner;
use crate::resource::file::Body;
use crate::resource::{Controller, Module};
use crate::source::Source;
use crate::template::Vars;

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
    }
}

impl Module for Template {
    const NAMES: &[&str] = &["ansible.builtin.template"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let path = controller.scope.find_file("templates", &self.src).map_err(|error| error.within("`src`"))?;
        let source = Source::read(&path).map_err(|error| Error::unreadable(&path, error))?;
        let scope =
            controller.scope.with(Vars::from(fields! {"template_destpath" => self.destination.dest.to_string_lossy()}));
        let text = scope.render_file(&source, self.trim_blocks, self.lstrip_blocks)?;
        Ok(self.destination.planner(Body::of(text.into_bytes().into()), path.file_name().map(Into::into)))
    }
}
