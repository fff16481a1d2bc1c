//! Writes a scenario as tidy TOML: nothing that is at its default, and one step a line.

use serde_json::{Map, Value, json};

use super::{
    Error, FORMAT, Scenario, Step,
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
    pub fn copy_as(&self, name: &str) -> Result<String, Error> {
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
            let scripts: Vec<_> = self.javascript_sources().map(|(_, text)| text).collect();
            document.insert("javascript".to_owned(), scripts.join("\n;\n").into());
        }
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
    let mut text = String::new();
    write_table(&mut text, "", document);
    text
}

impl Step {
    /// The step as one inline TOML table.
    pub fn to_toml(&self) -> String {
        inline(&json!(self))
    }
}

/// Writes the plain keys of the table at `path`, and then those that get a header of their own.
fn write_table(text: &mut String, path: &str, table: &Map<String, Value>) {
    let is_section = |name: &str, value: &Value| match path {
        "" => name == "workloads" || value.is_object() && value.get("hex").is_none(),
        "types" | "buckets" | "variants" => true,
        _ => false,
    };
    for (name, value) in table
        .iter()
        .filter(|(name, value)| !is_section(name, value))
    {
        let value = match value {
            Value::Array(items)
                if items
                    .iter()
                    .any(|item| item.get("hex").is_none() && item.is_object()) =>
            {
                let lines: String = items
                    .iter()
                    .map(|item| format!("  {},\n", inline(item)))
                    .collect();
                text.push_str(if path.is_empty() { "\n" } else { "" });
                format!("[\n{lines}]")
            }
            Value::String(lines) if path.is_empty() => {
                toml::Value::from(lines.as_str()).to_string()
            }
            other => inline(other),
        };
        text.push_str(&format!("{} = {value}\n", key(name)));
    }
    for (name, value) in table.iter().filter(|(name, value)| is_section(name, value)) {
        let path = join(path, key(name));
        let (header, tables) = match value {
            Value::Array(tables) => (format!("\n[[{path}]]\n"), tables.as_slice()),
            _ if ["types", "buckets", "variants"].contains(&path.as_str()) => {
                (String::new(), std::slice::from_ref(value))
            }
            _ => (format!("\n[{path}]\n"), std::slice::from_ref(value)),
        };
        for table in tables.iter().filter_map(Value::as_object) {
            text.push_str(&header);
            write_table(text, &path, table);
        }
    }
}

fn key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !name.is_empty() && name.chars().all(is_bare) {
        name.to_owned()
    } else {
        quoted(name)
    }
}

/// JSON's escapes are all TOML's too; TOML also forbids a raw DEL.
fn quoted(text: &str) -> String {
    json!(text).to_string().replace('\u{7f}', "\\u007f")
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(inline).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(table) if table.is_empty() => "{}".to_owned(),
        Value::Object(table) => {
            let entries: Vec<_> = table
                .iter()
                .map(|(name, value)| entry(name, value))
                .collect();
            format!("{{ {} }}", entries.join(", "))
        }
        Value::Null => format!("{{ {} = true }}", NULL),
        // TOML's integers are signed, and the reader takes a number in quotes.
        Value::Number(number) if number.is_u64() && !number.is_i64() => format!("\"{number}\""),
        scalar => scalar.to_string(),
    }
}

fn entry(name: &str, value: &Value) -> String {
    format!("{} = {}", key(name), inline(value))
}
