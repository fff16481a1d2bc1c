//! Makes the Protocol Buffers types, and has a change in `scenarios/` rebuild the binary.

use std::{env, fs, path::Path};

const PROTO: &str = "sim/serve/pb/riak.proto";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=scenarios");
    println!("cargo::rerun-if-changed={PROTO}");
    let types = rust_types(&fs::read_to_string(PROTO)?)?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("riak.rs"), types)?;
    Ok(())
}

/// Spells each line of the file for prost's derives, which do the real work. A compiler for all
/// of the language would take longer to build than the server does.
fn rust_types(proto: &str) -> Result<String, String> {
    let mut rust = String::new();
    for (number, line) in (1..).zip(proto.lines()) {
        let words = line.trim_end_matches(';').split_whitespace();
        rust += &match words.collect::<Vec<_>>()[..] {
            [] | ["//" | "syntax", ..] => continue,
            ["message", name, "{"] => {
                format!("#[derive(Clone, PartialEq, prost::Message)] pub struct {name} {{\n")
            }
            ["enum", name, "{"] => format!(
                "#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)] \
                 #[repr(i32)] pub enum {name} {{\n"
            ),
            [label, kind, name, "=", tag] => {
                let is_enum = proto.contains(&format!("enum {kind} {{"));
                field(label, kind, is_enum, name, tag)
            }
            [name, "=", value] => {
                let name = name.trim_end_matches("_FIELD");
                format!("{}{} = {value},\n", &name[..1], name[1..].to_lowercase())
            }
            ["}"] => "}\n".into(),
            _ => return Err(format!("{PROTO}:{number}: build.rs cannot read this line")),
        };
    }
    Ok(rust)
}

fn field(label: &str, kind: &str, is_enum: bool, name: &str, tag: &str) -> String {
    let enumeration = format!("enumeration = {kind:?}");
    let (encoding, item) = match kind {
        "bytes" => ("bytes = \"bytes\"", "bytes::Bytes"),
        "string" => (kind, "String"),
        "bool" => (kind, "bool"),
        "uint32" => (kind, "u32"),
        "int64" | "sint64" => (kind, "i64"),
        "float" => (kind, "f32"),
        _ if is_enum => (&*enumeration, "i32"),
        _ => ("message", kind),
    };
    let (label, whole) = match label {
        "repeated" => (label, format!("Vec<{item}>")),
        // prost would take a missing message for an empty one.
        "required" if encoding != "message" => (label, item.into()),
        _ => ("optional", format!("Option<{item}>")),
    };
    format!("#[prost({encoding}, {label}, tag = \"{tag}\")] pub {name}: {whole},\n")
}
