//! Starts throwaway hosts through the `hosts` script, and runs push against them or on this machine.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

pub const PUSH: &str = env!("CARGO_BIN_EXE_push");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

const PRELUDE: &str = "set -e
start_slapd() {
  chown openldap: /run/slapd
  slapd -h 'ldap://127.0.0.1/ ldapi:///' -u openldap -g openldap -F /etc/ldap/slapd.d
  until ldapwhoami -QY EXTERNAL -H ldapi:/// >/dev/null 2>&1; do sleep 0.05; done
}
";

const REPOSITORIES: &str = include_str!("repositories.sh");

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Finished {
        let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(!stderr.contains("panicked at"), "{stderr}");
        Finished { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    pub fn said(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Finished {
        assert_eq!(self.code, code, "{}", self.said());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Finished {
        assert!(self.said().contains(text), "`{text}` is not in:\n{}", self.said());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Finished {
        assert!(!self.said().contains(text), "`{text}` is in:\n{}", self.said());
        self
    }

    /// One figure of a host's line in the recap.
    #[track_caller]
    pub fn count(&self, host: &str, name: &str) -> usize {
        let line =
            self.stdout.lines().find(|line| line.split_once(" : ").is_some_and(|(start, _)| start.trim() == host));
        let figure = line
            .and_then(|line| line.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok()));
        figure.unwrap_or_else(|| panic!("no {name} for {host} in:\n{}", self.said()))
    }

    /// How many requests a host was sent. The run needs `-v`.
    #[track_caller]
    pub fn requests(&self, host: &str) -> usize {
        let count =
            self.stdout.lines().find_map(|line| line.strip_prefix(&format!("requests to {host}: "))?.parse().ok());
        count.unwrap_or_else(|| panic!("no requests for {host} in:\n{}", self.said()))
    }
}

/// A program that is watched and steered while it runs. Dropping it ends it.
pub struct Running {
    child: Child,
    chunks: Receiver<Vec<u8>>,
    said: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let child = command.stdin(Stdio::piped()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, chunks) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                _ = sender.send(buffer[..count].to_vec());
            }
        });
        Running { child, chunks, said: String::new() }
    }

    fn hear(&mut self) -> bool {
        match self.chunks.recv_timeout(Duration::from_secs(120)) {
            Ok(chunk) => self.said.push_str(&String::from_utf8_lossy(&chunk)),
            Err(error) => {
                assert_eq!(error, RecvTimeoutError::Disconnected, "it hangs after:\n{}", self.said);
                return false;
            }
        }
        true
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Running {
        while !self.said.contains(text) {
            assert!(self.hear(), "it ended without `{text}`:\n{}", self.said);
        }
        self
    }

    pub fn type_line(&mut self, line: &str) {
        // A prompt is printed a moment before its echo is turned off.
        std::thread::sleep(Duration::from_millis(300));
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn signal(&self, name: &str) {
        Finished::of(Command::new("kill").args(["-s", name, &self.child.id().to_string()]));
    }

    /// Both streams come back as standard output.
    pub fn finish(mut self) -> Finished {
        while self.hear() {}
        Finished {
            code: self.child.wait().unwrap().code().unwrap_or(-1),
            stdout: self.said.replace('\r', ""),
            stderr: String::new(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn write_file(folder: &Path, name: &str, text: impl AsRef<[u8]>) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// A playbook of these tasks, without facts.
pub fn playbook(header: &str, tasks: &str) -> String {
    let indented: String = tasks.lines().map(|line| format!("    {line}\n")).collect();
    format!("- {}\n  gather_facts: false\n  tasks:\n{indented}", header.replace('\n', "\n  "))
}

/// A folder of files in which push runs on this machine.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| write_file(project.path(), name, text));
        project
    }

    /// One whose `play.yaml` has these tasks for localhost.
    pub fn of_tasks(tasks: &str) -> Project {
        Project::with(&[("play.yaml", &playbook("hosts: localhost", tasks))])
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(PUSH);
        command.current_dir(self.path()).env("HOME", self.path());
        command
    }

    pub fn push(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.command().args(arguments))
    }
}

/// Hosts `h1` to `hN`, which end when this is dropped.
pub struct Fleet {
    name: String,
    /// Has `hosts.ini`, `key`, `known_hosts` and `ssh_config`. push runs here.
    pub folder: PathBuf,
}

fn hosts() -> Command {
    Command::new(Path::new(REPOSITORY).join("tests/lab/hosts"))
}

impl Fleet {
    pub fn up(count: usize) -> Fleet {
        Fleet::up_with(count, &[])
    }

    /// With settings of the `hosts` script, such as `SUITE`.
    pub fn up_with(count: usize, settings: &[(&str, &str)]) -> Fleet {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("t{}x{}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let mut fleet = Fleet { name, folder: PathBuf::new() };
        let started =
            Finished::of(hosts().envs(settings.iter().copied()).args(["up", &fleet.name, &count.to_string()]));
        assert_eq!(started.code, 0, "no test hosts; run the tests through tests/run\n{}", started.said());
        fleet.folder = started.stdout.trim().into();
        fleet
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        write_file(&self.folder, name, text);
    }

    /// Writes `play.yaml`: these tasks for all hosts, as root.
    pub fn write_tasks(&self, tasks: &str) {
        self.write("play.yaml", playbook("hosts: all\nbecome: true", tasks));
    }

    /// A program on the controller's side of the fleet's network.
    pub fn command(&self, program: &str) -> Command {
        let mut command = hosts();
        command.args(["run", &self.name, program]).current_dir(&self.folder).env("HOME", &self.folder);
        command
    }

    pub fn push(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.command(PUSH).args(arguments))
    }

    /// Runs `play.yaml` on `hosts.ini`.
    pub fn play(&self, flags: &[&str]) -> Finished {
        self.push(&[&["-i", "hosts.ini", "play.yaml"], flags].concat())
    }

    pub fn start_play(&self, flags: &[&str]) -> Running {
        Running::start(self.command(PUSH).args(["-i", "hosts.ini", "play.yaml"]).args(flags))
    }

    /// The same on a terminal of its own.
    pub fn start_play_on_terminal(&self, flags: &str) -> Running {
        Running::start(self.command("script").args([
            "-qec",
            &format!("{PUSH} -i hosts.ini play.yaml {flags}"),
            "/dev/null",
        ]))
    }

    /// Runs bash on the controller's side, in the fleet's folder.
    #[track_caller]
    pub fn here(&self, script: &str) -> String {
        Finished::of(self.command("bash").args(["-ec", script])).exits(0).stdout
    }

    /// Waits until a test on a host succeeds.
    #[track_caller]
    pub fn wait_on(&self, host: usize, test: &str) {
        self.on(host, &format!("for _ in {{1..1200}}; do {{ {test}; }} && exit; sleep 0.05; done; exit 1"));
    }

    /// Puts a script in front of a tool on the first host.
    pub fn wrap_tool(&self, tool: &str, script: &str) {
        self.on(
            1,
            &format!("cat >/usr/local/bin/{tool} <<'END'\n#!/bin/sh\n{script}\nEND\nchmod +x /usr/local/bin/{tool}"),
        );
    }

    /// Adds settings to a host's sshd, and starts it again.
    pub fn configure_sshd(&self, host: usize, settings: &str) {
        let restart = "kill $(cat /run/sshd.pid); while [ -e /run/sshd.pid ]; do sleep 0.01; done; /usr/sbin/sshd -E /var/log/sshd";
        self.on(host, &format!("echo '{settings}' >>/etc/ssh/sshd_config.d/test.conf; {restart}"));
        self.wait_on(host, "[ -s /run/sshd.pid ]");
    }

    /// Runs bash as root on a host, without SSH. `start_slapd` and the functions of `repositories.sh` are defined.
    pub fn try_on(&self, host: usize, script: &str) -> Finished {
        Finished::of(hosts().args([
            "enter",
            &self.name,
            &host.to_string(),
            "bash",
            "-c",
            &format!("{PRELUDE}{REPOSITORIES}{script}"),
        ]))
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn on(&self, host: usize, script: &str) -> String {
        self.try_on(host, script).exits(0).stdout
    }

    /// All state that tasks manage, for telling whether a host has changed.
    pub fn snapshot(&self, host: usize) -> String {
        let script = r"
            for tool in ip{,6}tables-{nft,legacy}-save; do $tool 2>/dev/null | grep -E '^-A|^:[^ ]+ (DROP|-)' | sed 's/ \[[0-9:]*\]$//'; done
            getfacl -RPnp /srv
            find /srv /etc /opt -type f -exec cksum {} + | sort -k3
            find /srv /etc /opt -printf '%p %y %m %U %G %l\n' | sort
            slapcat -n1 2>/dev/null || true";
        self.on(host, script)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        _ = hosts().args(["down", &self.name]).status();
    }
}
