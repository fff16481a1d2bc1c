//! Writes a scenario as tidy TOML: nothing that is at its default, and one step a line.

use serde_json::{Map, Value, json};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Key, Table};

use super::{
    Error, FORMAT, NEXT_SCRIPT, Scenario, Script,
    source::{NULL, Source, join},
};

impl Scenario {
    /// A file that loads as this scenario. It stands alone: overrides are applied, scripts
    /// are inline, and there are no variants.
    pub fn to_toml(&self) -> String {
        to_toml(&self.document())
    }

    /// As [`Scenario::to_toml`], but JSON if it is to be saved under a `name` that says so.
    pub fn to_text(&self, name: &str) -> String {
        to_text(self.document(), Source::new(name, "").is_json())
    }

    fn document(&self) -> Map<String, Value> {
        let mut document = Map::from_iter([("format".to_owned(), json!(FORMAT))]);
        if let Value::Object(table) = json!(self) {
            document.extend(table);
        }
        self.inline_scripts(&mut document);
        document
    }

    /// Its file as it was loaded, variants included, for saving under `name`. Comments are kept
    /// unless the syntax changes or scripts must be brought inline.
    pub(crate) fn copy_as(&self, name: &str) -> Result<String, Error> {
        let Some(source) = &self.origin.source else {
            return Ok(self.to_toml());
        };
        let as_json = Source::new(name, "").is_json();
        if as_json == source.is_json() && self.scripts.is_empty() {
            return Ok(source.text.clone());
        }
        let mut document = source.parse()?.as_object().cloned().unwrap_or_default();
        self.inline_scripts(&mut document);
        Ok(to_text(document, as_json))
    }

    fn inline_scripts(&self, document: &mut Map<String, Value>) {
        if document.shift_remove("scripts").is_some() {
            let files = self.loaded_scripts.iter().map(|it| it.text.as_str());
            let scripts = Vec::from_iter(files.chain(self.javascript.as_deref()));
            document.insert("javascript".to_owned(), scripts.join(NEXT_SCRIPT).into());
        }
    }

    /// Gives the scripts that were brought inline their `names` back.
    pub(crate) fn name_scripts(&mut self, names: Vec<String>) {
        let Some(all) = self.javascript.take() else {
            return;
        };
        let mut texts = all.splitn(names.len() + 1, NEXT_SCRIPT).map(str::to_owned);
        let files = names.iter().cloned().zip(&mut texts);
        self.loaded_scripts = files.map(|(name, text)| Script { name, text }).collect();
        (self.scripts, self.javascript) = (names, texts.next());
    }
}

fn to_text(document: Map<String, Value>, as_json: bool) -> String {
    if !as_json {
        return to_toml(&document);
    }
    let document = Value::Object(document);
    match format!("{document:#}\n") {
        // Indentation must not make a file too long to load.
        indented if indented.len() as u64 > super::limits::FILE_BYTES => format!("{document}\n"),
        indented => indented,
    }
}

fn to_toml(document: &Map<String, Value>) -> String {
    DocumentMut::from(section("", document)).to_string()
}

/// The table at `path`, which has a header of its own.
fn section(path: &str, entries: &Map<String, Value>) -> Table {
    let is_top = path.is_empty();
    let is_of_names = ["types", "buckets", "variants"].contains(&path);
    let mut table = Table::new();
    table.set_implicit(is_of_names);
    for (name, value) in entries {
        let mut key = Key::new(name);
        let within = |entries| section(&join(path, name), entries);
        let item = match value {
            Value::Object(entries) if is_of_names || is_top && is_table(value) => {
                within(entries).into()
            }
            Value::Array(items) if is_top && name == "workloads" => {
                ArrayOfTables::from_iter(items.iter().filter_map(Value::as_object).map(within))
                    .into()
            }
            Value::Array(items) if items.iter().any(is_table) => {
                key.leaf_decor_mut()
                    .set_prefix(if is_top { "\n" } else { "" });
                one_a_line(items).into()
            }
            Value::String(lines) if is_top => lines.into(),
            other => Item::Value(inline(other)),
        };
        table.insert_formatted(&key, item);
    }
    table
}

/// Whether it is a table, and not bytes in hex.
fn is_table(value: &Value) -> bool {
    value.is_object() && value.get("hex").is_none()
}

/// The list holds its items as text. As trees, a long recording's steps would take up hundreds of
/// megabytes.
fn one_a_line(items: &[Value]) -> Array {
    let lines = items.iter().map(|item| format!("\n  {},", inline(item)));
    let mut list = Array::new();
    list.set_trailing(lines.collect::<String>() + "\n");
    list
}

fn inline(value: &Value) -> toml_edit::Value {
    match value {
        Value::Null => InlineTable::from_iter([(NULL, true)]).into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(float)) if number.is_f64() => float.into(),
            // TOML's integers are signed, and the reader takes a number in quotes.
            _ => number.to_string().into(),
        },
        // Left to itself, text with a line break would take several lines. JSON's escapes are all
        // TOML's too, but TOML also forbids a raw DEL.
        Value::String(text) if text.contains(['\n', '"', '\\']) => {
            let quoted = value.to_string().replace('\u{7f}', "\\u007f");
            quoted.parse().unwrap_or_else(|_| text.into())
        }
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(inline).collect(),
        Value::Object(entries) => entries
            .iter()
            .map(|(name, value)| (name, inline(value)))
            .collect(),
    }
}
