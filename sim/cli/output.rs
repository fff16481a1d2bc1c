//! Standard output and standard error. Results go to the first, all else to the second.
//!
//! Text may hold ANSI colours: they are removed unless it goes to a terminal and `NO_COLOR` is
//! unset. Unlike `println!`, nothing here panics on a closed pipe or a full disk.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::Error;

/// Writes `text` to standard output as it is.
pub fn print(text: impl Display) -> Result<(), Error> {
    write_out(anstream::stdout().lock(), text.to_string().as_bytes())
}

/// Writes one indented JSON document, and a newline, to standard output.
pub fn print_json(document: &impl Serialize) -> Result<(), Error> {
    let mut text =
        serde_json::to_vec_pretty(document).map_err(|cause| Error::new(cause.to_string()))?;
    text.push(b'\n');
    write_out(io::stdout().lock(), &text)
}

fn write_out(mut stdout: impl Write, bytes: &[u8]) -> Result<(), Error> {
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    written.map_err(|cause| Error::new(format!("cannot write to standard output: {cause}")))
}

/// Writes a line to standard error.
pub fn note(text: impl Display) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

/// Writes an error, with its line and advice, to standard error.
pub fn show_error(error: &Error) {
    note(error.render(stderr_has_colour()).trim_end());
}

pub(super) fn stderr_has_colour() -> bool {
    AutoStream::choice(&io::stderr()) != ColorChoice::Never
}

/// A bar for `total` of `what`, such as "runs". It is drawn only if standard error is a
/// terminal, and clears itself when it is dropped.
pub fn progress(total: u64, what: &'static str) -> ProgressBar {
    let template = "{bar:30} {human_pos}/{human_len} {prefix}, {eta} left {msg}";
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total)
        .with_style(style)
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}
