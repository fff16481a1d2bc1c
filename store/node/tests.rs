use serde_json::Value;

use super::*;
use crate::job::functions::{
    Call, Function, FunctionError, Functions, MapInput, ObjectView, Precommit,
};
use crate::props::{Params, Props};
use crate::protocol::trace::{Strand, Trace};
use crate::protocol::{Hardware, WorkClass};
use crate::{Bucket, Cause, Change, Config, Content, Effect, Io, Message, Request, Ticket};

struct Instant;

impl Hardware for Instant {
    fn takes_time(&self, _: Partition, _: WorkClass) -> bool {
        false
    }

    fn is_failing(&self, _: Partition) -> bool {
        false
    }
}

struct NoFunctions;

impl Functions for NoFunctions {
    fn defines(&self, _: &Function) -> bool {
        false
    }

    fn map(&mut self, _: Call, _: &MapInput) -> Result<Vec<Value>, FunctionError> {
        unreachable!()
    }

    fn reduce(&mut self, _: Call, _: Vec<Value>) -> Result<Vec<Value>, FunctionError> {
        unreachable!()
    }

    fn precommit(&mut self, _: Call, _: &ObjectView) -> Result<Precommit, FunctionError> {
        unreachable!()
    }

    fn postcommit(&mut self, _: Call, _: &ObjectView) -> Result<(), FunctionError> {
        unreachable!()
    }
}

/// Gives a node one input, and returns the messages that it sends.
fn input(node: &mut Node, input: impl FnOnce(&mut Node, &mut Io)) -> Vec<Message> {
    let config = Config {
        backend: Default::default(),
        coordinator: Default::default(),
        delete_mode: crate::DeleteMode::Keep,
        anti_entropy: false,
        read_repair: true,
        max_siblings: 100,
        max_object_size: 100,
        expiry: None,
        retry_put_coordinator_failure: true,
        mbox_check: true,
        sync_every: 0,
        transfer_limit: 2,
        vnode_overload_threshold: 10_000,
        max_concurrent_requests: 50_000,
        bugs: Vec::new(),
    };
    let mut effects = std::collections::VecDeque::new();
    let mut io = Io {
        now: 0,
        skew: 0,
        true_time: 0,
        strand: Strand::new(Cause(1)),
        config: &config,
        functions: &mut NoFunctions,
        hardware: &mut Instant,
        effects: &mut effects,
        trace: &mut Trace::default(),
    };
    input(node, &mut io);
    let sent = effects.into_iter().filter_map(|(_, effect)| match effect {
        Effect::Send(_, message) => Some(message),
        _ => None,
    });
    sent.collect()
}

/// Delivers a lone node's messages until there are none.
fn settle(node: &mut Node, messages: Vec<Message>) {
    for message in messages {
        let sent = input(node, |node, io| node.receive(NodeId(1), message, io));
        settle(node, sent);
    }
}

/// A lone node that has been asked for a put, and what it has sent so far.
fn putting() -> (Node, Vec<Message>) {
    let catalog = Catalog::new(1, Props::untyped());
    let mut node = Node::new(NodeId(1), Ring::claimed(8, 1), NodeSet::first(1), catalog);
    let sent = input(&mut node, put);
    (node, sent)
}

fn put(node: &mut Node, io: &mut Io) {
    let change = Change::Put(Content::new("tea").into());
    let request = Request::write(Bucket::new("b").key("k"), change, None, Params::default());
    node.request(Ticket(1), request, io);
}

#[test]
fn a_clone_goes_its_own_way_and_is_equal_after_the_same_inputs() {
    let (mut node, sent) = putting();
    let mut clone = node.clone();
    assert_eq!(node, clone);
    settle(&mut node, sent.clone());
    assert_ne!(node, clone);
    assert_eq!((node.contents().count(), clone.contents().count()), (3, 0));
    settle(&mut clone, sent);
    assert_eq!(node, clone);
}

#[test]
fn a_crash_leaves_the_disk_and_an_old_answer_meets_no_new_request() {
    let (mut node, sent) = putting();
    let coordinate = sent[0].clone();
    let answer = input(&mut node, |node, io| {
        node.receive(NodeId(1), coordinate, io)
    });
    assert!(!node.is_idle());
    input(&mut node, |node, io| _ = node.end(Ending::Kill, io));
    assert!(node.is_idle());
    input(&mut node, put);
    settle(&mut node, answer);
    assert_eq!(node.contents().count(), 1);
}
