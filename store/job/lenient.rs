//! JSON as Riak's parser takes it: with raw line breaks and unknown escapes in strings, and with
//! trailing commas.

use serde_json::Value;

/// Parses `text`. An error gives the cause and its line and column in `text`.
pub(super) fn parse(text: &[u8]) -> Result<Value, String> {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let (strict, added) = make_strict(text);
    serde_json::from_slice(&strict).map_err(|error| {
        let lines = strict.split_inclusive(|&byte| byte == b'\n');
        let earlier = lines.take(error.line().saturating_sub(1));
        let offset = earlier.map(<[u8]>::len).sum::<usize>() + error.column();
        let added = added.iter().filter(|&&at| at < offset).count();
        let before = &text[..(offset - added).min(text.len())];
        let mut lines = before.rsplit(|&byte| byte == b'\n');
        let column = String::from_utf8_lossy(lines.next().unwrap_or_default());
        let (line, column) = (lines.count() + 1, column.chars().count());
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        format!("{cause} at line {line} column {column}")
    })
}

/// The same document in strict JSON, and where in it each byte is that was added.
fn make_strict(text: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let mut strict = Vec::with_capacity(text.len());
    let mut added = Vec::new();
    let (mut in_string, mut escaped) = (false, false);
    let mut comma = None;
    for &byte in text {
        if escaped && !br#""\/bfnrtu"#.contains(&byte) {
            // Both characters stay, as in a regular expression's `\w`.
            added.push(strict.len());
            strict.push(b'\\');
            escaped = false;
        }
        if in_string && byte < b' ' {
            let start = strict.len();
            strict.extend(format!("\\u{byte:04x}").bytes());
            added.extend(start + 1..strict.len());
            continue;
        }
        if in_string {
            in_string = escaped || byte != b'"';
            escaped = !escaped && byte == b'\\';
        } else if !byte.is_ascii_whitespace() {
            if let (Some(at), b']' | b'}') = (comma, byte) {
                strict[at] = b' ';
            }
            comma = (byte == b',').then_some(strict.len());
            in_string = byte == b'"';
        }
        strict.push(byte);
    }
    (strict, added)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::parse;

    #[test]
    fn takes_raw_control_characters_trailing_commas_and_a_byte_order_mark() {
        let text = "\u{feff}{\"a\": \"x\r\n\ty\\\\\", \"b\": [\"\\\",]\" , ],\n}";
        let expected = json!({"a": "x\r\n\ty\\", "b": ["\",]"]});
        assert_eq!(parse(text.as_bytes()), Ok(expected));
    }

    #[test]
    fn keeps_an_unknown_escape_as_it_is() {
        let text = "[\"\\w+\\.\\n\\u0041\\\n\"]";
        assert_eq!(parse(text.as_bytes()), Ok(json!(["\\w+\\.\nA\\\n"])));
        let error = parse(br#"["\d\d" oops]"#).unwrap_err();
        assert_eq!(error, "expected `,` or `]` at line 1 column 9");
    }

    #[test]
    fn places_an_error_in_the_text_as_it_was_sent() {
        let error = parse(b"{\"a\": \"one\ntwo\n\tthree\" oops}").unwrap_err();
        assert_eq!(error, "expected `,` or `}` at line 3 column 9");
    }
}
