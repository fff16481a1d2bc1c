//! The file in which a sweep keeps its results, so that it can be resumed or merged.
//!
//! It is JSON Lines: a [`Header`], then `[job, result]` for each job, then, in a finished shard,
//! a checksum of all the lines before it.

use std::{
    collections::VecDeque,
    fmt::Display,
    fs::{self, File, TryLockError},
    io::{self, BufRead, BufReader, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::scenario::{Error, Shard};

/// The version of the file's layout, and of the comparisons and tunings that are made from it.
pub(super) const FORMAT: u32 = 2;
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a journal's results are of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    pub format: u32,
    pub version: String,
    pub command: String,
    /// K and N.
    pub shard: Option<(u32, u32)>,
    /// Of the version, the command and the plan.
    pub digest: String,
    /// All that decides the results, so that a merge needs no other file.
    pub plan: Value,
}

pub(super) fn file_error(path: &Path, cause: impl Display) -> Error {
    Error::new(format!("{}: {cause}", path.display()))
}

/// The intact start of a journal.
#[derive(Default)]
pub(super) struct Contents {
    pub header: Vec<u8>,
    pub records: u64,
    pub bytes: u64,
    checksum: Xxh3Default,
    /// Whether the checksum is right; `None` if there is none yet.
    pub sealed: Option<bool>,
}

impl Contents {
    pub fn read(file: &File) -> io::Result<Self> {
        let (mut contents, mut reader, mut line) = (Self::default(), BufReader::new(file), vec![]);
        // A line without its end was being written when the sweep was stopped.
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            if contents.header.is_empty() {
                contents.header.clone_from(&line);
            } else if line.starts_with(b"[") {
                contents.records += 1;
            } else {
                contents.sealed = Some(line == contents.seal() && reader.fill_buf()?.is_empty());
                break;
            }
            contents.add(&line);
            line.clear();
        }
        Ok(contents)
    }

    fn add(&mut self, line: &[u8]) {
        self.checksum.update(line);
        self.bytes += line.len() as u64;
    }

    fn seal(&self) -> Vec<u8> {
        let checksum = format!("{:016x}", self.checksum.digest());
        format!("{}\n", json!({ "checksum": checksum })).into_bytes()
    }
}

/// An open journal, which no other process can write meanwhile.
pub struct Journal {
    /// The file.
    pub path: PathBuf,
    /// The part of the sweep that it is for, if not the whole.
    pub shard: Option<Shard>,
    /// Whether the file held other results, which could not be used.
    pub started_over: bool,
    file: File,
    contents: Contents,
}

impl Journal {
    /// Opens the journal of a sweep, or of one shard, in `folder`. If it holds results of the same
    /// `command`, `plan` and version, they are kept. The plan is all that decides the results.
    pub fn open(
        folder: &Path,
        command: &str,
        plan: &impl Serialize,
        shard: Option<Shard>,
    ) -> Result<Self, Error> {
        let path = folder.join(match shard {
            Some(Shard { number, of }) => format!("shard-{number}-of-{of}.jsonl"),
            None => format!("{command}-in-progress.jsonl"),
        });
        let plan = json!(plan);
        let inputs = json!([VERSION, command, plan]).to_string();
        let header = Header {
            format: FORMAT,
            version: VERSION.to_owned(),
            command: command.to_owned(),
            shard: shard.map(|shard| (shard.number, shard.of)),
            digest: format!("{:016x}", xxh3_64(inputs.as_bytes())),
            plan,
        };
        let header = format!("{}\n", json!(header));
        (fs::create_dir_all(folder))
            .and_then(|()| Self::resume(path.clone(), shard, header.as_bytes()))
            .map_err(|cause| Error::new(format!("cannot write {}: {cause}", path.display())))
    }

    fn resume(path: PathBuf, shard: Option<Shard>, header: &[u8]) -> io::Result<Self> {
        let mut options = File::options();
        let mut file = options.read(true).write(true).create(true).open(&path)?;
        // Some cluster file systems have no locks; that is no reason to stop.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another ringsim is writing it"));
        }
        let found = Contents::read(&file)?;
        let usable = found.header == header && found.sealed != Some(false);
        let started_over = !usable && found.records > 0;
        let contents = if usable { found } else { Contents::default() };
        file.set_len(contents.bytes)?;
        file.seek(SeekFrom::End(0))?;
        let mut journal = Self {
            path,
            shard,
            started_over,
            file,
            contents,
        };
        if !usable {
            journal.append(header)?;
        }
        Ok(journal)
    }

    /// How many results it holds.
    pub fn results(&self) -> u64 {
        self.contents.records
    }

    /// Each line is written at once, so that a killed process loses only its running jobs.
    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        self.contents.add(line);
        self.file.write_all(line)
    }

    pub(super) fn record(&mut self, job: u64, output: &impl Serialize) -> Result<(), Error> {
        let mut line =
            serde_json::to_vec(&(job, output)).map_err(|cause| file_error(&self.path, cause))?;
        line.push(b'\n');
        self.contents.records += 1;
        (self.append(&line)).map_err(|cause| file_error(&self.path, cause))
    }

    pub(super) fn finish(mut self) -> Result<(), Error> {
        match self.shard {
            Some(_) => (self.append(&self.contents.seal())).and_then(|()| self.file.sync_all()),
            None => fs::remove_file(&self.path),
        }
        .map_err(|cause| file_error(&self.path, cause))
    }
}

/// A file, and how far it has been read. There may be more than can be open at once.
#[derive(Default)]
struct Reader {
    path: PathBuf,
    offset: u64,
    lines: VecDeque<String>,
}

impl Reader {
    fn next_line(&mut self) -> io::Result<Option<String>> {
        const BYTES_AT_ONCE: u64 = 1 << 15;
        if self.lines.is_empty() {
            let mut file = BufReader::new(File::open(&self.path)?);
            let start = file.seek(SeekFrom::Start(self.offset))?;
            while self.offset < start + BYTES_AT_ONCE {
                let mut line = String::new();
                match file.read_line(&mut line)? {
                    0 => break,
                    length => self.offset += length as u64,
                }
                self.lines.push_back(line);
            }
        }
        Ok(self.lines.pop_front())
    }
}

/// The `(job, result)` pairs of some journals, one from each in turn. For the shards of a sweep,
/// in their order, that is the order of the jobs.
pub(super) fn records<T: DeserializeOwned>(
    paths: Vec<PathBuf>,
) -> Result<impl Iterator<Item = Result<(u64, T), Error>>, Error> {
    let mut readers = VecDeque::new();
    for path in paths {
        let mut reader = Reader {
            path,
            ..Reader::default()
        };
        let header = reader.next_line();
        header.map_err(|cause| file_error(&reader.path, cause))?;
        readers.push_back(reader);
    }
    Ok(std::iter::from_fn(move || {
        loop {
            let mut reader = readers.pop_front()?;
            let record = match reader.next_line() {
                Ok(Some(line)) if line.starts_with('[') => {
                    serde_json::from_str(&line).map_err(io::Error::from)
                }
                Ok(_) => continue,
                Err(cause) => Err(cause),
            };
            let record = record.map_err(|cause| {
                file_error(&reader.path, format_args!("a result is damaged: {cause}"))
                    .with_help("remove the file, and run again")
            });
            readers.push_back(reader);
            return Some(record);
        }
    }))
}
