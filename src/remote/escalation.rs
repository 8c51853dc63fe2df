//! Becoming another user, with sudo, su or doas.

use std::io;
use std::time::Duration;

use bstr::ByteSlice;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::process::{Process, Stream, random_marker};
use super::{Failure, Script};
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::sh;

pub const SH: &str = "/bin/sh";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Sudo,
    Su,
    Doas,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Become {
    pub user: String,
    pub method: Method,
    pub password: Option<Secret>,
    /// The program and its flags, in place of the method's usual ones.
    pub program: Option<Vec<String>>,
    pub flags: Option<Vec<String>>,
}

impl Method {
    pub fn named(name: &str) -> Result<Method> {
        match name.rsplit('.').next() {
            Some("sudo") => Ok(Method::Sudo),
            Some("su") => Ok(Method::Su),
            Some("doas") => Ok(Method::Doas),
            _ => Err(Error::new(format!("push has no become method '{name}'")).hint("it has sudo, su and doas")),
        }
    }
}

/// What became of an attempt to start the new user's shell.
pub enum Refusal {
    /// It must be tried again on a terminal.
    NeedsTerminal,
    Final(Failure),
}

impl Refusal {
    pub fn into_failure(self) -> Failure {
        match self {
            Refusal::Final(failure) => failure,
            Refusal::NeedsTerminal => Failure::Refused(
                Error::new("becoming that user needs a terminal")
                    .hint("add `Defaults !requiretty` for this user to sudoers"),
            ),
        }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Refusal {
        Refusal::Final(failure)
    }
}

/// Why no shell started, from what was printed in its place.
pub fn explain(said: &str) -> Refusal {
    let mentions = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
    let error = Error::new(format!("cannot start a shell: {said}"));
    match () {
        () if said.lines().any(misses_terminal) => Refusal::NeedsTerminal,
        () if said.is_empty() => Failure::Unreachable("the connection was closed before a shell started".into()).into(),
        () if said.starts_with("ssh:") || mentions(&["Permission denied (", "Host key verification failed", "Connection closed", "Connection timed out"]) => {
            Failure::Unreachable(Error::new(said)).into()
        }
        () if mentions(&["password is required", "uthentication is required", "Authentication required"]) => {
            Failure::Refused(error.hint("pass -K or set `ansible_become_password`; a sudoers rule for single commands is not enough, as push needs /bin/sh")).into()
        }
        () if mentions(&["not allowed to execute", "may not run"]) => Failure::Refused(error.hint("the sudoers rule must allow /bin/sh")).into(),
        () if mentions(&["not in the sudoers", "not allowed to run sudo", "afraid I can't do that"]) => {
            Failure::Refused(error.hint("give the login user a sudoers rule, or log in as another")).into()
        }
        () if said.contains("sudo") && said.ends_with("not found") => {
            Failure::Refused(error.hint("check `become_user`; a host without sudo needs `become_method: su`")).into()
        }
        () => Failure::Refused(error).into(),
    }
}

/// sudo and su speak the host's language, and nearly every translation keeps one of these words.
fn misses_terminal(line: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric()).map(str::to_ascii_lowercase);
    line.trim_start().starts_with("su")
        && (words.any(|word| word == "tty" || word == "terminal") || line.contains("终端"))
}

/// It ends in a colon, which is a wide one in Chinese. A message such as `su: warning: ...` can arrive in pieces that do too.
fn is_prompt(line: &[u8]) -> bool {
    let line = line.to_str_lossy();
    line.trim_end_matches(' ').ends_with([':', '：']) && !line.starts_with("su:") && !line.starts_with("doas:")
}

impl Become {
    /// The words before the command. sudo asks with `prompt` if there is one, on its terminal or else on standard error.
    fn words(&self, prompt: Option<&str>, on_terminal: bool) -> Vec<String> {
        let (program, usual): (_, &[&str]) = match self.method {
            Method::Sudo => ("sudo", &["-H"]),
            Method::Su => ("su", &[]),
            Method::Doas => ("doas", &[]),
        };
        let mut words = self.program.clone().unwrap_or_else(|| vec![program.into()]);
        // Whether it may ask, and where, is ours to say.
        let flags = self.flags.clone().unwrap_or_else(|| usual.iter().map(|&flag| flag.into()).collect());
        words.extend(flags.into_iter().filter(|flag| !matches!(flag.as_str(), "-n" | "-S")));
        let own = match (self.method, prompt) {
            (Method::Su, _) => vec!["-s", SH, &self.user],
            (_, None) => vec!["-n", "-u", &self.user],
            (Method::Sudo, Some(prompt)) if on_terminal => vec!["-p", prompt, "-u", &self.user],
            (Method::Sudo, Some(prompt)) => vec!["-S", "-p", prompt, "-u", &self.user],
            (Method::Doas, Some(_)) => vec!["-u", &self.user],
        };
        words.extend(own.into_iter().map(str::to_owned));
        words
    }

    /// The command that starts the new user's shell with no dialogue, so that a request can follow at once.
    /// It passes through the login shell, whose quoting rules we cannot know, so all its words must be plain.
    pub fn direct_command(&self) -> Option<Vec<String>> {
        let words = [self.words(None, false), vec![SH.into()]].concat();
        let is_plain = |word: &String| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-@/=,".contains(c))
        };
        (self.password.is_none() && self.method != Method::Su && words.iter().all(is_plain)).then_some(words)
    }

    /// doas reads a password only from a terminal.
    pub fn needs_terminal(&self) -> bool {
        self.method == Method::Doas && self.password.is_some()
    }

    fn command(&self, marks: &Marks, on_terminal: bool) -> Script {
        let shell = format!("echo {}; exec {SH}", marks.ready);
        let words = Script::words(self.words(self.password.as_ref().map(|_| marks.prompt.as_str()), on_terminal));
        if self.method == Method::Su { sh!("{} -c {}", words, shell) } else { sh!("{} {} -c {}", words, SH, shell) }
    }

    /// Turns the login user's `sh` into the new user's.
    pub async fn enter(&self, mut shell: Process, deadline: Duration) -> Result<Process, Refusal> {
        let marks = Marks::new();
        send(&mut shell.stdin, &sh!("echo {} >&2; exec {}\n", marks.begun, self.command(&marks, false))).await;
        let Process { stdin, stdout, stderr } = &mut shell;
        let outcome = tokio::time::timeout(deadline, self.await_shell(&marks, stdout, stderr, stdin)).await;
        outcome.unwrap_or_else(|_| Err(silent()))?;
        Ok(shell)
    }

    /// The same for a host that insists on a terminal. A terminal would garble the streams, so `terminal` only runs the
    /// command, and hands it the pipes of `pipes`, whose own shell stays idle until the command ends.
    pub async fn enter_on_terminal(
        &self,
        mut pipes: Process,
        mut terminal: Process,
        deadline: Duration,
    ) -> Result<Process, Refusal> {
        let marks = Marks::new();
        let dialogue = async {
            send(&mut pipes.stdin, &sh!("echo {}$$; exec sleep 2147483647\n", marks.begun)).await;
            let said =
                async { pipes.stdout.until(marks.begun.as_bytes()).await.and(pipes.stdout.until(b"\n").await) }.await;
            let holder: u32 = said.ok().and_then(|said| said.to_str().ok()?.parse().ok()).ok_or_else(|| explain(""))?;
            let pipe = |number: u8| format!("/proc/{holder}/fd/{number}");
            // A terminal echoes this line, so the mark that ends it is spelled in two halves.
            // With job control, a shell whose terminal has gone dies without running its traps.
            let begin = sh!("echo {}''{}", &marks.begun[..8], &marks.begun[8..]);
            let line = sh!(
                "set +m; trap {} EXIT; trap exit HUP TERM; {}; {} <{} >{} 2>{}; exit\n",
                format!("kill {holder}"),
                begin,
                self.command(&marks, true),
                pipe(0),
                pipe(1),
                pipe(2)
            );
            send(&mut terminal.stdin, &line).await;
            self.await_shell(&marks, &mut pipes.stdout, &mut terminal.stdout, &mut terminal.stdin).await
        };
        match tokio::time::timeout(deadline, dialogue).await.unwrap_or_else(|_| Err(silent())) {
            Err(Refusal::Final(Failure::Unreachable(_)) | Refusal::NeedsTerminal) => {
                let error =
                    Error::new(format!("cannot start a shell on a terminal: {}", pipes.stderr.last_words().await));
                return Err(Failure::Refused(error.hint("add `Defaults !requiretty` for this user to sudoers")).into());
            }
            other => other?,
        }
        tokio::spawn(async move {
            _ = tokio::io::copy(&mut terminal.stdout.source, &mut tokio::io::sink()).await;
            drop(terminal);
        });
        Ok(pipes)
    }

    /// The password is sent only when it is asked for, or a host that needs none would run it as a command.
    async fn await_shell(
        &self,
        marks: &Marks,
        shell: &mut Stream,
        prompts: &mut Stream,
        answers: &mut Input,
    ) -> Result<(), Refusal> {
        let answer = async {
            prompts.until(marks.begun.as_bytes()).await?;
            let mut has_answered = false;
            loop {
                self.await_prompt(marks, prompts).await?;
                let refusal = match &self.password {
                    None => Error::new("a password is required to become that user")
                        .hint("pass -K or set `ansible_become_password`"),
                    // Trying again would bring the account nearer to being locked.
                    Some(_) if has_answered => Error::new("the become password is wrong"),
                    Some(password) => {
                        answers.write_all(format!("{}\n", password.expose()).as_bytes()).await?;
                        has_answered = answers.flush().await.is_ok();
                        continue;
                    }
                };
                return io::Result::Ok(refusal);
            }
        };
        let ready = format!("{}\n", marks.ready);
        tokio::select! {
            biased;
            Ok(_) = shell.until(ready.as_bytes()) => return Ok(()),
            refusal = answer => if let Ok(refusal) = refusal {
                return Err(Failure::Refused(refusal).into());
            },
        }
        Err(explain(&prompts.last_words().await))
    }

    /// sudo's prompt is ours, wherever a lecture or a wrapper puts it. The others' is told by its looks.
    async fn await_prompt(&self, marks: &Marks, prompts: &mut Stream) -> io::Result<()> {
        if self.method == Method::Sudo {
            return prompts.until(marks.prompt.as_bytes()).await.map(drop);
        }
        while !prompts.buffer.rsplit_str("\n").next().is_some_and(is_prompt) {
            if prompts.buffer.len() > 1 << 16 || prompts.source.read_buf(&mut prompts.buffer).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        prompts.buffer.clear();
        Ok(())
    }
}

type Input = Box<dyn tokio::io::AsyncWrite + Send + Unpin>;

struct Marks {
    /// Ends the noise of the login.
    begun: String,
    prompt: String,
    ready: String,
}

impl Marks {
    fn new() -> Marks {
        Marks { begun: random_marker(), prompt: random_marker(), ready: random_marker() }
    }
}

fn silent() -> Refusal {
    Failure::Refused("no shell started for the become user, and nothing asked for a password".into()).into()
}

/// If the shell has died, what it printed says more than the broken pipe.
async fn send(stdin: &mut Input, line: &Script) {
    _ = stdin.write_all(line.bytes().unwrap_or(b"exit\n")).await;
    _ = stdin.flush().await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_and_refusals_are_understood_in_other_languages() {
        assert!(["Password: ", "密码： ", "Mot de passe : "].iter().all(|line| is_prompt(line.as_bytes())));
        assert!(
            !["su: ", "su: warning: cannot change directory to /a: "].iter().any(|line| is_prompt(line.as_bytes()))
        );
        assert!(misses_terminal("sudo: Sie müssen ein TTY haben, um sudo zu verwenden"));
        assert!(!misses_terminal("sudo: unable to resolve host kitty") && !misses_terminal("stty: not a tty"));
    }
}
