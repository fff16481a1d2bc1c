//! Values as text, as `str` and `pr-str` give them.

use super::machine::{Eval, Machine};
use super::reader::CHARACTER_NAMES;
use super::value::Value;

impl Machine {
    /// Appends what `str` makes of `value`.
    pub fn display(&mut self, out: &mut String, value: &Value) -> Eval<()> {
        match value {
            Value::Nil => Ok(()),
            Value::Str(text) => self.append(out, text),
            Value::Char(c) => self.append(out, c.encode_utf8(&mut [0; 4])),
            Value::Regex(regex) => self.append(out, regex.source()),
            Value::Float(float) => self.append(out, &java_float(*float)),
            _ => self.print(out, value),
        }
    }

    pub fn displayed(&mut self, value: &Value) -> Eval<String> {
        let mut out = String::new();
        self.display(&mut out, value)?;
        Ok(out)
    }

    /// Appends `value` in the form that the reader takes.
    pub fn print(&mut self, out: &mut String, value: &Value) -> Eval<()> {
        let text = match value {
            Value::Vector(_) => return self.print_items(out, value, ["[", " ", "]"]),
            Value::Seq(_) => return self.print_items(out, value, ["(", " ", ")"]),
            Value::Set(_) => return self.print_items(out, value, ["#{", " ", "}"]),
            Value::Map(_) => return self.print_items(out, value, ["{", ", ", "}"]),
            Value::Nil => "nil".to_owned(),
            Value::Bool(truth) => truth.to_string(),
            Value::Int(int) => int.to_string(),
            Value::Ratio(top, bottom) => format!("{top}/{bottom}"),
            Value::Float(float) if float.is_finite() => java_float(*float),
            Value::Float(float) => format!("##{}", java_float(*float).trim_end_matches("inity")),
            Value::Char(c) => match CHARACTER_NAMES.iter().find(|entry| entry.1 == *c) {
                Some((name, _)) => format!("\\{name}"),
                None => format!("\\{c}"),
            },
            // JSON's escapes are Clojure's.
            Value::Str(text) => serde_json::Value::from(&**text).to_string(),
            Value::Keyword(name) => format!(":{}", &**name),
            Value::Symbol(name) => name.to_string(),
            Value::Regex(regex) => format!("#\"{}\"", regex.source()),
            Value::Exception(exception) => exception.to_string(),
            other => format!("#object[{}]", other.kind()),
        };
        self.append(out, &text)
    }

    fn print_items(&mut self, out: &mut String, collection: &Value, marks: [&str; 3]) -> Eval<()> {
        let [open, between, close] = marks;
        self.append(out, open)?;
        let mut separator = "";
        self.for_each(collection, |m, item| {
            m.append(out, std::mem::replace(&mut separator, between))?;
            m.nested(|m| match collection {
                Value::Map(_) => m.print_items(out, &item, ["", " ", ""]),
                _ => m.print(out, &item),
            })
        })?;
        self.append(out, close)
    }
}

/// Java's `Double.toString`.
fn java_float(float: f64) -> String {
    if float.is_nan() {
        "NaN".to_owned()
    } else if float.is_infinite() {
        if float > 0.0 { "Infinity" } else { "-Infinity" }.to_owned()
    } else if float == 0.0 || (1e-3..1e7).contains(&float.abs()) {
        format!("{float:?}")
    } else {
        let text = format!("{float:E}");
        if text.contains('.') {
            text
        } else {
            text.replace('E', ".0E")
        }
    }
}
