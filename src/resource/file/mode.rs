//! Modes as users write them: octal, or chmod's symbolic form.

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    Exact(u32),
    Symbolic(Vec<Clause>),
    /// That of the source.
    Preserve,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    /// The bits that the clause may touch; none where no one is named and the umask decides.
    who: Option<u32>,
    operator: char,
    letters: String,
}

// An unquoted 0644 has been read as a number already, and text is always octal.
parameter!(Mode, Any, |value| {
    let text = value.to_string();
    let number =
        if value.is_integer() { text.parse() } else { u32::from_str_radix(text.trim().trim_start_matches("0o"), 8) };
    match number {
        Ok(mode) if mode <= 0o7777 && !text.starts_with('+') => Ok(Mode::Exact(mode)),
        _ if text == "preserve" => Ok(Mode::Preserve),
        _ => Mode::symbolic(text.trim()),
    }
});

impl Mode {
    fn symbolic(text: &str) -> Result<Mode> {
        let invalid = || Error::new(format!("'{text}' is not a mode")).hint("write it like \"0644\" or u=rw,go=r");
        let mut clauses = Vec::new();
        for clause in text.split(',') {
            let (who, actions) = clause.split_at(clause.find(['+', '-', '=']).ok_or_else(invalid)?);
            let bits = |letter| "ugoa".find(letter).map(|index| [0o4700, 0o2070, 0o1007, 0o7777][index]);
            let who = who.chars().try_fold(0, |all, letter| Some(all | bits(letter)?)).ok_or_else(invalid)?;
            let operators = actions.chars().filter(|c| "+-=".contains(*c));
            for (operator, letters) in operators.zip(actions.split(['+', '-', '=']).skip(1)) {
                if !letters.chars().all(|letter| "rwxXstugo".contains(letter)) {
                    return Err(invalid());
                }
                clauses.push(Clause { who: Some(who).filter(|&who| who != 0), operator, letters: letters.into() });
            }
        }
        Ok(Mode::Symbolic(clauses))
    }

    pub fn needs_umask(&self) -> bool {
        matches!(self, Mode::Symbolic(clauses) if clauses.iter().any(|clause| clause.who.is_none()))
    }

    pub fn apply(&self, current: u32, is_folder: bool, umask: u32) -> u32 {
        let clauses = match self {
            Mode::Exact(mode) => return *mode,
            Mode::Preserve => return current,
            Mode::Symbolic(clauses) => clauses,
        };
        clauses.iter().fold(current, |mode, clause| {
            let bits = |letter| match letter {
                'r' => 0o444,
                'w' => 0o222,
                'x' => 0o111,
                'X' if is_folder || mode & 0o111 != 0 => 0o111,
                's' => 0o6000,
                't' => 0o1000,
                'u' => (mode >> 6 & 7) * 0o111,
                'g' => (mode >> 3 & 7) * 0o111,
                'o' => (mode & 7) * 0o111,
                _ => 0,
            };
            let bits = clause.letters.chars().map(bits).fold(0, |all, bits| all | bits) & clause.who.unwrap_or(!umask);
            match clause.operator {
                '+' => mode | bits,
                '-' => mode & !bits,
                // As with chmod, a folder keeps setuid and setgid unless they are named.
                _ if is_folder && !clause.letters.contains('s') => {
                    mode & !(clause.who.unwrap_or(0o7777) & 0o1777) | bits
                }
                _ => mode & !clause.who.unwrap_or(0o7777) | bits,
            }
        })
    }
}
