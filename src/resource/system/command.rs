//! `command` and `shell`.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::error::{Error, Result};
use crate::host::{Diff, Fact, Host, Outcome, Plan, Planned, Planner, Probe, Stop, planner};
use crate::remote::{Output, Script};
use crate::resource::file::{Follow, absolute, locate};
use crate::resource::parameters::Many;
use crate::resource::{Controller, Module};
use crate::template::Value;
use crate::template::literals::is_variable_name;
use crate::template::value::Fields;
use crate::{bail, fields, sh};

parameters! {
    /// How and whether a command runs.
    pub struct Invocation {
        /// The folder to run in.
        chdir: Option<PathBuf>,
        /// A path or glob. If it exists, the command does not run.
        creates: Option<PathBuf>,
        /// A path or glob. Unless it exists, the command does not run.
        removes: Option<PathBuf>,
        /// Text for standard input.
        stdin: Option<String>,
        /// End `stdin` with a newline.
        stdin_add_newline: bool = true,
        /// Take the final newlines off the output.
        strip_empty_ends: bool = true,
    }
}

parameters! {
    /// Runs a program without a shell. Check mode reports it as unknown, unless `creates` or `removes` decides.
    pub struct Command {
        ..invocation: Invocation,
        /// The program and its arguments, split as a shell would. Usually written after the module's name.
        cmd: Option<String>,
        /// The program and its arguments as a list, in place of `cmd`.
        argv: Many<String>,
        /// Replace `$NAME` and a leading `~` in the arguments.
        expand_argument_vars: bool = true,
    }
}

parameters! {
    /// Runs a shell script. Check mode reports it as unknown, unless `creates` or `removes` decides.
    pub struct Shell {
        ..invocation: Invocation,
        /// The script. Usually written after the module's name.
        cmd: String,
        /// The shell.
        executable: String = "/bin/sh",
    }
}

impl Module for Command {
    const NAMES: &[&str] = &["ansible.builtin.command"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        let words = match (&self.cmd, self.argv.0) {
            (Some(line), argv) if argv.is_empty() => {
                split_words(line).ok_or("`cmd` has a quote that is never closed")?
            }
            (Some(_), _) => bail!("`argv` cannot be given along with a command line"),
            (None, argv) => argv,
        };
        if words.is_empty() {
            bail!("no command is given");
        }
        let quote = |word: &String| if self.expand_argument_vars { expanding(word) } else { sh!("{}", word) };
        self.invocation.planner(Script::words(words.iter().map(quote)), words.into(), controller)
    }
}

impl Module for Shell {
    const NAMES: &[&str] = &["ansible.builtin.shell"];

    fn prepare(self, controller: &Controller<'_>) -> Result<Planner> {
        self.invocation.planner(sh!("{} -c {}", self.executable, self.cmd), self.cmd.into(), controller)
    }
}

/// Splits as a shell would, except that `#` starts no comment.
pub fn split_words(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(&line.replace('#', "\0")).filter(|_| !line.contains('\0'))?;
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}

/// One word in which the host fills in `~` and each `$NAME` that is set.
fn expanding(word: &str) -> Script {
    let (mut script, mut rest) = match word.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => (sh!(r#""$HOME""#), rest),
        None => (Script::default(), word),
    };
    while let Some((before, after)) = rest.split_once('$') {
        let bare = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len());
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let (name, tail) = braced.unwrap_or(after.split_at(bare));
        (script, rest) = match is_variable_name(name) {
            true => {
                let unset = format!("${}", &after[..after.len() - tail.len()]);
                (
                    sh!(r#"{}{}${{}+"${}"}$([ "${{}+x}" ] || printf %s {})"#, script, before, name, name, name, unset),
                    tail,
                )
            }
            false => (sh!("{}{}'$'", script, before), after),
        };
    }
    sh!("{}{}", script, rest)
}

/// Lines that export a task's `environment`.
pub fn exports(environment: &Fields) -> Result<Script> {
    let export = |(name, value): (&std::sync::Arc<str>, &Value)| match is_variable_name(name) {
        true => Ok(sh!("export {}={}", &**name, value.to_string())),
        false => bail!("'{name}' cannot be the name of an environment variable"),
    };
    environment.iter().map(export).collect()
}

impl Invocation {
    /// `shown` is the command as the result gives it.
    pub fn planner(self, words: Script, shown: Value, controller: &Controller<'_>) -> Result<Planner> {
        let launch = match &self.stdin {
            Some(text) => {
                let input = [text.as_str(), if self.stdin_add_newline { "\n" } else { "" }].concat();
                sh!("{} | exec {}", Script::printing(input.as_bytes()), words)
            }
            None => sh!("exec {}", words),
        };
        self.launching(launch, shown, controller)
    }

    /// A planner that runs `launch` in the folder, unless a guard holds.
    pub(super) fn launching(self, launch: Script, shown: Value, controller: &Controller<'_>) -> Result<Planner> {
        let exports = exports(controller.environment)?;
        Ok(planner(move |host| {
            let folder = self.chdir.as_ref().map(|folder| absolute(host, folder)).transpose()?;
            for (guard, stops_if_present, word) in
                [(&self.creates, true, "exists"), (&self.removes, false, "does not exist")]
            {
                if let Some(guard) = guard
                    && exists(host, folder.as_deref(), guard)? == stops_if_present
                {
                    let stdout = format!("skipped, since {} {word}", guard.display()).into_bytes();
                    let mut result = self.result(&shown, &Output { stdout, ..Output::default() });
                    result.extend(fields! {"msg" => format!("Did not run command since '{}' {word}", guard.display())});
                    return Plan::returning(result);
                }
            }
            if host.is_check() {
                return self.predict(host);
            }
            let mut script = exports.clone();
            folder.iter().for_each(|folder| _ = script.then(sh!("cd {} || exit", folder)));
            script.then(launch.clone());
            let (this, shown, start) = (self.clone(), shown.clone(), jiff::ZonedDateTime::now());
            Ok(Plan::Run(script, Box::new(move |output| this.outcome(&shown, &output, &start).into())))
        }))
    }

    /// A guard that does not hold is a known difference, though what the command will do is not known.
    fn predict(&self, host: &mut Host<'_>) -> Planned<Plan> {
        let reason = "check mode does not run commands".to_owned();
        let difference = match (&self.creates, &self.removes) {
            (Some(path), _) => Diff::new(path.display()).note("is missing, so the command would run"),
            (_, Some(path)) => Diff::new(path.display()).note("exists, so the command would run"),
            _ => return Err(Stop::Unknown(reason)),
        };
        host.show(difference);
        host.reach_unknown();
        Ok(Plan::Done(Outcome { changed: true, result_unknown: Some(reason), ..Outcome::default() }))
    }

    fn result(&self, shown: &Value, output: &Output) -> Fields {
        let mut result = fields! {"cmd" => shown, "rc" => output.status, "msg" => ""};
        for (name, bytes) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
            let text = bytes.to_str_lossy();
            let text = if self.strip_empty_ends { text.trim_end_matches(['\r', '\n']) } else { &text };
            result.extend(fields! {name => text, format!("{name}_lines") => Value::from_iter(text.lines())});
        }
        result
    }

    fn outcome(&self, shown: &Value, output: &Output, start: &jiff::ZonedDateTime) -> Outcome {
        let (mut result, end) = (self.result(shown, output), jiff::ZonedDateTime::now());
        let stamp = |time: &jiff::ZonedDateTime| time.strftime("%F %T.%6f").to_string();
        let taken = end.duration_since(start);
        let delta = format!(
            "{}:{:02}:{:02}.{:06}",
            taken.as_hours(),
            taken.as_mins() % 60,
            taken.as_secs() % 60,
            taken.subsec_micros()
        );
        result.extend(fields! {"start" => stamp(start), "end" => stamp(&end), "delta" => delta});
        let failure = (output.status != 0).then(|| {
            result.extend(fields! {"msg" => "non-zero return code"});
            let exited = format!("the command exited with status {}", output.status);
            if output.stdout.is_empty() && output.stderr.is_empty() {
                Error::new(exited)
            } else {
                output.complaint().within(exited)
            }
        });
        Outcome { result, changed: true, failure, ..Outcome::default() }
    }
}

/// Whether anything is at a path or matches a glob.
pub fn exists(host: &mut Host<'_>, folder: Option<&Path>, guard: &Path) -> Planned<bool> {
    let path =
        absolute(host, &folder.filter(|_| !guard.starts_with("~")).map_or(guard.into(), |folder| folder.join(guard)))?;
    let text = path.to_string_lossy();
    if !text.contains(['*', '?', '[']) {
        return Ok(locate(host, &path, Follow::No)?.inode.is_some());
    }
    let glob = AnyMatch(text.into_owned());
    host.want(&glob);
    if !host.is_check() {
        host.settled("the glob")?;
    }
    host.get(&glob)
}

/// Whether any path matches a glob.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct AnyMatch(String);

impl Fact for AnyMatch {
    type State = bool;

    fn probes(globs: &[AnyMatch]) -> Vec<Probe<AnyMatch>> {
        // With no separators, an unquoted variable is globbed and nothing more.
        let script = |glob: &AnyMatch| sh!(r#"(IFS=; _glob={}; set -- $_glob; [ -e "$1" ] || [ -L "$1" ])"#, glob.0);
        globs.iter().map(|glob| Probe::single(glob, script(glob), |_, output| Ok(output.status == 0))).collect()
    }
}
