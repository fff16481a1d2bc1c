//! A document's text: parsing it, and finding the line of a path in it.

use std::{fs::File, io::Read, ops::Range, path::Path, sync::OnceLock};

use ringsim_store::Map;
use serde::de::IgnoredAny;
use serde_json::Value;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Error, Location, limits};

/// The text of a scenario, profile or script.
#[derive(Debug)]
pub(super) struct Source {
    pub name: String,
    pub text: String,
    /// Built at the first error, since a good file never needs it.
    index: OnceLock<Index>,
}

#[derive(Debug, Default)]
struct Index {
    /// Each path's key and value.
    spans: Map<String, [Range<usize>; 2]>,
    line_starts: Vec<usize>,
}

impl Source {
    /// The text is JSON if `name` ends in `.json` or it starts with `{`, and otherwise TOML.
    pub fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            index: OnceLock::new(),
        }
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let error = |message: String| Error::new(message).at(Location::whole(&name));
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| error(format!("cannot read the file: {cause}")))?;
        if bytes.len() as u64 > limits::FILE_BYTES {
            let limit = limits::FILE_BYTES >> 20;
            return Err(error(format!(
                "the file is past the size limit of {limit} MiB"
            )));
        }
        let text = std::str::from_utf8(&bytes).map_err(|cause| {
            let line = bytes[..cause.valid_up_to()]
                .split(|byte| *byte == b'\n')
                .count();
            error(format!("line {line} is not UTF-8 text")).with_help("save the file as UTF-8")
        })?;
        Ok(Self::new(&name, text))
    }

    pub fn is_json(&self) -> bool {
        // No TOML starts so.
        self.name.to_lowercase().ends_with(".json") || self.text.trim_start().starts_with('{')
    }

    /// Each line, after where it starts.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (self.index().line_starts.iter().copied()).zip(self.text.lines())
    }

    /// Says where each path's key and value are, in a text of another syntax.
    pub fn set_spans(&mut self, spans: Vec<(String, [Range<usize>; 2])>) {
        self.index();
        (self.index.get_mut())
            .into_iter()
            .for_each(|it| it.spans = spans.iter().cloned().collect());
    }

    /// The document, which is a table.
    pub fn parse(&self) -> Result<Value, Error> {
        if !self.is_json() {
            return match DeTable::parse(&self.text) {
                Ok(table) => Ok(from_toml(&DeValue::Table(table.into_inner()))),
                Err(cause) => Err(self.syntax_error(
                    format!("not valid TOML: {}", cause.message()),
                    cause.span().unwrap_or_default(),
                )),
            };
        }
        if self.text.trim().is_empty() {
            return Ok(Value::Object(Default::default()));
        }
        match serde_json::from_str(&self.text) {
            Ok(Value::Object(mut table)) => {
                table.shift_remove("$schema");
                Ok(table.into())
            }
            Ok(_) => Err(Error::new("expected a JSON object").at(self.location(0..1))),
            Err(cause) => {
                let lines = self
                    .text
                    .split_inclusive('\n')
                    .take(cause.line().saturating_sub(1));
                let at = lines.map(str::len).sum::<usize>() + cause.column().saturating_sub(1);
                Err(self.syntax_error(format!("not valid JSON: {cause}"), at..at + 1))
            }
        }
    }

    /// Names the cause where it is hard to see: what a word processor or a web page left behind.
    pub fn syntax_error(&self, message: String, span: Range<usize>) -> Error {
        let location = self.location(span);
        let advice = match &location.excerpt {
            line if line.starts_with("```") => "remove the Markdown fence",
            line if line.contains('\u{a0}') => {
                "replace this line's no-break spaces with plain ones"
            }
            line if line.contains(['“', '”', '‘', '’']) => {
                "replace this line's curly quotes with straight ones"
            }
            _ => return Error::new(message).at(location),
        };
        Error::new(message).at(location).with_help(advice)
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            let breaks = self.text.match_indices('\n').map(|(at, _)| at + 1);
            index.line_starts = std::iter::once(0).chain(breaks).collect();
            if !self.is_json() {
                let table = DeTable::parse(&self.text).map(Spanned::into_inner);
                index.add_toml("", &DeValue::Table(table.unwrap_or_default()));
            } else if serde_json::from_str::<Value>(&self.text).is_ok() {
                index.add_json("", &self.text, 0);
            }
            index
        })
    }

    /// Where `path` is written or, if it is not, the nearest table that would hold it.
    pub fn locate(&self, mut path: &str, on_key: bool) -> Location {
        let spans = &self.index().spans;
        loop {
            // `r` may have been spelled `r_val`.
            if let Some([key, value]) = spans.get(path).or(spans.get(&format!("{path}_val"))) {
                return self.location(if on_key { key } else { value }.clone());
            }
            match path.rsplit_once('.') {
                Some((parent, _)) => path = parent,
                None => return Location::whole(&self.name),
            }
        }
    }

    pub fn location(&self, span: Range<usize>) -> Location {
        /// Bytes of a long line that are shown on either side of the span's start.
        const REACH: usize = 160;
        let text = &self.text;
        let start =
            text.floor_char_boundary(span.start.min(text.trim_end().len().saturating_sub(1)));
        let starts = &self.index().line_starts;
        let line = starts.partition_point(|line_start| *line_start <= start);
        let line_end = starts.get(line).map_or(text.len(), |next| next - 1);
        let from = text.floor_char_boundary(starts[line - 1].max(start.saturating_sub(REACH)));
        let to = text.floor_char_boundary(line_end.min(start + REACH));
        let end = text.ceil_char_boundary(span.end.max(start + 1).min(to));
        Location {
            file: self.name.clone(),
            line: Some(line),
            column: text[starts[line - 1]..start].chars().count(),
            excerpt: text[from..to].replace(|c: char| c.is_ascii_control(), " "),
            span: start - from..end - from,
        }
    }
}

/// The path of `key` within `parent`.
pub(super) fn join(parent: &str, key: impl std::fmt::Display) -> String {
    if parent.is_empty() {
        key.to_string()
    } else {
        format!("{parent}.{key}")
    }
}

impl Index {
    fn add_toml(&mut self, path: &str, value: &DeValue) {
        let mut add = |path: String, key: Range<usize>, value: &Spanned<DeValue>| {
            self.add_toml(&path, value.get_ref());
            self.spans.insert(path, [key, value.span()]);
        };
        match value {
            DeValue::Table(table) => {
                for (key, value) in table {
                    add(join(path, key), key.span(), value);
                }
            }
            DeValue::Array(items) => {
                for (number, item) in (1..).zip(items.iter()) {
                    add(join(path, number), item.span(), item);
                }
            }
            _ => {}
        }
    }

    /// Indexes the value at or after `from` in valid JSON, and gives its span.
    fn add_json(&mut self, path: &str, text: &str, from: usize) -> Range<usize> {
        const BETWEEN: [char; 6] = [' ', '\n', '\r', '\t', ',', ':'];
        let skip = |at: usize| text.len() - text[at..].trim_start_matches(BETWEEN).len();
        let start = skip(from);
        let is_table = text[start..].starts_with('{');
        if !is_table && !text[start..].starts_with('[') {
            let mut scalar = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            let _: Option<Result<IgnoredAny, _>> = scalar.next();
            return start..start + scalar.byte_offset();
        }
        let (mut at, mut count) = (skip(start + 1), 0);
        while !text[at..].starts_with(['}', ']']) {
            count += 1;
            let key = is_table.then(|| self.add_json(path, text, at));
            let name = key
                .clone()
                .and_then(|key| serde_json::from_str(&text[key]).ok());
            let inner = join(path, name.unwrap_or_else(|| count.to_string()));
            let value = self.add_json(&inner, text, key.as_ref().map_or(at, |key| key.end));
            at = skip(value.end);
            self.spans
                .insert(inner, [key.unwrap_or(value.clone()), value]);
        }
        start..at + 1
    }
}

/// TOML has no null, which jobs and their results may need: `{ null = true }` stands for it.
pub(super) const NULL: &str = "null";

/// What JSON cannot hold, such as a date or `nan`, becomes its text.
pub(super) fn from_toml(value: &DeValue) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(date) => date.to_string().into(),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .ok()
            .and_then(serde_json::Number::from_i128)
            .map_or_else(|| number.as_str().into(), Value::Number),
        DeValue::Float(number) => (number.as_str().parse().ok())
            .and_then(serde_json::Number::from_f64)
            .map_or_else(|| number.as_str().into(), Value::Number),
        DeValue::Array(items) => items.iter().map(|item| from_toml(item.get_ref())).collect(),
        DeValue::Table(table) => {
            let entries: Value = (table.iter())
                .map(|(key, value)| (key.to_string(), from_toml(value.get_ref())))
                .collect();
            let is_null = table.len() == 1 && entries[NULL] == true;
            if is_null { Value::Null } else { entries }
        }
    }
}
