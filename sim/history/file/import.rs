//! A history from a file, as operations on registers.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::edn::{Problem, problem};
use super::events::Syntax;
use super::pairing::Importer;
use super::{Dialect, Model, Options};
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
    /// [`Options::initial`] is not one value.
    #[error("the initial value `{0}` is not one EDN value, such as nil, 0 or \"text\"")]
    Initial(String),
}

/// A history from a file, reduced to operations on registers.
#[derive(Debug)]
pub struct Imported {
    /// The dialect that it was read in.
    pub dialect: Dialect,
    /// How many operations the file has, of any kind.
    pub operations: usize,
    /// The operations that took effect or may have, with their keys' numbers, in order of invocation.
    /// Each one's `op` is the line of its invocation.
    pub accesses: Vec<(u32, Access)>,
    pub(super) keys: Interner,
    pub(super) values: Interner,
    pub(super) model: Model,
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
            line: 1 + newlines(&bytes[..at]),
            cause,
        };
        let not_text = |at| {
            malformed(Problem {
                at,
                cause: "this is not UTF-8 text; save the file as UTF-8, uncompressed".into(),
            })
        };
        let text = str::from_utf8(bytes).map_err(|error| not_text(error.valid_up_to()))?;
        let syntax = Syntax::of(text);
        let mut importer = Importer::new(options, options.dialect.unwrap_or(syntax.dialect()))?;
        let (mut line, mut counted) = (1, 0);
        let read = syntax.read(text, |at, event| {
            (line, counted) = (line + newlines(&bytes[counted..at]), at);
            importer
                .event(line as u32, event)
                .or_else(|cause| problem(at, cause))
        });
        read.map_err(malformed)?;
        Ok(importer.finish())
    }

    /// The number of keys. A history of a single register has one.
    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// A key as the file gives it, after its bucket if it has one; `None` in a history without keys.
    pub fn describe_key(&self, key: u32) -> Option<String> {
        Some(self.keys.get(key))
            .filter(|name| !name.is_empty())
            .map(shortened)
    }

    /// The number of distinct values. Value 0 is the initial one.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// A value: the string itself in the `kv` model, and otherwise its EDN.
    pub fn value_bytes(&self, value: u32) -> &[u8] {
        self.values.get(value)
    }

    /// An operation, as in `the write of 3 on line 12`.
    pub fn describe(&self, access: &Access) -> String {
        let value = |value| match self.model {
            Model::Kv => quoted(self.value_bytes(value)),
            Model::Register | Model::CasRegister => shortened(self.value_bytes(value)),
        };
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

fn newlines(bytes: &[u8]) -> usize {
    // Counting in bytes lets the compiler do many at once.
    bytes
        .chunks(255)
        .map(|chunk| {
            usize::from(
                chunk
                    .iter()
                    .map(|&byte| u8::from(byte == b'\n'))
                    .sum::<u8>(),
            )
        })
        .sum()
}
