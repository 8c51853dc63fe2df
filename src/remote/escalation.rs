//! Becoming another user.

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Become {
    user: String,
}

impl Become {
    pub fn new(user: &str, method: &str) -> Result<Become> {
        if method.rsplit('.').next() != Some("sudo") {
            return Err(Error::new(format!("the become method `{method}` is not supported")).hint("use sudo"));
        }
        // The name passes through the login shell, whose quoting rules we cannot know.
        if user.is_empty() || user.starts_with('-') || !user.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c))
        {
            return Err(Error::new(format!("`{user}` cannot be a `become_user`")));
        }
        Ok(Become { user: user.into() })
    }

    /// The plain words that start `sh` as the right user.
    pub(super) fn shell_command(escalation: Option<&Become>) -> Vec<&str> {
        match escalation {
            Some(Become { user }) => vec!["sudo", "-n", "-H", "-u", user, "/bin/sh"],
            None => vec!["/bin/sh"],
        }
    }
}
