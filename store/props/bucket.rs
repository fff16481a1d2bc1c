//! A bucket's properties, and the patches that they are layered from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, NVal, Quorum};

/// Which replicas flush a write to disk before they acknowledge it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SyncOnWrite {
    /// None: the backend flushes in its own time.
    #[default]
    Backend,
    /// The coordinator.
    One,
    /// Every replica.
    All,
}

/// A commit hook.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a hook is { name = \"function\" } or { mod = \"module\", fun = \"function\" }"
)]
pub enum Hook {
    /// A preloaded JavaScript function.
    JavaScript {
        /// The function's global name.
        name: String,
    },
    /// An Erlang function.
    Erlang {
        /// Its module.
        #[serde(rename = "mod")]
        module: String,
        /// Its name.
        #[serde(rename = "fun")]
        function: String,
    },
}

/// Declares each plain property once, for both [`Props`] and [`PropsPatch`].
macro_rules! properties {
    ($(#[doc = $doc:literal] $name:ident $(or $alias:literal)?: $type:ty = $default:expr,)*) => {
        /// A bucket's resolved properties. They serialise as Riak's JSON shows them.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        pub struct Props {
            /// The number of replicas.
            pub n_val: u16,
            $(#[doc = $doc] pub $name: $type,)*
            /// The data type that the bucket holds.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub datatype: Option<Kind>,
            /// The search index that writes feed.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub search_index: Option<String>,
            /// Properties that the store keeps and does not interpret.
            #[serde(flatten)]
            pub custom: BTreeMap<String, Value>,
        }

        /// Bucket properties, under Riak's names. Those left out are inherited.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct PropsPatch {
            /// The number of replicas; "all" is the number of nodes.
            #[serde(alias = "n", skip_serializing_if = "Option::is_none")]
            pub n_val: Option<NVal>,
            $(
                #[doc = $doc]
                #[serde($(alias = $alias,)? skip_serializing_if = "Option::is_none")]
                pub $name: Option<$type>,
            )*
            /// The data type that the bucket type holds.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub datatype: Option<Kind>,
            /// The search index that writes feed; "_dont_index_" detaches it.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub search_index: Option<String>,
            /// Properties that the store keeps and does not interpret.
            #[serde(skip)]
            pub custom: BTreeMap<String, Value>,
        }

        impl Props {
            /// Riak's defaults for a bucket without a type.
            pub fn untyped() -> Self {
                Self {
                    n_val: 3,
                    $($name: $default,)*
                    datatype: None,
                    search_index: None,
                    custom: BTreeMap::new(),
                }
            }

            /// Overrides what `patch` sets. `nodes` is what `n_val = "all"` means.
            pub(crate) fn apply(&mut self, patch: &PropsPatch, nodes: u16) {
                self.n_val = patch.n_val.map_or(self.n_val, |n| n.resolve(nodes));
                $(if let Some(value) = &patch.$name {
                    self.$name.clone_from(value);
                })*
                self.datatype = patch.datatype.or(self.datatype);
                if let Some(index) = &patch.search_index {
                    self.search_index = (index != NO_INDEX).then(|| index.clone());
                }
                self.custom.extend(patch.custom.clone());
            }
        }

        impl PropsPatch {
            /// The names of the properties that the store interprets.
            pub const NAMES: &[&str] =
                &["n_val", $(stringify!($name),)* "datatype", "search_index"];

            /// Overrides what `over` sets, and keeps the rest.
            pub fn merge(&mut self, over: &Self) {
                self.n_val = over.n_val.or(self.n_val);
                $(if over.$name.is_some() {
                    self.$name.clone_from(&over.$name);
                })*
                self.datatype = over.datatype.or(self.datatype);
                if over.search_index.is_some() {
                    self.search_index.clone_from(&over.search_index);
                }
                self.custom.extend(over.custom.clone());
            }

            /// Leaves out whatever `other` sets.
            pub fn unset(&mut self, other: &Self) {
                self.n_val.take_if(|_| other.n_val.is_some());
                $(self.$name.take_if(|_| other.$name.is_some());)*
                self.datatype.take_if(|_| other.datatype.is_some());
                self.search_index.take_if(|_| other.search_index.is_some());
            }
        }
    };
}

const NO_INDEX: &str = "_dont_index_";

properties! {
    /// Replies that a read needs.
    r or "r_val": Quorum = Quorum::Quorum,
    /// Replicas that must take up a write.
    w or "w_val": Quorum = Quorum::Quorum,
    /// Replicas that must hand a write to their backend; not capped by `w`.
    dw or "dw_val": Quorum = Quorum::Quorum,
    /// Stands in for `r` and `w` in a delete.
    rw or "rw_val": Quorum = Quorum::Quorum,
    /// Replies from primaries that a read needs.
    pr or "pr_val": Quorum = Quorum::Count(0),
    /// Primaries that must store a write.
    pw or "pw_val": Quorum = Quorum::Count(0),
    /// Distinct nodes that must store a write.
    node_confirms: Quorum = Quorum::Count(0),
    /// Whether a replica's not-found counts towards `r`.
    notfound_ok: bool = true,
    /// Whether a read gives up once a majority has not found the key.
    basic_quorum: bool = false,
    /// Whether fallbacks stand in for primaries that are down.
    sloppy_quorum: bool = true,
    /// Whether concurrent values are kept as siblings.
    allow_mult: bool = false,
    /// Whether replicas overwrite without comparing clocks.
    last_write_wins: bool = false,
    /// Whether puts go straight to every replica and overwrite it, with no coordinator or clock.
    write_once: bool = false,
    /// Whether an elected leader orders each key's requests, and every put is a compare-and-set.
    consistent: bool = false,
    /// Whether values carry dots, which keep siblings from multiplying.
    dvv_enabled: bool = false,
    /// A clock of up to this many entries is never pruned.
    small_vclock: u32 = 50,
    /// A clock of more entries than this is pruned.
    big_vclock: u32 = 50,
    /// An entry younger than this many seconds is never pruned.
    young_vclock: u32 = 20,
    /// An entry older than this many seconds is pruned.
    old_vclock: u32 = 86_400,
    /// Which replicas flush a write before they acknowledge it.
    sync_on_write: SyncOnWrite = SyncOnWrite::Backend,
    /// Hooks that may change or refuse a write.
    precommit: Vec<Hook> = Vec::new(),
    /// Hooks that run after a successful write.
    postcommit: Vec<Hook> = Vec::new(),
}

impl Props {
    /// The data type that updates apply to. A bucket with no `datatype` holds Riak 1.4's counters.
    pub fn data_kind(&self) -> Kind {
        self.datatype.unwrap_or(Kind::Counter)
    }

    /// Riak's defaults for a created bucket type.
    pub fn typed() -> Self {
        Self {
            allow_mult: true,
            dvv_enabled: true,
            ..Self::untyped()
        }
    }

    /// These properties with `patch` applied.
    #[must_use]
    pub fn with(mut self, patch: &PropsPatch, nodes: u16) -> Self {
        self.apply(patch, nodes);
        self
    }

    /// Each threshold, with its name.
    pub fn quorums(&self) -> [(&'static str, Quorum); 7] {
        [
            ("r", self.r),
            ("w", self.w),
            ("dw", self.dw),
            ("rw", self.rw),
            ("pr", self.pr),
            ("pw", self.pw),
            ("node_confirms", self.node_confirms),
        ]
    }
}

impl Default for Props {
    fn default() -> Self {
        Self::untyped()
    }
}

impl PropsPatch {
    /// Whether it sets nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn later_layers_win() {
        let mut patch: PropsPatch =
            from_value(json!({"n_val": "<all>", "r_val": "1", "search_index": "i"})).unwrap();
        patch.merge(&from_value(json!({"r": 2, "w_val": "all"})).unwrap());
        let props = Props::typed().with(&patch, 7);
        assert_eq!(
            (props.n_val, props.r, props.w),
            (7, Quorum::Count(2), Quorum::All)
        );
        assert!(props.allow_mult && props.dw == Quorum::Quorum);
        let detach = from_value(json!({"search_index": NO_INDEX})).unwrap();
        assert_eq!(props.with(&detach, 7).search_index, None);
    }
}
