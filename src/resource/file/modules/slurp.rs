use std::path::PathBuf;

use crate::error::Result;
use crate::fields;
use crate::host::{Plan, Planner, planner};
use crate::resource::file::{Follow, locate, read, want_text};
use crate::resource::{Controller, Module};

parameters! {
    /// Reads a file, and returns it in base64 as `content`.
    pub struct Slurp {
        /// The file on the host.
        src | path: PathBuf,
    }
}

impl Module for Slurp {
    const NAMES: &[&str] = &["ansible.builtin.slurp"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        Ok(planner(move |host| {
            want_text(host, &self.src);
            let file = locate(host, &self.src, Follow::Yes)?;
            let content = data_encoding::BASE64.encode(&read(host, &file)?);
            Plan::returning(
                fields! {"content" => content, "encoding" => "base64", "source" => self.src.to_string_lossy()},
            )
        }))
    }
}
