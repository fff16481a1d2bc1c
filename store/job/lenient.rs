//! JSON as Riak's parser takes it: with raw line breaks in strings, and with trailing commas.

use serde_json::Value;

/// Parses `text`. An error gives the cause and its line and column in `text`.
pub(super) fn parse(text: &[u8]) -> Result<Value, String> {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let (strict, escapes) = make_strict(text);
    serde_json::from_slice(&strict).map_err(|error| {
        let lines = strict.split_inclusive(|&byte| byte == b'\n');
        let earlier = lines.take(error.line().saturating_sub(1));
        let offset = earlier.map(<[u8]>::len).sum::<usize>() + error.column();
        let added = escapes.iter().filter(|&&end| end <= offset).count() * (ESCAPE_LENGTH - 1);
        let before = &text[..(offset - added).min(text.len())];
        let mut lines = before.rsplit(|&byte| byte == b'\n');
        let column = String::from_utf8_lossy(lines.next().unwrap_or_default());
        let (line, column) = (lines.count() + 1, column.chars().count());
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        format!("{cause} at line {line} column {column}")
    })
}

/// The length of `\u000a`.
const ESCAPE_LENGTH: usize = 6;

/// The same document in strict JSON, and where each escape that was added ends.
fn make_strict(text: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let mut strict = Vec::with_capacity(text.len());
    let mut escapes = Vec::new();
    let (mut in_string, mut escaped) = (false, false);
    let mut comma = None;
    for &byte in text {
        if in_string && !escaped && byte < b' ' {
            strict.extend(format!("\\u{byte:04x}").bytes());
            escapes.push(strict.len());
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
    (strict, escapes)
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
    fn places_an_error_in_the_text_as_it_was_sent() {
        let error = parse(b"{\"a\": \"one\ntwo\n\tthree\" oops}").unwrap_err();
        assert_eq!(error, "expected `,` or `}` at line 3 column 9");
    }
}
