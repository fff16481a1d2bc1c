//! Renders results for a terminal, and as Markdown, HTML and plots. It computes nothing.

pub mod compare;
pub mod explain;
pub mod explore;
pub mod paint;
pub mod run;
pub mod suite;
