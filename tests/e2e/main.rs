//! End-to-end tests. They are modules of one binary, because each binary costs a link.

mod check;
mod cli;
mod support;
