//! Questions to the person at the terminal.

use std::io::{BufRead, BufReader, IsTerminal, Write};

use parking_lot::Mutex;

/// Held while a question is open. Whoever draws on the terminal leaves it alone meanwhile.
pub static ASKING: Mutex<()> = Mutex::new(());

pub fn is_possible() -> bool {
    std::io::stdin().is_terminal()
}

/// The line that was typed, or none where there is no terminal. With `hidden` it is not shown, and is a secret.
pub fn ask(question: &str, hidden: bool) -> Option<String> {
    if !is_possible() {
        return None;
    }
    let _one_at_a_time = ASKING.lock();
    let question: String = question.chars().filter(|&c| c == '\n' || !c.is_control()).collect();
    let question = format!("\r\x1b[2K{question}: ");
    if hidden {
        return rpassword::prompt_password(question).ok().inspect(|answer| crate::secret::register(answer));
    }
    let mut terminal = std::fs::OpenOptions::new().read(true).write(true).open("/dev/tty").ok()?;
    terminal.write_all(question.as_bytes()).ok()?;
    BufReader::new(terminal).lines().next()?.ok()
}

/// The same, on a thread that may wait.
pub async fn ask_aside(question: String, hidden: bool) -> Option<String> {
    tokio::task::spawn_blocking(move || ask(&question, hidden)).await.ok().flatten()
}
