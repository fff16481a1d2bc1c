//! A long queue, as something that came to it found it.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use ringsim_store::ring::Partition;
use ringsim_store::{Key, MessageKind};

use crate::words::{counted, listed};

/// One of a node's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    /// A vnode's mailbox.
    Mailbox(Partition),
    /// The work that waits for a core.
    Cpu,
    /// The work that waits for the disk.
    Disk,
    /// The messages that wait to leave.
    LinkOut,
    /// The messages that wait to come in.
    LinkIn,
}

/// See [`What::Queued`](super::What::Queued).
#[derive(Clone, Debug)]
pub struct Backlog {
    /// Which queue.
    pub queue: Queue,
    /// How many things were in it.
    pub length: usize,
    /// What they were, when they were last gone through: at most an eighth of them ago.
    pub contents: Arc<Contents>,
    /// For a mailbox: the devices that its node shares, and how busy each was in the second before.
    pub busy: Vec<(Queue, f64)>,
}

/// What a queue holds, as shares of its length or, for a link, of its bytes.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// By the kind of message, the largest first.
    pub kinds: Vec<(MessageKind, f64)>,
    /// The share that belongs to clients' retries.
    pub retries: f64,
    /// The share that belongs to requests that have timed out.
    pub abandoned: f64,
    /// The key with the largest share, if that is more than a few.
    pub hottest: Option<(Key, f64)>,
}

/// A smaller share is not mentioned.
const NOTABLE: f64 = 0.1;

impl Display for Queue {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Queue::Mailbox(partition) => write!(f, "the mailbox of p{partition}"),
            Queue::Cpu => f.write_str("the CPU"),
            Queue::Disk => f.write_str("the disk"),
            Queue::LinkOut => f.write_str("the outgoing link"),
            Queue::LinkIn => f.write_str("the incoming link"),
        }
    }
}

/// It follows the queue's name in a sentence.
impl Display for Backlog {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let percent = |share: f64| format!("{:.0}%", share * 100.0);
        let noun = match self.queue {
            Queue::LinkOut | Queue::LinkIn => "message",
            _ => "task",
        };
        let it = &*self.contents;
        let kinds = it.kinds.iter().filter(|kind| kind.1 >= NOTABLE);
        let kinds = listed(kinds.map(|(kind, share)| format!("{} `{kind}`", percent(*share))));
        write!(
            f,
            "had a queue of {}: {kinds}",
            counted(self.length as u64, noun)
        )?;
        let hot = (it.hottest.iter()).filter(|(_, share)| *share >= 2.5 * NOTABLE);
        let mut remarks =
            Vec::from_iter(hot.map(|(key, share)| (*share, format!("for the key {key}"))));
        remarks.push((it.retries, "for clients' retries".into()));
        remarks.push((
            it.abandoned,
            "for requests that had already timed out".into(),
        ));
        remarks.retain(|remark| remark.0 >= NOTABLE);
        if !remarks.is_empty() {
            write!(
                f,
                ", with {}",
                listed(
                    remarks
                        .iter()
                        .map(|(share, of)| format!("{} {of}", percent(*share)))
                )
            )?;
        }
        if !self.busy.is_empty() {
            let busy = self
                .busy
                .iter()
                .map(|(it, share)| format!("{it} was {} busy", percent(*share)));
            write!(f, "; there {}", listed(busy))?;
        }
        Ok(())
    }
}
