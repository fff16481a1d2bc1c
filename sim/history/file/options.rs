//! How to understand a history from elsewhere.

/// What the operations of a history act on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Model {
    /// Each key takes read, write and delete.
    #[default]
    Register,
    /// Each key also takes cas, whose value is a pair: expected and new.
    CasRegister,
    /// Each key holds a string, at first empty, and takes get, put and append.
    Kv,
}

/// A set of conventions. The file's syntax picks one unless it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Dialect {
    /// Starts empty; a read of nil saw it empty; a failed cas did not happen. For JSON, and one EDN map a line.
    Jepsen,
    /// As jepsen, but a failed cas saw another value. For log lines.
    Etcd,
    /// Starts at 0; a read of nil matches anything; a failed cas did not happen. For one EDN vector or list.
    Knossos,
}

impl Dialect {
    /// The name that users type.
    pub fn name(self) -> &'static str {
        match self {
            Dialect::Jepsen => "jepsen",
            Dialect::Etcd => "etcd",
            Dialect::Knossos => "knossos",
        }
    }
}

/// What a successful read of nil tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum NilRead {
    /// The register was empty.
    Empty,
    /// Nothing: it matches any value.
    Any,
}

/// What a failed compare-and-set tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum FailedCas {
    /// Nothing: it did not happen.
    Ignored,
    /// The register did not hold the expected value.
    Mismatch,
}

/// How to read a history. What is `None` comes from the dialect.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What the operations act on.
    pub model: Model,
    /// The conventions; by default those of the file's syntax.
    pub dialect: Option<Dialect>,
    /// Every key's first value, in EDN: `nil`, `0` or `"text"`.
    pub initial: Option<String>,
    /// What a successful read of nil tells.
    pub nil_read: Option<NilRead>,
    /// What a failed compare-and-set tells.
    pub failed_cas: Option<FailedCas>,
    /// Whether each value is a pair of key and value, as `jepsen.independent` writes it.
    pub independent: bool,
}
