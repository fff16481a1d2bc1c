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
    /// Each key holds a set, at first empty, and takes add and read.
    Set,
    /// Each key holds a number, at first 0, and takes add and read.
    Counter,
}

impl Model {
    /// Whether Knossos has this model, so that dialects bear on it.
    pub fn is_register(self) -> bool {
        matches!(self, Model::Register | Model::CasRegister)
    }
}

/// A set of conventions. The file's syntax picks one unless it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Dialect {
    /// Starts empty; a read of nil saw it empty; a failed cas did not happen. For JSON, log lines and one EDN map a line.
    Jepsen,
    /// As jepsen, but a failed cas without an error saw another value.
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

/// Whether a read of a set or counter may lack an add that ended before it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum StaleReads {
    /// Only the final reads must have every add.
    Allowed,
    /// Every read must have them.
    Forbidden,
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
    /// By default a set's reads may be stale, and a counter's only if some are marked as final.
    pub stale_reads: Option<StaleReads>,
    /// Whether each value is a pair of key and value, even if the file does not show it.
    pub independent: bool,
}
