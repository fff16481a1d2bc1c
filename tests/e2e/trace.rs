//! The trace, and what it keeps of each write.
//!
//! The default key's primaries are on nodes 3, 4 and 5.

use ringsim::Scenario;
use ringsim::history::{Ending, FaultId, Kind, OpId};
use ringsim::run::{Options, run, run_with};
use ringsim::store::MessageKind;
use ringsim::store::object::Rule;
use ringsim::store::protocol::trace::{Note, Why};
use ringsim::trace::{Loss, What};

use crate::support::{Finished, Sandbox, passes, scenario, traced};

#[test]
fn watching_changes_nothing_and_every_event_leads_back_to_its_request() {
    let scenario = Scenario::load("cap/chaos").unwrap();
    let (watched, events) = traced(&scenario, 1);
    let unwatched = run(&scenario, 1).unwrap();
    assert_eq!(
        watched.history.fingerprint(),
        unwatched.history.fingerprint()
    );
    let mut obstructed = 0;
    for (at, event) in events.iter().enumerate() {
        assert_eq!(event.id.0 as usize, at + 1);
        let before = event.after.map(|id| &events[..at][id.0 as usize - 1]);
        if event.op.is_some() && !matches!(event.what, What::Requested(..)) {
            assert_eq!(before.unwrap().op, event.op, "{event:?}");
        }
        if matches!(event.what, What::Held(..) | What::Lost(..)) {
            let fault = &watched.history.faults[event.fault.expect("a fault").index()];
            assert!(fault.start <= event.at, "{event:?}");
            obstructed += 1;
        }
    }
    assert!(obstructed > 10);
}

#[test]
fn a_lost_or_held_message_names_its_fault_and_no_other() {
    // Each of these is in force, and in the way of nothing that the put sends to node 5.
    let decoys = "cut from = 1, to = 2
        hold messages = 'put', to = 1
        drop messages = 'put', to = 2
        link from = 2, to = 1, loss = 1.0";
    for (fault, loss) in [
        ("cut from = 4, to = 5, silent = true", None),
        ("pause node = 5", None),
        ("hold messages = 'put', to = 5", None),
        ("power_off node = 5", Some(Loss::Disconnected)),
        ("drop messages = 'put', to = 5", Some(Loss::Dropped)),
        ("link from = 4, to = 5, loss = 1.0", None),
        ("link from = 4, to = 5, loss = 1.0", Some(Loss::Lossy)),
    ] {
        let steps =
            format!("{decoys}\n{fault}\nskew node = 1, by = '1s'\nput via = 4\nwait for = '1s'");
        let network = format!("network.ordered = {}", loss != Some(Loss::Lossy));
        let (_, events) = traced(&scenario(&steps, &network), 1);
        let mishaps = events.iter().filter_map(|event| match event.what {
            What::Held(_, MessageKind::Put) => Some((None, event.fault)),
            What::Lost(_, MessageKind::Put, loss) => Some((Some(loss), event.fault)),
            _ => None,
        });
        assert_eq!(
            Vec::from_iter(mishaps),
            [(loss, Some(FaultId::at(4)))],
            "{fault}"
        );
    }
}

#[test]
fn a_refusal_names_the_fault_on_its_own_disk() {
    let steps = "disk node = 3, partition = 7, fail = true\ndisk node = 3, partition = 2, latency = '1s'\nput via = 3";
    let (_, events) = traced(&scenario(steps, ""), 1);
    let refusals = events
        .iter()
        .filter(|it| matches!(it.what, What::Noted(Note::Refused(..))));
    assert_eq!(
        Vec::from_iter(refusals.map(|it| it.fault)),
        [Some(FaultId::at(0))]
    );
}

#[test]
fn a_node_that_finds_a_peer_down_names_the_fault() {
    let steps = "cut from = 1, to = 2\npause node = 5\nwait until = 'detection'";
    let (_, events) = traced(&scenario(steps, ""), 1);
    let noticed = events.iter().filter_map(|event| match event.what {
        What::Noticed(of) if event.node?.0 < 5 => Some((of.0, event.fault?.number())),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(noticed),
        [(1, 1), (2, 1), (5, 2), (5, 2), (5, 2), (5, 2)]
    );
}

#[test]
fn whatever_else_a_fault_does_names_it() {
    type IsIt = fn(&What) -> bool;
    let cases: [(&str, IsIt); 7] = [
        ("stop node = 5", |it| {
            matches!(it, What::Noted(Note::PassedOver(_)))
        }),
        ("kill node = 5", |it| matches!(it, What::Ended)),
        ("pause node = 5", |it| matches!(it, What::Paused)),
        ("force_remove node = 5", |it| {
            matches!(it, What::Retired | What::Ended)
        }),
        ("disk node = 5, fail = true", |it| {
            matches!(it, What::Noted(Note::Refused(..)))
        }),
        ("disk node = 5, latency = '1s'", |it| {
            matches!(it, What::Slowed(..))
        }),
        ("link from = 4, to = 5, duplicate = 1.0", |it| {
            matches!(it, What::Doubled(..))
        }),
    ];
    for (fault, is_it) in cases {
        let steps = format!(
            "cut from = 1, to = 2\nheal\nwait for = '1s'\n{fault}\nput via = 4\nwait for = '5s'"
        );
        let (run, events) = traced(&scenario(&steps, "network.ordered = false"), 1);
        let faults = Vec::from_iter(
            events
                .iter()
                .filter(|it| is_it(&it.what))
                .map(|it| it.fault),
        );
        assert!(!faults.is_empty(), "{fault}");
        assert!(
            faults.iter().all(|it| *it == Some(FaultId::at(1))),
            "{fault}"
        );
        assert_eq!(run.history.faults[1].step, Some(4));
    }
}

#[test]
fn a_run_can_go_without_one_of_its_faults() {
    let scenario = scenario("drop messages = 'put'\nskew node = 1, by = '1s'\nput", "");
    let faulty = run(&scenario, 1).unwrap();
    let options = Options {
        without: vec![faulty.history.faults[0].cause],
        ..Options::default()
    };
    let spared = run_with(&scenario, 1, options).unwrap();
    assert_eq!(
        [faulty, spared].map(|it| (it.steps[2].answer.outcome, it.history.faults.len())),
        [("timeout", 2), ("ok", 1)]
    );
}

#[test]
fn the_history_says_what_became_of_each_write() {
    let gave_way = |to, rule| vec![Ending::GaveWay { to: OpId(to), rule }];
    let removed = |why, fault: Option<usize>| {
        vec![Ending::Removed {
            why,
            fault: fault.map(FaultId::at),
        }]
    };
    let all = "params = { w = 3, dw = 3, return_body = true }";
    let run = passes(
        &format!(
            "put value = 'replaced', save = 'c', {all}
            put value = 'overtaken', context = 'c', {all}
            put value = 'kept', {all}
            put key = 'gone', value = 'deleted', {all}
            delete key = 'gone'
            wait until = 'quiet'
            put key = 'wiped', {all}
            wipe node = [1, 2, 3, 4, 5], key = 'wiped'"
        ),
        "",
    );
    let endings = &run.history.endings;
    let fates = run
        .history
        .iter()
        .map(|(op, _)| (Vec::from_iter(endings.of(op)), endings.is_kept(op)));
    let expected = [
        (gave_way(1, Rule::Context), false),
        (gave_way(2, Rule::Timestamp), false),
        (vec![], true),
        (gave_way(4, Rule::Context), false),
        (removed(Why::Reaped, None), false),
        (removed(Why::Wiped, Some(0)), false),
    ];
    assert_eq!(Vec::from_iter(fates), expected);
}

#[test]
fn every_write_that_was_stored_is_kept_or_has_ended() {
    let (run, events) = traced(&Scenario::load("cap/chaos").unwrap(), 1);
    let stamped = events
        .iter()
        .filter(|it| matches!(it.what, What::Noted(Note::Stamped(_))));
    let writes = Vec::from_iter(stamped.map(|event| event.op.unwrap()));
    assert!(writes.len() > 100);
    for write in writes {
        let endings = &run.history.endings;
        assert!(matches!(
            run.history[write].kind,
            Kind::Write | Kind::Delete
        ));
        assert!(
            endings.is_kept(write) || endings.of(write).next().is_some(),
            "{write:?}"
        );
    }
}

#[test]
fn the_log_shows_the_merge_that_discards_a_value_and_its_rule() {
    let sandbox = Sandbox::new();
    let steps =
        "steps = [{ do = 'put', value = 'tea', via = 3 }, { do = 'put', value = 'rice', via = 3 }]";
    let mut command = sandbox.write("lost.toml", steps).command();
    let finished = Finished::of(command.args(["run", "lost.toml"]).env("RUST_LOG", "debug"));
    let merge =
        "discards \"tea\" (op 0) for \"rice\" (op 1) by the rule that the later timestamp wins";
    let line = finished.stderr.lines().find(|line| line.contains(merge));
    assert!(
        line.is_some_and(|it| it.contains("p7 coordinates")),
        "{}",
        finished.stderr
    );
}

#[test]
fn a_node_sends_and_receives_at_most_two_transfers_at_once() {
    use ringsim::store::Message;
    use ringsim::store::protocol::handoff::Body;

    let steps = "stop node = 3\nfill count = 300\nstart node = 3\nlink latency = '4s'\nwait until = 'handoff'";
    let (_, events) = traced(&scenario(steps, ""), 1);
    let (mut receiving, mut most, mut refused) = (0, 0, 0);
    for event in &events {
        let What::Sent(_, Message::Handoff(message)) = &event.what else {
            continue;
        };
        match (&message.body, message.batch.number) {
            (Body::Stored(true), 0) => receiving += 1,
            (Body::End, 1..) => receiving -= 1,
            (Body::Full, _) => refused += 1,
            _ => {}
        }
        most = most.max(receiving);
    }
    assert!(
        (most, receiving) == (2, 0) && refused > 0,
        "{most} {receiving} {refused}"
    );
}
