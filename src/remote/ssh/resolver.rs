//! Runs `ssh -G`, the only thing that agrees with ssh on `Include` and `Match`, and as seldom as is safe.
//!
//! It takes longer than a login does, so hosts that the same `Host` lines match share one answer.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;

use bstr::ByteSlice;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::SshTarget;
use super::config::Config;
use super::known_hosts::fits_patterns;
use crate::bail;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Resolver {
    /// By the target without its address.
    outlines: Cells<SshTarget, Arc<Outline>>,
    /// By that, and by the `Host` lines that match.
    dumps: Cells<(SshTarget, Vec<usize>), Dump>,
}

type Cells<K, V> = Mutex<HashMap<K, Arc<OnceCell<Result<V>>>>>;

#[derive(Clone)]
struct Dump {
    text: Arc<str>,
    /// The address that it was made for.
    address: String,
}

/// What in the configuration files can tell one host from another.
struct Outline {
    /// The patterns of each `Host` line.
    blocks: Vec<Vec<String>>,
    /// Something else can, such as `Match`, or a token that `ssh -G` fills in.
    is_opaque: bool,
    /// The blocks that set `HostName`, counted from 1; 0 is the top of a file.
    renaming: Vec<usize>,
    first: Dump,
}

impl Resolver {
    pub async fn resolve(&self, target: &SshTarget) -> Result<Config> {
        let family = SshTarget { address: String::new(), password: None, ..target.clone() };
        let cell = self.outlines.lock().entry(family.clone()).or_default().clone();
        let outline = cell.get_or_init(async || Outline::read(target).await.map(Arc::new)).await.clone();
        let dump = match outline.as_ref().ok().and_then(|outline| Some((outline, outline.class_of(&target.address)?))) {
            Some((outline, class)) if outline.class_of(&outline.first.address).as_ref() == Some(&class) => {
                outline.first.clone()
            }
            class => {
                let key = class.map_or_else(|| (target.clone(), Vec::new()), |(_, class)| (family, class));
                let cell = self.dumps.lock().entry(key).or_default().clone();
                cell.get_or_init(async || run(target).await.map(|(dump, _)| dump)).await.clone()?
            }
        };
        Config::parse(&dump.text, target, dump.address != target.address)
    }
}

/// The dump, and the files that were read for it.
async fn run(target: &SshTarget) -> Result<(Dump, Vec<String>)> {
    let output = tokio::process::Command::new("ssh")
        .args(["-G", "-T", "-v"])
        .args(target.command_line())
        .stdin(Stdio::null())
        .output()
        .await;
    let output = output.map_err(|error| {
        Error::new(format!("cannot run `ssh -G`, which reads the SSH configuration: {error}"))
            .hint("install OpenSSH's client")
    })?;
    let log = output.stderr.to_str_lossy();
    if !output.status.success() {
        let complaints: Vec<_> =
            log.lines().filter(|line| !line.starts_with("debug") && !line.starts_with("OpenSSH")).collect();
        bail!("`ssh -G` failed: {}", complaints.join("\n"));
    }
    let files = log
        .lines()
        .filter_map(|line| line.trim_end().strip_prefix("debug1: Reading configuration data "))
        .map(str::to_owned);
    Ok((Dump { text: output.stdout.to_str_lossy().into(), address: target.address.clone() }, files.collect()))
}

impl Outline {
    async fn read(target: &SshTarget) -> Result<Outline> {
        let (first, files) = run(target).await?;
        // Under `-q` or `-E` ssh does not say which files it reads.
        let mut outline = Outline { blocks: Vec::new(), is_opaque: files.is_empty(), renaming: Vec::new(), first };
        target.arguments.iter().for_each(|argument| outline.take(argument.trim_start_matches("-o"), 0));
        for file in files {
            let (text, mut block) = (std::fs::read(file), 0);
            outline.is_opaque |= text.is_err();
            for line in text.unwrap_or_default().to_str_lossy().lines() {
                let known = outline.blocks.len();
                outline.take(line, block);
                block = if outline.blocks.len() > known { outline.blocks.len() } else { block };
            }
        }
        Ok(outline)
    }

    fn take(&mut self, line: &str, block: usize) {
        let line = line.to_lowercase();
        let mut words = line.split([' ', '\t', '=', '"']).filter(|word| !word.is_empty());
        match words.next().unwrap_or_default() {
            "host" => self.blocks.push(words.map(str::to_owned).collect()),
            "hostname" => self.renaming.push(block),
            "match" => self.is_opaque |= words.any(|word| !matches!(word, "all" | "final")),
            "canonicalizehostname" => self.is_opaque |= words.any(|word| word != "no"),
            // These are printed with their tokens as they are, or are of no use to us.
            "proxycommand" | "identityfile" | "certificatefile" | "controlpath" | "localcommand" => {}
            keyword => self.is_opaque |= !keyword.starts_with('#') && line.contains('%'),
        }
    }

    /// The blocks that apply to an address, if all hosts with just those get the same settings.
    fn class_of(&self, address: &str) -> Option<Vec<usize>> {
        let is_plain = address.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-_:".contains(c));
        let matching: Vec<_> =
            (1..=self.blocks.len()).filter(|block| fits_patterns(&self.blocks[block - 1], address)).collect();
        let is_renamed = self.renaming.iter().any(|block| *block == 0 || matching.contains(block));
        (is_plain && !self.is_opaque && !is_renamed).then_some(matching)
    }
}
