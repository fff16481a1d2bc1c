//! Renders results for a terminal, and as Markdown, HTML and plots. It computes nothing.

pub mod compare;
