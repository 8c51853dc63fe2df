//! Python's `%` and `str.format` layouts. minijinja fills them in, and would pad to any width that it is asked for.

use minijinja::Value;
use minijinja::formatting::{FormatStyle, format};

use super::compile::explain;
use super::pattern::Pattern;
use crate::bail;
use crate::error::Result;

const WIDE_PRINTF_FIELD: &str = r"%(\([^)]*\))?[-+#0 ]*(\d*\.)?\d{8}";
const WIDE_BRACE_FIELD: &str = r"\{[^{}]*:[^{}]*\d{8}";

fn refuse_wide(field: &str, layout: &str) -> Result<()> {
    if Pattern::new(field)?.is_match(layout)? {
        bail!("a width or a precision has at most seven digits");
    }
    Ok(())
}

pub fn printf(layout: &str, values: &[Value]) -> Result<Value> {
    refuse_wide(WIDE_PRINTF_FIELD, &layout.replace("%%", ""))?;
    format(FormatStyle::Printf, layout, values).map(Value::from).map_err(|error| explain(&error))
}

pub fn check_braces(layout: &str) -> Result<()> {
    refuse_wide(WIDE_BRACE_FIELD, &layout.replace("{{", ""))
}
