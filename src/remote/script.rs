//! POSIX shell text in which every value is quoted.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Builds a [`Script`] from a literal in which each `{}` stands for the next argument, quoted as one word.
#[macro_export]
macro_rules! sh {
    ($template:literal $(, $word:expr)* $(,)?) => {
        $crate::remote::Script::fill($template, &[$(&$word as &dyn $crate::remote::Word),*])
    };
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Script {
    text: Vec<u8>,
    /// No shell word can hold a NUL, so such a script is refused when it is sent.
    has_nul: bool,
}

/// What can be put into a script.
pub trait Word: Sync {
    fn add_to(&self, script: &mut Script);
}

impl Script {
    pub fn fill(template: &'static str, words: &[&dyn Word]) -> Script {
        debug_assert_eq!(template.matches("{}").count(), words.len(), "{template}");
        let mut script = Script::default();
        for (index, literal) in template.split("{}").enumerate() {
            script.text.extend(literal.as_bytes());
            words.get(index).iter().for_each(|word| word.add_to(&mut script));
        }
        script
    }

    /// The words with blanks between them.
    pub fn words<W: Word>(words: impl IntoIterator<Item = W>) -> Script {
        let mut script = Script::default();
        for word in words {
            script.text.extend((!script.is_empty()).then_some(b' '));
            word.add_to(&mut script);
        }
        script
    }

    /// A command that prints `bytes`. The shell's own `printf` keeps them out of every process list.
    pub fn printing(bytes: &[u8]) -> Script {
        match bytes.contains(&0) {
            true => sh!("printf %s {} | base64 -d", data_encoding::BASE64.encode(bytes)),
            false => sh!("printf %s {}", bytes),
        }
    }

    /// A command that prints this script, for another shell to read.
    pub fn as_input(&self) -> Script {
        Script { has_nul: self.has_nul, ..Script::printing(&self.text) }
    }

    /// Adds a line.
    pub fn then(&mut self, line: Script) -> &mut Script {
        self.text.extend((!self.is_empty()).then_some(b'\n'));
        line.add_to(self);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn bytes(&self) -> Option<&[u8]> {
        (!self.has_nul).then_some(&self.text)
    }
}

impl FromIterator<Script> for Script {
    fn from_iter<I: IntoIterator<Item = Script>>(lines: I) -> Script {
        let mut script = Script::default();
        lines.into_iter().for_each(|line| _ = script.then(line));
        script
    }
}

/// A script goes into another as it is.
impl Word for Script {
    fn add_to(&self, script: &mut Script) {
        script.text.extend(&self.text);
        script.has_nul |= self.has_nul;
    }
}

impl Word for [u8] {
    fn add_to(&self, script: &mut Script) {
        match shlex::bytes::try_quote(self) {
            Ok(quoted) => script.text.extend(quoted.iter()),
            Err(_) => script.has_nul = true,
        }
    }
}

impl<T: Word + ?Sized> Word for &T {
    fn add_to(&self, script: &mut Script) {
        (**self).add_to(script);
    }
}

macro_rules! words_by_bytes {
    ($($type:ty: $value:ident => $bytes:expr),* $(,)?) => {$(
        impl Word for $type {
            fn add_to(&self, script: &mut Script) {
                let $value = self;
                $bytes.add_to(script);
            }
        }
    )*};
}

words_by_bytes! {
    Vec<u8>: bytes => bytes.as_slice(),
    str: text => text.as_bytes(),
    String: text => text.as_bytes(),
    Cow<'_, str>: text => text.as_bytes(),
    Path: path => path.as_os_str().as_bytes(),
    PathBuf: path => path.as_path(),
    i32: number => number.to_string(),
    u32: number => number.to_string(),
    u64: number => number.to_string(),
}
