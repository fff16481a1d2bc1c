//! A fault in a document, known by its path and not yet by its line.

use std::fmt;

use serde::de::{Expected, Unexpected};

use super::{
    Error, Location,
    table::{REST, TAG},
};

/// What is wrong at a path such as `steps.3.params.r`. Lists count from 1.
#[derive(Debug, Default)]
pub(super) struct Problem {
    pub path: String,
    pub message: String,
    help: Option<Box<str>>,
    /// For an unknown name: that name, and the known ones.
    unknown: Option<(String, Vec<&'static str>)>,
    /// Whether the fault is in the path's last key, rather than in its value.
    pub on_key: bool,
}

impl Problem {
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into().into());
        self
    }

    /// The same problem, seen from the table or list that holds its value under `key`.
    pub fn within(mut self, key: impl fmt::Display) -> Self {
        self.path = match self.path.as_str() {
            "" => key.to_string(),
            inner => format!("{key}.{inner}"),
        };
        self
    }

    /// Undoes [`Problem::within`].
    pub fn outward(mut self) -> Self {
        self.path = self.path.split_once('.').unwrap_or_default().1.to_owned();
        self
    }

    /// Adds keys that are also valid beside an unknown key of this very table.
    pub fn also_known(mut self, keys: &[&'static str]) -> Self {
        if let Some((name, known)) = &mut self.unknown
            && self.on_key
            && *name == self.path
        {
            known.extend(keys.iter().filter(|key| ![TAG, REST].contains(key)));
        }
        self
    }

    pub fn at(&self, location: Location) -> Error {
        self.error().at(location)
    }

    /// The error for a value that came from no file.
    pub fn unlocated(self) -> Error {
        if self.path.is_empty() {
            self.error()
        } else {
            self.at(Location::whole(&self.path))
        }
    }

    fn error(&self) -> Error {
        self.advice()
            .into_iter()
            .fold(Error::new(&self.message), Error::with_help)
    }

    /// What to do about it.
    pub fn advice(&self) -> Option<String> {
        let guess = || self.unknown.as_ref().map(|(it, known)| suggest(it, known));
        let help = self.help.as_deref().map(str::to_owned);
        help.or_else(|| self.misplaced()).or_else(guess)
    }

    /// In TOML, a top-level key that is written below a table's header lands in that table.
    fn misplaced(&self) -> Option<String> {
        let (table, key) = self.path.rsplit_once('.')?;
        let is_top_level = ["title", "about", "seed", "gap", "steps", "bucket"].contains(&key);
        let in_step = table
            .split('.')
            .any(|part| ["steps", "params"].contains(&part));
        (self.on_key && self.unknown.is_some() && is_top_level && !in_step)
            .then(|| format!("`{key}` is a top-level key: move it above the first [table]"))
    }
}

/// [`Problem::within`], for a result.
pub(super) trait Within {
    fn within(self, key: impl fmt::Display) -> Self;
}

impl<T> Within for Result<T, Problem> {
    fn within(self, key: impl fmt::Display) -> Self {
        self.map_err(|problem| problem.within(key))
    }
}

/// Advice for a `name` that is not one of `known`: the nearest, or else the list.
pub fn suggest(name: &str, known: &[impl AsRef<str>]) -> String {
    const LISTED: usize = 48;
    let name: String = name.to_lowercase().chars().take(100).collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let distance = |other: &str| {
        let edits = strsim::damerau_levenshtein(&name, other);
        let is_part = name.len().min(other.len()) >= 4
            && (other.contains(name.as_str()) || name.contains(other));
        (edits <= (name.len().max(other.len()) / 3).max(1) || is_part).then_some(edits)
    };
    let near = known
        .iter()
        .filter_map(|other| Some((distance(other)?, other)));
    // Of equally near names, prefer one that starts the same: `rr` means `r`, not `pr`.
    let starts_apart = |other: &str| other.chars().next() != name.chars().next();
    match near.min_by_key(|(edits, other)| (*edits, starts_apart(other))) {
        Some((_, nearest)) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "there is none to choose from".to_owned(),
        None if known.len() > LISTED => format!("use one of: {}, …", known[..LISTED].join(", ")),
        None => format!("use one of: {}", known.join(", ")),
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.advice()
            .map_or(Ok(()), |advice| write!(f, "; {advice}"))
    }
}

impl std::error::Error for Problem {}

impl serde::de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new("", message.to_string())
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        match found {
            Unexpected::Seq => Self::custom(format!("expected {expected}, found a list")),
            Unexpected::Map => Self::custom(format!("expected {expected}, found a table")),
            _ => Self::custom(format!("expected {expected}, found {found}")),
        }
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self {
            unknown: Some((name.to_owned(), known.to_vec())),
            ..Self::custom(format!("unknown name `{name}`"))
        }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self {
            message: format!("unknown key `{key}`"),
            on_key: true,
            ..Self::unknown_variant(key, known)
        }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("the key `{key}` is missing")).help(format!("add `{key} = …`"))
    }

    fn duplicate_field(key: &'static str) -> Self {
        Self::custom(format!("`{key}` is given twice, under two spellings")).help("keep one")
    }
}
