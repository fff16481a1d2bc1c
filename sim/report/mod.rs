//! Renders results for a terminal, and as Markdown, HTML and plots. It computes nothing.

pub mod compare;
pub mod explain;
pub mod explore;
pub mod paint;
pub mod run;
pub mod suite;
pub mod verify;

/// The text of a JSON file.
pub fn json_file(document: &impl serde::Serialize) -> String {
    format!("{:#}\n", serde_json::json!(document))
}
