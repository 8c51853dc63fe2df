//! Lookups that reach outside the project: the environment, programs, the network and stored passwords.

use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use minijinja::Value;
use parking_lot::Mutex;

use super::Lookup;
use crate::bail;
use crate::config::Config;
use crate::error::{Blocker, Error, Result};
use crate::template::Scope;
use crate::template::arguments::{Arguments, Optional};
use crate::template::filters::random::password_of;
use crate::template::filters::{CRYPT_ALPHABET, Crypt};
use crate::template::value::{one_or_many, pairs};

pub const LOOKUPS: &[(&str, Lookup)] = &[
    ("env", |_, arguments| {
        let (names, [fallback]) = arguments.terms(["default"])?;
        Ok(names
            .iter()
            .map(|name| std::env::var(name.trim()).map(Value::from).ok().or(fallback.clone()).unwrap_or("".into()))
            .collect())
    }),
    ("config", |_, arguments| {
        let (names, [on_missing]) = arguments.terms(["on_missing"])?;
        let values = names.iter().map(|name| Config::current().by_constant(name));
        values
            .filter(|value| value.is_ok() || on_missing.text_or("error") == "error")
            .map(|value| value.map(Value::from))
            .collect()
    }),
    ("pipe", |scope, arguments| {
        arguments.terms([])?.0.iter().map(|line| Ok(shell(scope, line)?.trim_end().into())).collect()
    }),
    ("lines", |scope, arguments| {
        let outputs = arguments.terms([])?.0.iter().map(|line| shell(scope, line)).collect::<Result<Vec<_>>>()?;
        Ok(outputs.iter().flat_map(|output| output.lines()).map(Value::from).collect())
    }),
    ("url", url),
    ("password", password),
];

fn refuse_preview(scope: &Scope) -> Result<()> {
    if scope.surroundings().preview { Err(Error::blocked(Blocker::SideEffect)) } else { Ok(()) }
}

fn output_of(scope: &Scope, command: &mut Command, input: &str) -> Result<String> {
    refuse_preview(scope)?;
    scope.surroundings().search.last().iter().for_each(|playbook_folder| _ = command.current_dir(playbook_folder));
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
    child.stdin.take().iter_mut().for_each(|stdin| _ = stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().map_err(|error| error.to_string())?;
    if !output.status.success() {
        // In quotes, so that `no_log` hides it.
        bail!("{}: \"{}\"", output.status, output.stderr.trim().as_bstr());
    }
    Ok(output.stdout.to_str_lossy().into())
}

fn shell(scope: &Scope, line: &str) -> Result<String> {
    output_of(scope, Command::new("/bin/sh").args(["-c", line]), "")
}

/// Through curl, whose settings go in on standard input so that no password is in a process list.
fn url(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let (urls, [split_lines, validate, user, password, headers, timeout]) =
        arguments.terms(["split_lines", "validate_certs", "username", "password", "headers", "timeout"])?;
    let setting = |name: &str, value: String| {
        format!("{name} = \"{}\"\n", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    };
    let mut settings =
        format!("fail\nsilent\nshow-error\nlocation\n{}", setting("connect-timeout", timeout.text_or("10")));
    settings.extend((!validate.flag_or(true)).then_some("insecure\n"));
    settings.extend(user.given().map(|user| setting("user", format!("{user}:{}", password.text_or("")))));
    settings.extend(headers.iter().flat_map(pairs).map(|(name, value)| setting("header", format!("{name}: {value}"))));
    let mut found = Vec::new();
    for url in urls {
        let body = output_of(
            scope,
            Command::new("curl").args(["-q", "-g", "--config", "-"]),
            &(settings.clone() + &setting("url", url)),
        )?;
        found.extend(if split_lines.flag_or(true) {
            body.lines().map(Value::from).collect()
        } else {
            vec![body.into()]
        });
    }
    Ok(found)
}

fn alphabet(sets: &Option<Value>) -> String {
    let letters = |range: std::ops::RangeInclusive<char>| range.collect::<String>();
    let sets = sets
        .given()
        .map_or(vec!["ascii_letters,digits,.,,:-_".into()], one_or_many)
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(",");
    let named = sets
        .replace(",,", ",\0")
        .split(',')
        .map(|set| match set.trim_start_matches('\0') {
            "ascii_letters" => letters('a'..='z') + &letters('A'..='Z'),
            "ascii_lowercase" => letters('a'..='z'),
            "ascii_uppercase" => letters('A'..='Z'),
            "digits" => letters('0'..='9'),
            "octdigits" => letters('0'..='7'),
            "hexdigits" => "0123456789abcdefABCDEF".into(),
            "punctuation" => ('!'..='~').filter(char::is_ascii_punctuation).collect(),
            literal => literal.into(),
        })
        .collect::<String>();
    named + if sets.contains(",,") { "," } else { "" }
}

/// The file holds the password and, once one was needed, ` salt=...`.
fn password(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    static FILES: Mutex<()> = Mutex::new(());
    let _one_at_a_time = FILES.lock();
    let mut found = Vec::new();
    for (name, [length, sets, scheme, ident, seed]) in
        arguments.terms_with_options(["length", "chars", "encrypt", "ident", "seed"])?
    {
        let path = scope
            .surroundings()
            .search
            .last()
            .cloned()
            .unwrap_or_default()
            .join(crate::source::expand_home(Path::new(&name)));
        let stored = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            other => other.map_err(|error| Error::unreadable(&path, error))?.trim_end().to_owned(),
        };
        let (known, salt) = stored
            .rsplit_once(" salt=")
            .map_or((stored.as_str(), None), |(known, salt)| (known, salt.split(' ').next()));
        let password = if known.is_empty() {
            password_of(&alphabet(&sets), length.size_or(20)?, seed.given())
        } else {
            known.into()
        };
        let salt_size = if scheme.text_or("") == "bcrypt" { 22 } else { 16 };
        let salt =
            salt.map(str::to_owned).or_else(|| scheme.given().map(|_| password_of(CRYPT_ALPHABET, salt_size, None)));
        let record = format!("{password}{}", salt.as_ref().map(|salt| format!(" salt={salt}")).unwrap_or_default());
        if !stored.starts_with(&record) && name != "/dev/null" {
            refuse_preview(scope)?;
            store(&path, &record).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        crate::secret::register(&password);
        found.push(match scheme.given() {
            Some(scheme) => Crypt {
                password,
                scheme: scheme.to_string(),
                salt,
                salt_size,
                rounds: None,
                ident: ident.text_or("2b"),
            }
            .hash()?
            .into(),
            None => password.into(),
        });
    }
    Ok(found)
}

fn store(path: &Path, record: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), |folder| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
    writeln!(std::fs::OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)?, "{record}")
}
