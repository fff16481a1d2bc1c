//! What a step can do.

mod parts;

use std::num::NonZeroU16;

use ringsim_store::props::PropsPatch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::IntoStaticStr;

use super::{
    ClockRate, Cpu, Disk, DropMessages, During, Fill, IndexQuery, Link, Messages, NodeRef, Offset,
    Put, Release, Search, Step, Wait, WalkPhase, step, table::is_default,
};

/// A step's `do`, with the keys that belong to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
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
        /// Whether peers see each other only at their next announcements, up to a minute later.
        #[serde(default, skip_serializing_if = "is_default")]
        silent: bool,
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
        /// Whether peers see each other only at their next announcements, up to a minute later.
        #[serde(default, skip_serializing_if = "is_default")]
        silent: bool,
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
        /// Whether peers see each other only at their next announcements, up to a minute later.
        #[serde(default, skip_serializing_if = "is_default")]
        silent: bool,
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
    /// Slows nodes' cores.
    Cpu(Cpu),
    /// Changes links.
    Link(Link),
    /// Moves nodes' clocks, or makes them drift.
    Skew {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
        /// How far from the true date. Without it, the date goes on from where it is.
        #[serde(default, skip_serializing_if = "is_default")]
        by: Option<Offset>,
        /// How many seconds the clock and the node's timers count in each true one; by default 1.
        #[serde(default, skip_serializing_if = "is_default")]
        rate: Option<ClockRate>,
    },
    /// Holds messages back until they are released.
    Hold(Messages),
    /// Ends holds and drops, and delivers what was held.
    Release(Release),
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
    /// Has nodes' partitions refilled from their neighbours on the ring.
    Repair {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
        /// Only this partition.
        #[serde(default, skip_serializing_if = "is_default")]
        partition: Option<u16>,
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
    /// Makes a search index, unless there is one of that name, or deletes one.
    SearchIndex {
        /// Its name.
        index: String,
        /// The XML of its Solr schema, if that is not the default one.
        #[serde(default, skip_serializing_if = "is_default")]
        schema: Option<String>,
        /// The `n_val` of the buckets that will feed it; by default that of untyped buckets.
        #[serde(default, skip_serializing_if = "is_default")]
        n_val: Option<NonZeroU16>,
        /// Whether to delete it instead.
        #[serde(default, skip_serializing_if = "is_default")]
        delete: bool,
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
