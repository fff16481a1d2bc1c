//! A history from a file, as operations on registers, sets or counters.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::datum::Datum;
use super::edn::{Problem, Reader};
use super::events::Syntax;
use super::pairing::{Census, Pairing, newlines};
use super::{Collection, Dialect, Format, Model, Options, collections, registers};
use crate::history::intern::Interner;
use crate::history::{Access, Effect};
use crate::words::{quoted, shortened};

/// The largest history file, in bytes.
pub const SIZE_LIMIT: u64 = 4_000_000_000;

/// Why a history could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file could not be opened or read.
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// The file is larger than [`SIZE_LIMIT`].
    #[error("{} is larger than {} GB, the limit for a history; split it by key", path.display(), SIZE_LIMIT / 1_000_000_000)]
    TooLarge { path: PathBuf },
    /// An event is malformed, or does not fit those before it.
    #[error("{}, line {line}: {cause}", path.display())]
    Malformed {
        path: PathBuf,
        line: usize,
        cause: String,
    },
    /// [`Options::initial`] is not a value that the model can start with.
    #[error("{0}")]
    Initial(String),
}

/// A history from a file, reduced to what its model depends on.
#[derive(Debug)]
pub struct Imported {
    /// The dialect that it was read in.
    pub dialect: Dialect,
    /// How many operations the file has, of any kind.
    pub operations: usize,
    pub(crate) options: Options,
    pub(crate) census: Census,
    pub(crate) contents: Contents,
    keys: Interner,
    values: Values,
}

/// The operations that bear on the verdict. Keys, values and elements are numbers.
#[derive(Debug)]
pub(crate) enum Contents {
    /// Those that took effect or may have, with their keys, in order of invocation. Each one's `op`
    /// is the line of its invocation.
    Registers(Vec<(u32, Access)>),
    Sets(Vec<Collection<u32, Vec<u32>>>),
    Counters {
        first: i64,
        keys: Vec<Collection<i64, i64>>,
    },
}

/// The distinct values of a history, numbered by their text.
#[derive(Debug, Default)]
pub(super) struct Values {
    /// Whether they are strings, with nil for the empty one. Otherwise their text is EDN.
    strings: bool,
    texts: Interner,
    text: Vec<u8>,
}

impl Values {
    pub fn number(&mut self, value: &Datum<'_>) -> u32 {
        self.text.clear();
        match value {
            Datum::Nil if self.strings => {}
            Datum::Text(text) if self.strings => self.text.extend(text.as_bytes()),
            _ => value.write(Format::Edn, &mut self.text),
        }
        self.texts.intern(&self.text)
    }
}

impl Imported {
    /// Reads a file in any of the formats.
    pub fn read(path: &Path, options: &Options) -> Result<Imported, ReadError> {
        let io_error = |cause| ReadError::Io {
            path: path.into(),
            cause,
        };
        let file = File::open(path).map_err(io_error)?;
        let size = file.metadata().map_err(io_error)?.len();
        let mut bytes = Vec::new();
        if size <= SIZE_LIMIT {
            bytes
                .try_reserve_exact(size as usize + 1)
                .map_err(|error| io_error(error.into()))?;
            file.take(SIZE_LIMIT + 1)
                .read_to_end(&mut bytes)
                .map_err(io_error)?;
        }
        if size.max(bytes.len() as u64) > SIZE_LIMIT {
            return Err(ReadError::TooLarge { path: path.into() });
        }
        Imported::parse(path, &bytes, options)
    }

    /// Reads the contents of a file. `path` is only for messages.
    pub fn parse(path: &Path, bytes: &[u8], options: &Options) -> Result<Imported, ReadError> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let malformed = |Problem { at, cause }| ReadError::Malformed {
            path: path.into(),
            line: 1 + newlines(&bytes[..at]) as usize,
            cause,
        };
        let text = str::from_utf8(bytes).map_err(|error| {
            malformed(Problem {
                at: error.valid_up_to(),
                cause: "this is not UTF-8 text; save the file as UTF-8, uncompressed".into(),
            })
        })?;
        let (syntax, model) = (Syntax::of(text), options.model);
        let dialect = options.dialect.unwrap_or(syntax.dialect());
        let first = first_value(options, dialect)?;
        let mut values = Values {
            strings: model == Model::Kv,
            ..Values::default()
        };
        let mut pairing = Pairing::new(text, syntax, options);
        let contents = match (model, first) {
            (Model::Set, Datum::Nil) => {
                collections::sets(&mut pairing, &mut values).map(Contents::Sets)
            }
            (Model::Set, _) => {
                return Err(ReadError::Initial(
                    "a set starts empty, and takes no initial value".into(),
                ));
            }
            (Model::Counter, first) => {
                let first = collections::count(first).map_err(|cause| {
                    ReadError::Initial(format!("as a counter's first, {cause}"))
                })?;
                collections::counters(&mut pairing).map(|keys| Contents::Counters { first, keys })
            }
            (_, first) => {
                values.number(&first);
                // Other conventions start at nil, so it has a number even if the file lacks it.
                values.number(&Datum::Nil);
                registers::read(&mut pairing, &mut values, options, dialect)
                    .map(Contents::Registers)
            }
        };
        Ok(Imported {
            contents: contents.map_err(malformed)?,
            dialect,
            operations: pairing.census.invoked,
            options: options.clone(),
            census: pairing.census,
            keys: pairing.keys,
            values,
        })
    }

    /// The number of keys. A history of a single register has one.
    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// A key as the file gives it, after its bucket if it has one; `None` in a history without keys.
    pub(crate) fn describe_key(&self, key: u32) -> Option<String> {
        Some(shortened(self.keys.get(key))).filter(|name| !name.is_empty())
    }

    /// The number of distinct values. A register's first value is 0.
    pub(crate) fn value_count(&self) -> usize {
        self.values.texts.len()
    }

    /// A value: the string itself in the `kv` model, and otherwise its EDN.
    pub(crate) fn value_bytes(&self, value: u32) -> &[u8] {
        self.values.texts.get(value)
    }

    /// The number of the value whose EDN is `text`, if the history has it.
    pub(crate) fn find_value(&self, text: &str) -> Option<u32> {
        self.values.texts.find(text.as_bytes())
    }

    /// A value, cut short to suit a sentence.
    pub(crate) fn describe_value(&self, value: u32) -> String {
        match self.values.strings {
            true => quoted(self.value_bytes(value)),
            false => shortened(self.value_bytes(value)),
        }
    }

    /// An operation, as in `the write of 3 invoked on line 12`.
    pub(crate) fn describe(&self, access: &Access) -> String {
        let value = |value| self.describe_value(value);
        let what = match access.effect {
            Effect::Read(read) => format!("read of {}", value(read)),
            Effect::Write(written) => format!("write of {}", value(written)),
            Effect::Swap(old, new) => format!("cas from {} to {}", value(old), value(new)),
            Effect::Differs(old) => format!("failed cas from {}", value(old)),
            Effect::Append(suffix) => format!("append of {}", value(suffix)),
        };
        format!("the {what} invoked on line {}", access.op)
    }
}

/// What every key holds at the start.
fn first_value(options: &Options, dialect: Dialect) -> Result<Datum<'_>, ReadError> {
    let Some(text) = &options.initial else {
        let zero = dialect == Dialect::Knossos && options.model.is_register();
        return Ok(if zero { Datum::Int(0) } else { Datum::Nil });
    };
    let mut reader = Reader::new(text, 0);
    match (reader.value(), reader.peek()) {
        (Ok(value), Ok(None)) => Ok(value),
        _ => Err(ReadError::Initial(format!(
            "the initial value `{text}` is not one EDN value, such as nil, 0 or \"text\""
        ))),
    }
}
