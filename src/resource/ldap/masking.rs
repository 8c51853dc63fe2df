//! Keeps the secrets of entries out of diffs, results and imports.

use bstr::ByteSlice;

use crate::secret::MASK;

/// The value as it may be shown.
pub fn masked(attribute: &str, value: &[u8]) -> Vec<u8> {
    let name = attribute.split(';').next().unwrap_or_default().to_lowercase();
    let endings = ["password", "passwd", "pw", "pwd", "secret", "credentials", "history", "pkcs12", "hash"];
    if endings.iter().any(|ending| name.ends_with(ending)) || (name.ends_with("key") && !name.contains("pub")) {
        return MASK.into();
    }
    let (lower, mut shown, mut done) = (value.to_ascii_lowercase(), Vec::new(), 0);
    for start in lower.find_iter("credentials=").map(|index| index + "credentials=".len()) {
        if start >= done {
            shown.extend([&value[done..start], MASK.as_bytes()].concat());
            done = start + word_length(&value[start..]);
        }
    }
    [&shown, &value[done..]].concat()
}

/// Up to the first blank that is neither quoted nor escaped.
fn word_length(text: &[u8]) -> usize {
    let (mut quote, mut is_escaped) = (None, false);
    let ends = |byte: &u8| {
        match *byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' | b'\'' if quote.is_none() => quote = Some(*byte),
            _ if quote == Some(*byte) => quote = None,
            _ => return quote.is_none() && byte.is_ascii_whitespace(),
        }
        false
    };
    text.iter().position(ends).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_to_their_end() {
        let shown = masked("olcSyncrepl", br#"rid=1 Credentials="a \" b" retry=5 credentials=c"#);
        assert_eq!(shown.as_bstr(), "rid=1 Credentials=******** retry=5 credentials=********");
    }
}
