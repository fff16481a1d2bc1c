//! What happens in an ensemble, in words that the log and explanations share.

use ringsim_store::protocol::ensemble::{Happening, Milestone, Seat, Topic};

use super::words::value;
use crate::words::{counted, listed};

/// A milestone, to follow the name of its node.
pub(super) fn logged(milestone: &Milestone) -> String {
    let peer = (milestone.peer).map_or_else(String::new, |it| format!("p{it} "));
    let (first, n) = (milestone.ensemble.first, milestone.ensemble.n);
    format!(
        "in the ensemble of {n} from p{first}, {peer}{}",
        happened(&milestone.what)
    )
}

fn seat(it: &Seat) -> String {
    format!("p{} on node {}", it.partition, it.node)
}

/// What a peer did, or a node that routes a request, in the past tense and without its subject.
pub(crate) fn happened(what: &Happening) -> String {
    match what {
        Happening::Started => {
            "started afresh, untrusted and without a vote until an exchange of trees with enough peers"
                .into()
        }
        Happening::Abandoned(leader) => {
            format!(
                "gave up on the leader, {}, for want of a commit",
                seat(leader)
            )
        }
        Happening::RoundFailed {
            topic,
            agreed,
            refused,
            of,
            is_joint,
        } => {
            let silent = of - agreed - refused;
            let parts = [(*refused, "refused"), (silent, "had not answered")].into_iter();
            let parts = parts
                .filter(|it| it.0 > 0)
                .map(|(count, did)| format!("{count} {did}"));
            let all = listed([format!("{agreed} agreed")].into_iter().chain(parts));
            let need = match is_joint {
                true => ", and it needed majorities of both the old peers and the new",
                false => "",
            };
            format!("could not {}: of {of} peers {all}{need}", purpose(*topic))
        }
        Happening::Elected(epoch) => format!("was elected leader, for epoch {epoch}"),
        Happening::SteppedDown(0) => "stepped down as leader".into(),
        Happening::SteppedDown(open) => {
            format!(
                "stepped down as leader, and dropped {} unanswered",
                counted(*open as u64, "request")
            )
        }
        Happening::VnodeFailed => "was leader, and its own vnode refused or was too slow".into(),
        Happening::Reseated(views) if views.outgoing.is_empty() => {
            format!(
                "as leader left the ensemble to {}",
                listed(views.current.iter().map(seat))
            )
        }
        Happening::Reseated(_) => {
            "as leader began to move the ensemble to the ring's new owners".into()
        }
        Happening::Refreshed(found) => {
            format!(
                "as leader refreshed the key: a majority's newest copy was {}, and it stored that under a new version",
                (found.as_ref()).map_or("nothing".into(), |it| value(&it.siblings()[0]))
            )
        }
        Happening::CopyMissing(version) => {
            format!(
                "as leader could not refresh the key: its tree has {version}, and no peer that answered had so new a copy"
            )
        }
        Happening::Read {
            epoch,
            leased: true,
        } => {
            format!(
                "answered as leader of epoch {epoch} from its own copy, on its lease and without asking a peer"
            )
        }
        Happening::Read {
            epoch,
            leased: false,
        } => {
            format!("answered as leader of epoch {epoch}, which a majority had just confirmed")
        }
        Happening::Conflict { context: None, .. } => {
            "as leader refused it: without a context a put only creates, and the key had a value"
                .into()
        }
        Happening::Conflict {
            context: Some(context),
            held,
        } => {
            let held = held.map_or("no value".into(), |it| it.to_string());
            format!("as leader refused it: its context was {context}, and the key had {held}")
        }
        Happening::Unreachable(Some(leader)) => {
            format!(
                "had no connection to the last leader that it had heard of, {}",
                seat(leader)
            )
        }
        Happening::Unreachable(None) => "had not heard of a leader since it started".into(),
        Happening::NotLeading => "was taken for the leader, and did not lead".into(),
        Happening::NotReady => "had just been elected, and was still exchanging trees".into(),
    }
}

/// What a round is for, to follow "could not".
fn purpose(topic: Topic) -> &'static str {
    match topic {
        Topic::Probe => "reach a majority to look for a leader",
        Topic::Prepare | Topic::NewEpoch => "win an election",
        Topic::Commit => "renew its lease as leader",
        Topic::Exchange | Topic::ExchangeWithAll => {
            "exchange trees with a trusted majority, nor then with all"
        }
        Topic::Confirm => "confirm that it still led, once its lease had run out",
        Topic::Look | Topic::Read => "read the key from a majority, to refresh it",
        Topic::Rewrite => "store the refreshed key on a majority",
        Topic::Write | Topic::Stored => "store the write on a majority",
        Topic::Request | Topic::Forward => "pass the request on",
    }
}
