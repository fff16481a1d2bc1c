//! The door through which the store calls users' functions.
//!
//! The store runs no scripts itself. Whoever hosts a node lends it a [`Functions`].

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

/// Runs users' map, reduce and commit-hook functions.
///
/// The same calls in the same order must give the same results on every machine.
pub trait Functions {
    /// Whether this [`Function::Erlang`] is a map or reduce function. A job that names one that
    /// is not is refused before it starts.
    fn defines(&self, function: &Function) -> bool;

    /// Maps one input to any number of outputs.
    ///
    /// For a missing object, JavaScript and Clojure functions are not called, and the one
    /// output is [`MapInput::not_found_marker`]. Rust functions are called either way.
    fn map(&mut self, call: Call<'_>, input: &MapInput<'_>) -> Result<Vec<Value>, FunctionError>;

    /// Reduces `values`: the previous output, if any, followed by the new inputs.
    fn reduce(&mut self, call: Call<'_>, values: Vec<Value>) -> Result<Vec<Value>, FunctionError>;

    /// Asks a pre-commit hook about a write or delete.
    fn precommit(
        &mut self,
        call: Call<'_>,
        object: &ObjectView<'_>,
    ) -> Result<Precommit, FunctionError>;

    /// Tells a post-commit hook of a successful write or delete.
    fn postcommit(&mut self, call: Call<'_>, object: &ObjectView<'_>) -> Result<(), FunctionError>;
}

/// Names a user's function. Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Function {
    /// The text of a JavaScript function, given in the job or fetched from a bucket.
    JavaScriptSource(Arc<str>),
    /// A preloaded JavaScript function, such as `Riak.mapValuesJson`.
    JavaScriptName(Arc<str>),
    /// The text of a Clojure function.
    ClojureSource(Arc<str>),
    /// An Erlang `module:function` that is not one of the store's own: a registered Rust function.
    Erlang {
        module: Arc<str>,
        function: Arc<str>,
    },
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::JavaScriptSource(_) => f.write_str("JavaScript source"),
            Self::JavaScriptName(name) => f.write_str(name),
            Self::ClojureSource(_) => f.write_str("Clojure source"),
            Self::Erlang { module, function } => write!(f, "{module}:{function}"),
        }
    }
}

/// What every call carries.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub function: &'a Function,
    /// The phase's `arg`. JavaScript sees an absent one as `"none"`. Hooks have none.
    pub arg: Option<&'a Value>,
    /// Microseconds since the Unix epoch, by the calling node's clock.
    pub now_micros: u64,
}

impl<'a> Call<'a> {
    pub(crate) fn new(function: &'a Function, arg: Option<&'a Value>, now_micros: u64) -> Self {
        Call {
            function,
            arg,
            now_micros,
        }
    }
}

/// One input of a map phase.
#[derive(Clone, Copy, Debug)]
pub struct MapInput<'a> {
    /// `None` for the default type.
    pub bucket_type: Option<&'a [u8]>,
    pub bucket: &'a [u8],
    pub key: &'a [u8],
    /// JavaScript sees absent keydata as the string `"undefined"`.
    pub keydata: Option<&'a Value>,
    /// `None` if no live primary has the key. Tombstones are objects.
    pub object: Option<&'a ObjectView<'a>>,
}

impl MapInput<'_> {
    /// The `{"not_found": …}` item that stands for a missing object.
    pub fn not_found_marker(&self) -> Value {
        let text = String::from_utf8_lossy;
        let mut place = serde_json::Map::new();
        if let Some(bucket_type) = self.bucket_type {
            place.insert("bucket_type".into(), text(bucket_type).into());
        }
        place.insert("bucket".into(), text(self.bucket).into());
        place.insert("key".into(), text(self.key).into());
        let keydata = self.keydata.cloned().unwrap_or_else(|| "undefined".into());
        place.insert("keydata".into(), keydata);
        serde_json::json!({ "not_found": place })
    }
}

/// Bytes that a view borrows from the store, or owns once a hook has changed them.
pub type ViewBytes<'a> = Cow<'a, [u8]>;

/// An object as users' functions see it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ObjectView<'a> {
    /// `None` for the default type.
    pub bucket_type: Option<ViewBytes<'a>>,
    pub bucket: ViewBytes<'a>,
    pub key: ViewBytes<'a>,
    /// The causal context, in base64.
    pub vclock: Cow<'a, str>,
    /// One entry per sibling.
    pub values: Vec<SiblingView<'a>>,
}

/// One sibling of an [`ObjectView`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SiblingView<'a> {
    pub data: ViewBytes<'a>,
    pub content_type: Option<Cow<'a, str>>,
    pub charset: Option<Cow<'a, str>>,
    pub content_encoding: Option<Cow<'a, str>>,
    /// `None` before the write has been given one.
    pub vtag: Option<Cow<'a, str>>,
    /// Microseconds since the Unix epoch; `None` before the write has been given a time.
    pub last_modified_micros: Option<u64>,
    /// `[bucket, key, tag]` triples.
    pub links: Vec<[ViewBytes<'a>; 3]>,
    /// User metadata: names and values.
    pub user_meta: Vec<(ViewBytes<'a>, ViewBytes<'a>)>,
    /// Index entries: a name, such as `age_int`, and a string or a number. Names may repeat.
    pub indexes: Vec<(Cow<'a, str>, Value)>,
    /// Whether this sibling is a tombstone.
    pub deleted: bool,
}

impl ObjectView<'_> {
    /// A copy that borrows nothing, for a hook to change and return.
    pub fn to_static(&self) -> ObjectView<'static> {
        ObjectView {
            bucket_type: self.bucket_type.as_deref().map(owned),
            bucket: owned(&*self.bucket),
            key: owned(&*self.key),
            vclock: owned(&*self.vclock),
            values: self.values.iter().map(SiblingView::to_static).collect(),
        }
    }
}

impl SiblingView<'_> {
    fn to_static(&self) -> SiblingView<'static> {
        let links = self.links.iter();
        let user_meta = self.user_meta.iter();
        let indexes = self.indexes.iter();
        SiblingView {
            data: owned(&*self.data),
            content_type: self.content_type.as_deref().map(owned),
            charset: self.charset.as_deref().map(owned),
            content_encoding: self.content_encoding.as_deref().map(owned),
            vtag: self.vtag.as_deref().map(owned),
            last_modified_micros: self.last_modified_micros,
            links: links
                .map(|link| link.each_ref().map(|part| owned(&**part)))
                .collect(),
            user_meta: user_meta.map(|(k, v)| (owned(&**k), owned(&**v))).collect(),
            indexes: indexes.map(|(k, v)| (owned(&**k), v.clone())).collect(),
            deleted: self.deleted,
        }
    }
}

fn owned<T: ToOwned + ?Sized>(borrowed: &T) -> Cow<'static, T> {
    Cow::Owned(borrowed.to_owned())
}

/// A pre-commit hook's answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Precommit {
    /// Write the object as it is.
    Accept,
    /// Write this object instead.
    Replace(ObjectView<'static>),
    /// Refuse the write: Riak's `precommit_fail`, with the reason if the hook gave one.
    Fail(Option<String>),
}

/// Why a function gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FunctionError {
    pub kind: FunctionErrorKind,
    pub message: String,
    /// The script's own stack trace, where it has one.
    pub stack: Option<String>,
}

impl FunctionError {
    /// An error without a stack trace.
    pub fn new(kind: FunctionErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            stack: None,
        }
    }
}

/// The kinds of [`FunctionError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionErrorKind {
    /// No function has that name.
    Undefined,
    /// The source does not compile, or is not a function.
    Syntax,
    /// The function threw or crashed.
    Exception,
    /// The result has the wrong shape: for a hook, Riak's `invalid_return`.
    InvalidReturn,
    /// The object is not UTF-8: Riak's `bad_utf8_character_code`.
    BadUtf8,
    /// The function used too many steps, too much stack or too much memory.
    Limit,
    /// The watchdog ended the call. The run cannot go on.
    Fatal,
}
