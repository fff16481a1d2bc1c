//! The syntax of `riak.conf`: lines of `key = value`, comments, `include` and `$(key)`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use ringsim_store::Map;

use crate::scenario::{Error, Location, source::Source};

/// The most files that one configuration may read, and substitutions that one value may make.
const MOST: usize = 256;

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^\s*(?:(?<key>(?:\\\.|[\w.-])+)\s*=\s*(?<value>.*?)|include\s+(?<files>\S+))\s*$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A value as it is written.
pub(super) struct Entry {
    pub text: String,
    pub at: Location,
}

/// A configuration. Of a repeated key it has the last value.
#[derive(Default)]
pub(super) struct Conf {
    pub entries: Map<String, Entry>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// The patterns of `include` that match no file, which Riak passes over.
    pub unmatched: Vec<String>,
}

impl Conf {
    pub fn open(path: &Path) -> Result<Conf, Error> {
        let mut conf = Conf::default();
        conf.read(path)?;
        if conf.entries.is_empty() {
            let at = Location::whole(&path.to_string_lossy());
            return Err(Error::new("there is no setting in this file").at(at));
        }
        Ok(conf)
    }

    fn read(&mut self, path: &Path) -> Result<(), Error> {
        let source = Source::open(path)?;
        self.files.push(path.to_owned());
        for (start, line) in source.lines() {
            if let Some(at) = line.trim_end().find('\r') {
                let error = Error::new("a line ends with a carriage return alone");
                let error = error.at(source.location(start + at..start + at + 1));
                return Err(error.with_help("save the file with LF or CRLF line endings"));
            }
            let line = line.split('#').next().unwrap_or_default();
            let at = |part: regex::Match| source.location(start + part.start()..start + part.end());
            let Some(parts) = LINE.captures(line) else {
                if line.trim().is_empty() {
                    continue;
                }
                let error =
                    source.syntax_error("expected `key = value`".into(), start..start + line.len());
                return Err(match line.trim_start().starts_with(['[', '{', '%']) {
                    true => error
                        .with_help("give riak.conf; advanced.config and app.config are not read"),
                    false => error,
                });
            };
            if let (Some(key), Some(value)) = (parts.name("key"), parts.name("value")) {
                if value.is_empty() {
                    return Err(Error::new(format!("`{}` has no value", key.as_str())).at(at(key)));
                }
                let (text, at) = (value.as_str().to_owned(), at(value));
                self.entries
                    .insert(key.as_str().to_owned(), Entry { text, at });
            } else if let Some(pattern) = parts.name("files") {
                let files = matching(&path.with_file_name(pattern.as_str()));
                (self.unmatched).extend(files.is_empty().then(|| pattern.as_str().to_owned()));
                for file in files {
                    if self.files.len() >= MOST {
                        let error = Error::new(format!("this includes more than {MOST} files"));
                        return Err(error
                            .at(at(pattern))
                            .with_help("does a file include itself?"));
                    }
                    self.read(&file)?;
                }
            }
        }
        Ok(())
    }

    /// The value of `entry`, with each `$(key)` replaced by that key's.
    pub fn expand(&self, entry: &Entry) -> Result<String, Error> {
        let refuse =
            |message: String, help| Error::new(message).at(entry.at.clone()).with_help(help);
        let mut text = entry.text.clone();
        for _ in 0..MOST {
            let parts = text.split_once("$(");
            let Some((before, (key, after))) =
                parts.and_then(|it| Some((it.0, it.1.split_once(')')?)))
            else {
                return Ok(text);
            };
            let other = self.entries.get(key.trim());
            let missing = || {
                refuse(
                    format!("`{key}` is not set"),
                    "set it, or write its value here",
                )
            };
            text = format!("{before}{}{after}", other.ok_or_else(missing)?.text);
            if text.len() > MOST * MOST {
                break;
            }
        }
        Err(refuse(
            "its substitutions do not end".into(),
            "does a value refer to itself?",
        ))
    }
}

/// The files that `pattern` names, in order. Its last part may have `*`.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let name = Regex::new(&format!("^{}$", regex::escape(&name).replace(r"\*", ".*")));
    let folder = pattern.parent().filter(|it| *it != Path::new(""));
    let entries = folder
        .unwrap_or(Path::new("."))
        .read_dir()
        .into_iter()
        .flatten();
    let names = entries.flatten().map(|entry| entry.file_name());
    let names = names.filter(|it| {
        name.as_ref()
            .is_ok_and(|name| name.is_match(&it.to_string_lossy()))
    });
    let mut files = Vec::from_iter(
        names
            .map(|it| pattern.with_file_name(it))
            .filter(|it| it.is_file()),
    );
    files.sort();
    files
}
