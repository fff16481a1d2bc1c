//! Keeps users' text as text in the formats that the template engine does not know.

use crate::report::paint::printable;

/// On one line, and trimmed.
pub(super) fn plain(text: &str) -> String {
    printable(text.trim())
}

/// For anywhere in a Markdown line, table cells included.
pub(super) fn markdown(text: &str) -> String {
    let text = plain(text);
    let number = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0);
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let starts_list = at == 0 && "-+=".contains(c)
            || at == number && ".)".contains(c) && (after.is_empty() || after.starts_with(' '));
        let starts_link = c == ':' && after.starts_with('/') || c == '.' && before.ends_with("www");
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            _ if starts_list || starts_link || "\\`*_[]#|~$@".contains(c) => {
                escaped.extend(['\\', c]);
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
pub(super) fn spreadsheet(text: &str) -> String {
    let text = plain(text);
    match text.starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}"),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_formulas_are_disarmed() {
        assert_eq!(markdown("<b>[x](y)|\n# z"), r"&lt;b&gt;\[x\](y)\| \# z");
        assert_eq!(markdown("1. see http://a"), r"1\. see http\://a");
        assert_eq!(markdown("1.5 ms"), "1.5 ms");
        assert_eq!(spreadsheet(" \t=cmd()"), "'=cmd()");
    }
}
