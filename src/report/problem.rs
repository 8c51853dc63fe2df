//! An error as a compiler would show it: the cause, the line, and a hint.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::gate::clean;
use crate::error::Error;

/// `label` is the word before the cause, such as `error`.
pub fn describe(label: &str, error: &Error) -> String {
    let mut group = Group::with_title(Level::ERROR.with_name(Some(label)).secondary_title(clean(&error.message)));
    if let Some(place) = &error.place {
        let path = clean(&place.source.path.to_string_lossy());
        let line = place.source.text.lines().nth(place.line.saturating_sub(1)).unwrap_or_default();
        let start = line.char_indices().nth(place.column() - 1).map_or(line.len(), |(at, _)| at);
        let end = line.floor_char_boundary(start + place.bytes.len());
        group = match place.source.secrecy != crate::source::Secrecy::Open || clean(line) != line {
            true => group.element(Origin::path(path).line(place.line).char_column(place.column())),
            false => group.element(
                Snippet::source(line)
                    .path(path)
                    .line_start(place.line)
                    .annotation(AnnotationKind::Primary.span(start..end)),
            ),
        };
    }
    let group = group.elements(error.hint.iter().map(|hint| Level::HELP.message(clean(hint))));
    Renderer::plain().render(&[group])
}
