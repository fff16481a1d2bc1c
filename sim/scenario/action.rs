//! What a step can do.

use ringsim_store::props::PropsPatch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Disk, DropMessages, During, Fill, IndexQuery, Link, Messages, NodeRef, Offset, Put, Search,
    Step, Wait, WalkPhase, step, table::is_default,
};

/// A step's `do`, with the keys that belong to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(tag = "do")]
pub enum Action {
    /// Writes a value.
    Put(Put),
    /// Reads a key.
    Get {
        /// Saves the reply's context under this name.
        #[serde(default, skip_serializing_if = "is_default")]
        save: Option<String>,
    },
    /// Deletes a key.
    Delete {
        /// The name of the saved context to send.
        #[serde(default, skip_serializing_if = "is_default")]
        context: Option<String>,
        /// Saves the reply's context under this name.
        #[serde(default, skip_serializing_if = "is_default")]
        save: Option<String>,
    },
    /// Changes a data type.
    Update {
        /// The operation, in Riak's JSON form.
        op: Value,
        /// The name of the saved context to send.
        #[serde(default, skip_serializing_if = "is_default")]
        context: Option<String>,
        /// Saves the reply's context under this name.
        #[serde(default, skip_serializing_if = "is_default")]
        save: Option<String>,
    },
    /// Writes many numbered keys.
    Fill(Fill),
    /// Queries a secondary index.
    Index(IndexQuery),
    /// Lists a bucket's keys.
    Keys {
        /// Steps to run in the middle of the scan.
        #[serde(default, skip_serializing_if = "is_default")]
        during: Vec<During>,
    },
    /// Lists the buckets.
    Buckets,
    /// Follows links from the key.
    Walk {
        /// The hops.
        #[serde(alias = "phases", alias = "path", alias = "steps", alias = "walk")]
        links: Vec<WalkPhase>,
    },
    /// Queries a search index.
    Search(Search),
    /// Asks which partition serves the key.
    #[default]
    Ping,
    /// Runs a MapReduce job.
    #[serde(alias = "mapreduce")]
    Mapred {
        /// A table, or the request's text.
        job: Value,
        /// Steps to run in the middle of the scan.
        #[serde(default, skip_serializing_if = "is_default")]
        during: Vec<During>,
    },
    /// Looks at what each vnode of `via`'s preflist holds, with no side effect.
    Peek,
    /// Splits the nodes into groups that cannot reach each other, replacing any earlier groups.
    Partition {
        /// The groups.
        groups: Vec<Vec<NodeRef>>,
        /// Whether nodes notice only after `detect_after`, rather than at once.
        #[serde(default, skip_serializing_if = "is_default")]
        silent: bool,
    },
    /// Cuts links in one direction.
    Cut {
        /// The senders.
        from: Vec<NodeRef>,
        /// The receivers.
        to: Vec<NodeRef>,
        /// Whether nodes notice only after `detect_after`, rather than at once.
        #[serde(default, skip_serializing_if = "is_default")]
        silent: bool,
    },
    /// Mends partitions and cuts: all of them, or the links that `from` and `to` select.
    Heal {
        /// The senders; by default all.
        #[serde(default, skip_serializing_if = "is_default")]
        from: Vec<NodeRef>,
        /// The receivers; by default all.
        #[serde(default, skip_serializing_if = "is_default")]
        to: Vec<NodeRef>,
    },
    /// Stops nodes cleanly.
    Stop {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Kills nodes' processes.
    #[serde(alias = "crash")]
    Kill {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Cuts nodes' power: unsynced writes are lost, and no connection is closed.
    PowerOff {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Starts nodes again.
    Start {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Freezes nodes.
    Pause {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Thaws nodes.
    Resume {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Destroys nodes, with their disks, for good.
    Lose {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Erases nodes' data: all of it, or only `partition` or the `key` given on the step.
    Wipe {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
        /// Only this partition.
        #[serde(default, skip_serializing_if = "is_default")]
        partition: Option<u16>,
        /// Whether the vnodes keep their ids.
        #[serde(default, skip_serializing_if = "is_default")]
        keep_id: bool,
    },
    /// Makes writes to disk fail or slow.
    Disk(Disk),
    /// Changes links.
    Link(Link),
    /// Moves nodes' clocks.
    Skew {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
        /// How far.
        by: Offset,
    },
    /// Holds messages back until they are released.
    Hold(Messages),
    /// Ends holds and drops, and delivers what was held.
    Release(Messages),
    /// Drops messages.
    Drop(DropMessages),
    /// Adds new nodes to the cluster.
    Join {
        /// The new numbers.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Has nodes hand off their partitions and leave.
    Leave {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Gives a node's partitions to a new node.
    Replace {
        /// The old node.
        node: NodeRef,
        /// The new number.
        with: NodeRef,
        /// Whether no data is moved.
        #[serde(default, skip_serializing_if = "is_default")]
        force: bool,
    },
    /// Removes nodes at once. Their partitions start empty.
    ForceRemove {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Marks unreachable nodes down, so that changes of membership go on without them.
    Down {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
    },
    /// Takes nodes out of scans and listings, or puts them back.
    Coverage {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
        /// Whether they take part.
        participate: bool,
    },
    /// Takes a logical backup, which the step's `name` names.
    Backup,
    /// Puts back every object of the backup that the step's `name` names.
    Restore,
    /// Changes the step's bucket.
    Props {
        /// The properties to change.
        #[serde(default)]
        props: Box<PropsPatch>,
        /// Whether the bucket first gets its type's properties again.
        #[serde(default, skip_serializing_if = "is_default")]
        reset: bool,
        /// Whether it is the step's bucket type that changes.
        #[serde(default, skip_serializing_if = "is_default")]
        whole_type: bool,
    },
    /// Lets time pass.
    Wait(Wait),
    /// Runs steps several times.
    Repeat {
        /// How often.
        times: u64,
        /// The steps.
        #[serde(deserialize_with = "step::list")]
        steps: Vec<Step>,
    },
}

impl Action {
    /// The value of `do`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Put(_) => "put",
            Self::Get { .. } => "get",
            Self::Delete { .. } => "delete",
            Self::Update { .. } => "update",
            Self::Fill(_) => "fill",
            Self::Index(_) => "index",
            Self::Keys { .. } => "keys",
            Self::Buckets => "buckets",
            Self::Walk { .. } => "walk",
            Self::Search(_) => "search",
            Self::Ping => "ping",
            Self::Mapred { .. } => "mapred",
            Self::Peek => "peek",
            Self::Partition { .. } => "partition",
            Self::Cut { .. } => "cut",
            Self::Heal { .. } => "heal",
            Self::Stop { .. } => "stop",
            Self::Kill { .. } => "kill",
            Self::PowerOff { .. } => "power_off",
            Self::Start { .. } => "start",
            Self::Pause { .. } => "pause",
            Self::Resume { .. } => "resume",
            Self::Lose { .. } => "lose",
            Self::Wipe { .. } => "wipe",
            Self::Disk(_) => "disk",
            Self::Link(_) => "link",
            Self::Skew { .. } => "skew",
            Self::Hold(_) => "hold",
            Self::Release(_) => "release",
            Self::Drop(_) => "drop",
            Self::Join { .. } => "join",
            Self::Leave { .. } => "leave",
            Self::Replace { .. } => "replace",
            Self::ForceRemove { .. } => "force_remove",
            Self::Down { .. } => "down",
            Self::Coverage { .. } => "coverage",
            Self::Backup => "backup",
            Self::Restore => "restore",
            Self::Props { .. } => "props",
            Self::Wait(_) => "wait",
            Self::Repeat { .. } => "repeat",
        }
    }

    /// Whether it sends something to a node, and so takes `via`, `client` and `params`.
    pub fn is_request(&self) -> bool {
        matches!(
            self,
            Self::Put(_)
                | Self::Get { .. }
                | Self::Delete { .. }
                | Self::Update { .. }
                | Self::Fill(_)
                | Self::Index(_)
                | Self::Keys { .. }
                | Self::Buckets
                | Self::Walk { .. }
                | Self::Search(_)
                | Self::Ping
                | Self::Mapred { .. }
                | Self::Peek
        )
    }

    /// The name of the context that it sends.
    pub fn context(&self) -> Option<&str> {
        match self {
            Self::Put(Put { context, .. })
            | Self::Delete { context, .. }
            | Self::Update { context, .. } => context.as_deref(),
            _ => None,
        }
    }

    /// The name under which it saves its reply's context.
    pub fn save(&self) -> Option<&str> {
        match self {
            Self::Put(Put { save, .. })
            | Self::Get { save }
            | Self::Delete { save, .. }
            | Self::Update { save, .. } => save.as_deref(),
            _ => None,
        }
    }

    /// The steps that interrupt it, if it is a scan.
    pub fn during(&self) -> &[During] {
        match self {
            Self::Index(IndexQuery { during, .. })
            | Self::Keys { during }
            | Self::Mapred { during, .. } => during,
            _ => &[],
        }
    }

    /// The steps directly within it.
    pub fn nested(&self) -> impl DoubleEndedIterator<Item = &Step> {
        let repeated = match self {
            Self::Repeat { steps, .. } => steps.as_slice(),
            _ => &[],
        };
        repeated
            .iter()
            .chain(self.during().iter().flat_map(|during| &during.steps))
    }

    /// The lists of steps directly within it, each with its path from the step.
    pub fn nested_mut(&mut self) -> Vec<(String, &mut Vec<Step>)> {
        match self {
            Self::Repeat { steps, .. } => vec![("steps".to_owned(), steps)],
            Self::Index(IndexQuery { during, .. })
            | Self::Keys { during }
            | Self::Mapred { during, .. } => (1..)
                .zip(during)
                .map(|(n, during)| (format!("during.{n}.steps"), &mut during.steps))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The lists of nodes that it names, each with its key.
    pub fn nodes(&self) -> Vec<(&'static str, &[NodeRef])> {
        use std::slice::from_ref;
        match self {
            Self::Partition { groups, .. } => {
                groups.iter().map(|group| ("groups", &group[..])).collect()
            }
            Self::Cut { from, to, .. }
            | Self::Heal { from, to }
            | Self::Hold(Messages { from, to, .. })
            | Self::Release(Messages { from, to, .. })
            | Self::Drop(DropMessages {
                which: Messages { from, to, .. },
                ..
            }) => vec![("from", from), ("to", to)],
            Self::Link(Link { from, to, node, .. }) => {
                vec![("from", from), ("to", to), ("node", node)]
            }
            Self::Replace { node, with, .. } => {
                vec![("node", from_ref(node)), ("with", from_ref(with))]
            }
            Self::Stop { node }
            | Self::Kill { node }
            | Self::PowerOff { node }
            | Self::Start { node }
            | Self::Pause { node }
            | Self::Resume { node }
            | Self::Lose { node }
            | Self::Wipe { node, .. }
            | Self::Disk(Disk { node, .. })
            | Self::Skew { node, .. }
            | Self::Join { node }
            | Self::Leave { node }
            | Self::ForceRemove { node }
            | Self::Down { node }
            | Self::Coverage { node, .. } => vec![("node", node)],
            _ => Vec::new(),
        }
    }
}
