//! Fills in the `~`, `%h` and `${NAME}` that `ssh -G` leaves in some settings.

use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::Itertools;
use nix::unistd::{User, gethostname, getuid};

use crate::source::expand_variables;

/// The tokens that are the same for all hosts. ssh goes by the account, and not by `$HOME` or `$USER`.
static LOCAL: LazyLock<[(&str, String); 5]> = LazyLock::new(|| {
    let account = User::from_uid(getuid()).ok().flatten();
    let (name, home) = account.map(|user| (user.name, user.dir)).unwrap_or_default();
    let machine = gethostname().unwrap_or_default().to_string_lossy().into_owned();
    [
        ("%d", home.to_string_lossy().into()),
        ("%u", name),
        ("%i", getuid().to_string()),
        ("%L", machine.split('.').next().unwrap_or_default().into()),
        ("%l", machine),
    ]
});

pub struct Tokens<'a> {
    pub address: &'a str,
    /// The name before `HostName` replaced it.
    pub given: &'a str,
    pub alias: Option<&'a str>,
    pub user: &'a str,
    pub port: u16,
}

impl Tokens<'_> {
    pub fn fill(&self, text: &str) -> String {
        let (port, alias) = (self.port.to_string(), self.alias.unwrap_or(self.given));
        let own = [("%h", self.address), ("%n", self.given), ("%k", alias), ("%r", self.user), ("%p", &port)];
        let fill = |part: &str| {
            let all = own.into_iter().chain(LOCAL.iter().map(|(token, value)| (*token, value.as_str())));
            all.fold(part.to_owned(), |part, (token, value)| part.replace(token, value))
        };
        text.split("%%").map(fill).join("%")
    }

    pub fn path(&self, text: &str) -> PathBuf {
        let text = expand_variables(text);
        self.fill(&text.strip_prefix("~/").map_or(text.to_string(), |rest| format!("%d/{rest}"))).into()
    }
}
