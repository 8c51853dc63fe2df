//! Colours and line breaks, as far as standard output can take them.

use std::io::IsTerminal;

use super::findings::{Group, Tone, word};
use super::gate::clean_line;
use super::recap::Standing;
use crate::engine::event::Verdict;

/// A longer list of hosts goes on lines of its own.
const LONGEST_INLINE_NAMES: usize = 48;
const NARROWEST: usize = 30;
/// Where such a list is broken in a pipe. Nothing else is broken there.
const PIPE_WIDTH: usize = 120;

/// The parameters of an ANSI style.
#[derive(Clone, Copy)]
pub struct Colour(&'static str);

impl Colour {
    pub const NONE: Colour = Colour("");
    pub const BOLD: Colour = Colour("1");
    pub const RED: Colour = Colour("31");
    pub const GREEN: Colour = Colour("32");
    pub const YELLOW: Colour = Colour("33");
    pub const CYAN: Colour = Colour("36");

    pub fn of_standing(standing: Standing) -> Colour {
        match standing {
            Standing::Clean => Colour::GREEN,
            Standing::Changed => Colour::YELLOW,
            Standing::Failed | Standing::Unreachable => Colour::RED,
        }
    }

    fn of_verdict(verdict: Verdict) -> Colour {
        match verdict {
            Verdict::Ok => Colour::GREEN,
            Verdict::Changed => Colour::YELLOW,
            Verdict::Skipped | Verdict::Unknown => Colour::CYAN,
            Verdict::Failed | Verdict::Ignored | Verdict::Rescued | Verdict::Unreachable => Colour::RED,
        }
    }

    fn of_tone(tone: Tone) -> Colour {
        match tone {
            Tone::Subject => Colour::BOLD,
            Tone::Removed => Colour::RED,
            Tone::Added => Colour::GREEN,
            Tone::Plain => Colour::NONE,
        }
    }
}

pub struct Layout {
    pub is_terminal: bool,
    has_colour: bool,
    width: Option<usize>,
}

impl Layout {
    pub const PLAIN: Layout = Layout { is_terminal: false, has_colour: false, width: None };

    pub fn of_standard_output() -> Layout {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let equals = |name, text: &str| std::env::var_os(name).is_some_and(|value| value == text);
        let is_terminal = std::io::stdout().is_terminal();
        let is_forced = is_set("CLICOLOR_FORCE") && !equals("CLICOLOR_FORCE", "0");
        Layout {
            is_terminal,
            has_colour: !is_set("NO_COLOR") && (is_forced || (is_terminal && !equals("TERM", "dumb"))),
            width: terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| NARROWEST.max(width.0.into())),
        }
    }

    /// Text that passes the gate, and is broken under its own indentation if the terminal is too narrow.
    pub fn line(&self, colour: Colour, text: &str) -> String {
        self.line_within(self.width, colour, text)
    }

    fn line_within(&self, width: Option<usize>, colour: Colour, text: &str) -> String {
        let text = clean_line(text);
        let margin = " ".repeat((text.len() - text.trim_start_matches(' ').len()).min(8) + 2);
        let pieces = match width.filter(|width| text.chars().count() > *width) {
            Some(width) => {
                let whole_words = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
                textwrap::wrap(&text, whole_words.break_words(false).subsequent_indent(&margin))
            }
            None => vec![text.as_str().into()],
        };
        let painted = pieces.iter().map(|piece| match self.has_colour && !colour.0.is_empty() {
            true => format!("\x1b[{}m{piece}\x1b[0m\n", colour.0),
            false => format!("{piece}\n"),
        });
        painted.collect()
    }

    /// `word: [hosts] title`, with the hosts below it if they are many.
    pub fn heading(&self, colour: Colour, word: &str, group: &Group) -> String {
        let (names, title) = (group.names(), &group.finding.title);
        let inline = names.join(",");
        let remark = match group.hosts.len() {
            1 if group.is_odd => "  <- the odd one out".into(),
            1 | 2 => String::new(),
            _ => format!("  ({})", group.size()),
        };
        if inline.len() <= LONGEST_INLINE_NAMES || names.len() == 1 {
            return self.line(colour, &format!("{word}: [{inline}] {title}{remark}"));
        }
        self.line(colour, &format!("{word}: [{}] {title}", group.size()))
            + &self.line_within(self.width.or(Some(PIPE_WIDTH)), colour, &format!("  on {}", names.join(", ")))
    }

    pub fn group(&self, group: &Group) -> String {
        let verdict = group.finding.verdict;
        let was_forgiven = matches!(verdict, Verdict::Ignored | Verdict::Rescued);
        let word = format!("{}{}", if was_forgiven { "failed, " } else { "" }, word(verdict));
        let mut text = self.heading(Colour::of_verdict(verdict), &word, group);
        text.extend(
            group.finding.lines.iter().map(|(tone, line)| self.line(Colour::of_tone(*tone), &format!("  {line}"))),
        );
        text
    }
}
