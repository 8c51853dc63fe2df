//! Keeps addresses with a login out of pip's arguments.

use crate::remote::Script;
use crate::resource::system::values::tool_path;
use crate::resource::transfer::login::has_login;
use crate::sh;

/// The options that take an address. In a file of requirements, these would be refused or override other options.
const SETTINGS: [(&str, &str); 3] =
    [("-i", "PIP_INDEX_URL"), ("--index-url", "PIP_INDEX_URL"), ("--proxy", "PIP_PROXY")];
/// And these mean the same there.
const LISTED: [&str; 9] =
    ["--extra-index-url", "-f", "--find-links", "-e", "--editable", "-r", "--requirement", "-c", "--constraint"];

/// pip takes the start of a long option for all of it.
fn spells(word: &str, option: &str) -> bool {
    word == option || (word.len() > 3 && option.starts_with(word))
}

fn variable(word: &str) -> Option<&'static str> {
    SETTINGS.iter().find(|(option, _)| spells(word, option)).map(|(_, variable)| *variable)
}

/// Runs `$_pip`. An address with a login goes in the environment, or in a file of requirements on standard input.
pub fn running(arguments: &[String]) -> Script {
    let (mut script, mut plain, mut lines) = (Script::default(), Vec::<&str>::new(), String::new());
    for word in arguments {
        if !has_login(word) {
            plain.push(word);
            continue;
        }
        let (option, address) = match word.split_once('=').filter(|_| word.starts_with("--")) {
            Some(pair) => pair,
            None if word.starts_with('-') => word.split_at_checked(2).unwrap_or(("", word)),
            None => {
                let option =
                    plain.pop_if(|last| LISTED.iter().any(|name| spells(last, name)) || variable(last).is_some());
                (option.unwrap_or_default(), word.as_str())
            }
        };
        match variable(option) {
            Some(variable) => _ = script.then(sh!("export {}={}", variable, address)),
            None => lines.push_str(&format!("{option} {address}\n")),
        }
    }
    let pip = sh!(r#""$_pip" {}"#, Script::words(plain.iter().map(tool_path)));
    script.then(if lines.is_empty() {
        pip
    } else {
        sh!("{} | {} -r /dev/stdin", Script::printing(lines.as_bytes()), pip)
    });
    script
}
