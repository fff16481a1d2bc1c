//! The format's JSON Schema, which gives editors completion.

use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use super::Scenario;

impl Scenario {
    /// The format's JSON Schema. It knows each key by its main name, not by its other spellings.
    pub fn schema() -> Value {
        let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(as_read));
        let mut schema = settings
            .into_generator()
            .into_root_schema_for::<Self>()
            .to_value();
        schema["properties"]["$schema"] = json!({"type": "string"});
        schema["properties"]["variants"] = json!({
            "description": "Overrides for any key, chosen with --variant NAME.",
            "type": "object",
            "additionalProperties": {"type": "object"},
        });
        schema
    }
}

/// Allows what the reader allows: one item for a list, and a number for text.
fn as_read(schema: &mut Schema) {
    if schema.get("default") == Some(&Value::Null) {
        schema.remove("default");
    }
    if schema.get("type") == Some(&json!(["string", "null"])) {
        schema.insert("type".to_owned(), json!(["string", "number", "null"]));
    }
    if schema.get("type") == Some(&json!("array"))
        && let Some(item) = schema.get("items").cloned()
    {
        schema.remove("type");
        schema.insert("anyOf".to_owned(), json!([{"type": "array"}, item]));
    }
}
