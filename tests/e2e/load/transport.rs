//! An ordered network delays what it loses, and delivers nothing twice.

use ringsim::Check;
use ringsim::check::Verdict;
use ringsim::store::MessageKind;
use ringsim::trace::{Event, What};

use crate::support::{Sandbox, passes, scenario, traced};

const LOAD: &str = "cluster = { anti_entropy = false, read_repair = false }
    workloads = [{ keys = 200, reads = 0, operations = 300 }]";

fn count(events: &[Event], is_it: fn(&What) -> bool) -> usize {
    events.iter().filter(|it| is_it(&it.what)).count()
}

#[test]
fn only_an_unordered_network_loses_and_doubles() {
    for ordered in [true, false] {
        let network = format!("network = {{ loss = 0.2, duplicate = 0.2, ordered = {ordered} }}");
        let (run, events) = traced(&scenario("", &format!("{LOAD}\n{network}")), 1);
        assert_eq!(
            count(&events, |it| matches!(it, What::Lost(..))) == 0,
            ordered
        );
        assert_eq!(
            count(&events, |it| matches!(it, What::Doubled(..))) == 0,
            ordered
        );
        assert_eq!(
            run.verdict(Check::Converges) == Some(Verdict::Holds),
            ordered
        );
        assert!(run.metrics["write_p99_ms"] >= 200.0);
    }
}

#[test]
fn what_is_behind_a_lost_message_waits_for_it() {
    let (_, events) = traced(&scenario("", &format!("{LOAD}\nnetwork.loss = 0.2")), 1);
    let mut last = std::collections::BTreeMap::new();
    for event in &events {
        if let What::Arrived(from, MessageKind::Put | MessageKind::Poll | MessageKind::Forward) =
            event.what
        {
            assert!(last.insert((from, event.node), event.after) < Some(event.after));
        }
    }
    assert!(last.len() >= 20);
}

#[test]
fn a_link_that_loses_everything_delivers_it_once_it_is_mended() {
    let steps = "link node = 'primary:3', loss = 1
        put via = 'primary:1', value = 'v', params = { dw = 3 }, background = 'p', expect = { outcome = 'ok', within = '30.1s' }
        wait for = '30s'
        link node = 'primary:3'
        wait until = 'p'";
    assert!(passes(steps, "").metrics["write_p50_ms"] >= 30_000.0);
}

#[test]
fn duplicates_on_an_ordered_network_get_a_warning() {
    for text in [
        "network.duplicate = 0.5",
        "network.links = [{ from = 1, duplicate = 0.5 }]",
        "steps = [{ do = 'link', node = 1, duplicate = 0.5 }]",
    ] {
        let is_warned = |ordered: bool| {
            let line = format!("run s.toml --set network.ordered={ordered}");
            let report = Sandbox::new().write("s.toml", text).run(&line).stdout;
            report.contains("s.toml:1: an ordered network delivers nothing twice")
        };
        assert!(is_warned(true) && !is_warned(false), "{text}");
    }
}
