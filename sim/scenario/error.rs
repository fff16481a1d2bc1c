//! Errors that point at a line of the user's file.

use std::{fmt, ops::Range};

use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents,
};

/// Bad input. It displays as one line; [`Error::render`] also shows the line at fault.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    help: Option<String>,
    location: Option<Location>,
    is_fatal: bool,
}

/// A stretch of one line of a file.
#[derive(Clone, Debug)]
pub struct Location {
    /// The file, built-in scenario or command-line option.
    pub file: String,
    /// The line, from 1. An option has none.
    pub line: Option<usize>,
    pub(super) column: usize,
    /// The line's text, clipped if it is long.
    pub(super) excerpt: String,
    pub(super) span: Range<usize>,
}

impl Location {
    /// A whole file or option, with no line to show.
    pub(super) fn whole(file: &str) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            column: 0,
            excerpt: String::new(),
            span: 0..0,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

impl Error {
    /// An error with no place.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            message: abridge(message.into()),
            help: None,
            location: None,
            is_fatal: false,
        }))
    }

    /// Adds what to do about it.
    #[must_use]
    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(abridge(help.into()));
        self
    }

    /// Adds where it is.
    #[must_use]
    pub(crate) fn at(mut self, location: Location) -> Self {
        self.0.location = Some(location);
        self
    }

    /// Makes it end a search of seeds, as one does that every seed may take long to come to.
    #[must_use]
    pub(crate) fn fatal(mut self) -> Self {
        self.0.is_fatal = true;
        self
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.0.is_fatal
    }

    /// What is wrong, without the place or the advice.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it.
    pub fn advice(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// Where it is.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The error for a terminal: the message, the line at fault and the advice.
    pub fn render(&self, colour: bool) -> String {
        let theme = if colour {
            GraphicalTheme::unicode()
        } else {
            GraphicalTheme::unicode_nocolor()
        };
        let shown = Shown {
            headline: self.headline(),
            advice: self.advice(),
            line: self.location().filter(|at| !at.excerpt.is_empty()).cloned(),
            span: self.location().map(|at| at.span.clone().into()),
        };
        let mut text = String::new();
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        match handler.render_report(&mut text, &shown) {
            Ok(()) => text,
            Err(_) => format!("{self}\n"),
        }
    }

    fn headline(&self) -> String {
        let place = self.location().map(|at| format!("{at}: "));
        place.unwrap_or_default() + self.message()
    }
}

/// Cuts the middle out of a message that quotes a huge value, and disarms control characters.
fn abridge(message: String) -> String {
    const KEPT: usize = 400;
    let message = message.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
    if message.len() <= 3 * KEPT {
        return message;
    }
    let head = message.floor_char_boundary(KEPT);
    let tail = message.floor_char_boundary(message.len() - KEPT);
    format!("{}…{}", &message[..head], &message[tail..])
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.headline())?;
        self.advice().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Error {}

/// The error as miette sees it, which prints the advice by itself.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{headline}")]
struct Shown<'a> {
    headline: String,
    #[help]
    advice: Option<&'a str>,
    #[source_code]
    line: Option<Location>,
    #[label]
    span: Option<SourceSpan>,
}

impl SourceCode for Location {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        Ok(Box::new(MietteSpanContents::new_named(
            self.file.clone(),
            self.excerpt.as_bytes(),
            (0..self.excerpt.len()).into(),
            self.line.unwrap_or(1) - 1,
            self.column,
            1,
        )))
    }
}
