//! Which seeds to run, and the command that replays one.

use std::{fmt, ops::RangeInclusive, path::PathBuf, str::FromStr};

use derive_more::Display;
use itertools::chain;

use super::{Scenario, limits};

/// The seeds of a sweep: a count, meaning 1 to N, or `A..B`, inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seeds {
    /// The lowest.
    pub first: u64,
    /// The highest; at least `first`.
    pub last: u64,
}

impl Seeds {
    /// How many there are.
    pub fn count(self) -> u64 {
        self.last - self.first + 1
    }

    /// Each of them.
    pub fn range(self) -> RangeInclusive<u64> {
        self.first..=self.last
    }
}

impl FromStr for Seeds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |digits: &str| {
            let number = digits.trim().replace('_', "").parse::<u64>();
            number.map_err(|_| "write a count such as 100, or a range such as 51..100".to_owned())
        };
        let (first, last) = match text.split_once("..") {
            Some((first, last)) => (number(first)?, number(last.trim_start_matches('='))?),
            None => (1, number(text)?),
        };
        match last.checked_sub(first) {
            None => Err("that is no seed at all: write a count from 1, or LOW..HIGH".to_owned()),
            Some(span) if span >= limits::SEEDS => {
                Err(format!("that is past the limit of {} seeds", limits::SEEDS))
            }
            Some(_) => Ok(Self { first, last }),
        }
    }
}

impl fmt::Display for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.first {
            1 => self.last.fmt(f),
            first => write!(f, "{first}..{}", self.last),
        }
    }
}

/// One of several equal parts of a sweep: `K/N`, with K from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[display("{number}/{of}")]
pub struct Shard {
    /// Which part, from 1.
    pub number: u32,
    /// How many parts there are.
    pub of: u32,
}

impl Shard {
    /// The whole sweep.
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    /// Whether this part has the sweep's job at `index`, from 0.
    pub(crate) fn has(self, index: u64) -> bool {
        index % u64::from(self.of) + 1 == u64::from(self.number)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, of) = text.split_once('/').unwrap_or_default();
        match (number.trim().parse(), of.trim().parse()) {
            (Ok(number), Ok(of)) if (1..=of).contains(&number) => Ok(Self { number, of }),
            _ => Err("write K/N, with K from 1 to N, such as 2/4"),
        }
    }
}

/// `word` as one word of a POSIX shell command.
pub fn shell_quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=,@+".contains(c);
    if word.chars().all(is_plain) && !word.is_empty() && !word.starts_with('=') {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl Scenario {
    /// The shell command that gives this scenario, with its overrides, and `seed` to a `verb`
    /// such as `run` or `explain`.
    pub(crate) fn command(&self, verb: &str, seed: u64) -> String {
        self.command_with(verb, seed, "")
    }

    /// The same with more `options`, each after a space. They come before a program's command.
    pub(crate) fn command_with(&self, verb: &str, seed: u64, options: &str) -> String {
        let program = self.program.as_ref().map(|it| format!(" {it}"));
        let (command, program) = (self.invocation(verb), program.unwrap_or_default());
        format!("{command} --seed {seed}{options}{program}")
    }

    /// The command with no seed and no program.
    pub(crate) fn invocation(&self, verb: &str) -> String {
        let path = |name: &str| match name.starts_with('-') {
            true => shell_quote(&format!("./{name}")),
            false => shell_quote(name),
        };
        let mut command = format!("ringsim {verb} {}", path(self.name()));
        if let Some(variant) = &self.origin.variant {
            let separator = if variant.starts_with('-') { '=' } else { ' ' };
            command += &format!(" --variant{separator}{}", shell_quote(variant));
        }
        for setting in &self.origin.settings {
            command += &format!(" --set {}", shell_quote(&setting.to_string()));
        }
        if let Some(profile) = &self.origin.profile {
            command += &format!(" --profile {}", path(&profile.name));
        }
        command
    }

    /// The `run` command that replays `seed`. It names this version and the run's fingerprint,
    /// so that a build which runs it differently says so.
    pub(crate) fn replay_command(&self, seed: u64, fingerprint: impl fmt::Display) -> String {
        let version = env!("CARGO_PKG_VERSION");
        self.command_with(
            "run",
            seed,
            &format!(" --fingerprint {version}:{fingerprint}"),
        )
    }

    /// The files that it was read from, which no output may replace.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        let scripts = self.loaded_scripts.iter().map(|it| it.name.as_str());
        let profile = self.origin.profile.as_ref().map(|it| it.name.as_str());
        let words = self
            .program
            .iter()
            .flat_map(|it| &it.command)
            .map(String::as_str);
        Vec::from_iter(chain!(scripts, profile, words, [self.name()]).map(PathBuf::from))
    }
}
