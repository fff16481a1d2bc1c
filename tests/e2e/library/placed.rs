//! Users' madsim nodes on the cluster's machines.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use madsim::net::{Endpoint, NetSim};
use madsim::runtime::{Handle, NodeHandle, Runtime};
use madsim::time::{TimeHandle, sleep, timeout};
use ringsim::store::Error;
use ringsim::{Check, Cluster, Scenario, Verdict};

const SECOND: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

fn start(scenario: &str) -> Cluster {
    Cluster::start(scenario.parse().unwrap()).unwrap()
}

async fn step(cluster: &Cluster, keys: &str) {
    cluster.step(&format!("{{ {keys} }}")).await.unwrap();
}

/// A node that does nothing by itself.
fn idle_node(cluster: &Cluster, machine: u16) -> NodeHandle {
    let node = Handle::current().create_node().build();
    cluster.place(&node, machine).unwrap();
    node
}

/// A placed node that, at each tick, sends its number to all of 1 to 3.
struct Beacon {
    node: NodeHandle,
    log: Arc<Mutex<Log>>,
}

#[derive(Debug, Default, PartialEq)]
struct Log {
    boots: u32,
    heard: Vec<(Duration, u8)>,
}

impl Beacon {
    fn new(cluster: &Cluster, number: u8, machine: u16) -> Beacon {
        let log = Arc::<Mutex<Log>>::default();
        let shared = log.clone();
        let node = (Handle::current().create_node())
            .ip([10, 0, 0, number].into())
            .init(move || Beacon::run(number, shared.clone()))
            .build();
        cluster.place(&node, machine).unwrap();
        Beacon { node, log }
    }

    async fn run(number: u8, log: Arc<Mutex<Log>>) {
        log.lock().unwrap().boots += 1;
        let endpoint = Endpoint::bind("0.0.0.0:80").await.unwrap();
        let sender = endpoint.clone();
        madsim::task::spawn(async move {
            loop {
                for peer in 1..=3 {
                    let address = format!("10.0.0.{peer}:80");
                    sender.send_to(address, 0, &[number]).await.unwrap();
                }
                sleep(TICK).await;
            }
        });
        loop {
            let mut from = [0];
            endpoint.recv_from(0, &mut from).await.unwrap();
            log.lock()
                .unwrap()
                .heard
                .push((TimeHandle::current().elapsed(), from[0]));
        }
    }

    fn boots(&self) -> u32 {
        self.log.lock().unwrap().boots
    }

    /// The beacons that it hears within a second, once what was on its way has arrived.
    async fn hears(&self) -> Vec<u8> {
        sleep(TICK).await;
        self.log.lock().unwrap().heard.clear();
        sleep(SECOND).await;
        let heard = &self.log.lock().unwrap().heard;
        let is_heard = |number: &u8| heard.iter().any(|(_, from)| from == number);
        (1..=3).filter(is_heard).collect()
    }
}

/// Two beacons on machine 1, and one on machine 4.
fn beacons(cluster: &Cluster) -> [Beacon; 3] {
    [(1, 1), (2, 1), (3, 4)].map(|(number, machine)| Beacon::new(cluster, number, machine))
}

#[madsim::test]
async fn traffic_is_blocked_while_the_machines_link_is() {
    let cluster = start("");
    let [one, _, three] = beacons(&cluster);
    cluster.partition(&[&[1, 2], &[3, 4, 5]]).await.unwrap();
    assert_eq!(one.hears().await, [1, 2]);
    assert_eq!(three.hears().await, [3]);
    cluster.partition_silently(&[&[1, 4]]).await.unwrap();
    assert_eq!(three.hears().await, [1, 2, 3]);
    step(&cluster, "do = 'cut', from = 1, to = 4").await;
    assert_eq!(one.hears().await, [1, 2, 3]);
    assert_eq!(three.hears().await, [3]);
    cluster.heal().await.unwrap();
    step(&cluster, "do = 'link', node = 4, loss = 1").await;
    assert_eq!(three.hears().await, [1, 2, 3]);
}

#[madsim::test]
async fn a_link_that_the_user_clogged_is_left_alone() {
    let cluster = start("");
    let [one, two, _] = beacons(&cluster);
    NetSim::current().clog_link(two.node.id(), one.node.id());
    cluster.partition(&[&[1]]).await.unwrap();
    cluster.heal().await.unwrap();
    assert_eq!(one.hears().await, [1, 3]);
}

#[madsim::test]
async fn a_node_dies_and_restarts_with_its_machine() {
    let cluster = start("");
    let [one, _, three] = beacons(&cluster);
    for (boots, fault) in (2..).zip(["kill", "stop", "power_off"]) {
        assert_eq!(one.hears().await, [1, 2, 3]);
        step(&cluster, &format!("do = '{fault}', node = 4")).await;
        assert_eq!(one.hears().await, [1, 2]);
        cluster.restart(4).await.unwrap();
        assert_eq!(three.hears().await, [1, 2, 3]);
        assert_eq!((one.boots(), three.boots()), (1, boots));
    }
    step(&cluster, "do = 'lose', node = 4").await;
    cluster.finish().await.unwrap();
    assert_eq!(one.hears().await, [1, 2]);
}

#[madsim::test]
async fn a_node_freezes_with_its_machine() {
    let cluster = start("");
    let [one, _, three] = beacons(&cluster);
    assert_eq!(one.hears().await, [1, 2, 3]);
    step(&cluster, "do = 'pause', node = 4").await;
    assert_eq!(one.hears().await, [1, 2]);
    step(&cluster, "do = 'resume', node = 4").await;
    assert_eq!((one.hears().await, three.boots()), (vec![1, 2, 3], 1));

    step(&cluster, "do = 'pause', node = 4").await;
    sleep(SECOND).await;
    cluster.kill(4).await.unwrap();
    cluster.restart(4).await.unwrap();
    assert_eq!((one.hears().await, three.boots()), (vec![1, 2, 3], 2));
}

#[madsim::test]
async fn a_scenarios_steps_strike_on_time_and_even_within_one_instant() {
    let cluster = start(
        "steps = [{ do = 'kill', node = 1, at = '1s' }, { do = 'start', node = 1 },
                  { do = 'partition', groups = [[4]], at = '3s' }, { do = 'heal', at = '5s' }]",
    );
    let [one, _, three] = beacons(&cluster);
    sleep(6 * SECOND).await;
    assert_eq!((one.boots(), three.boots()), (2, 1));
    let heard = &one.log.lock().unwrap().heard;
    let times = heard.iter().filter(|(_, from)| *from == 3);
    let times: Vec<_> = times.map(|(at, _)| at.as_millis()).collect();
    let silence = times
        .windows(2)
        .max_by_key(|pair| pair[1] - pair[0])
        .unwrap();
    assert!((2880..3020).contains(&silence[0]), "{silence:?}");
    assert!((5000..5120).contains(&silence[1]), "{silence:?}");
}

#[madsim::test]
async fn a_node_that_is_placed_during_faults_meets_them_until_the_finish() {
    let cluster = start("");
    cluster.partition(&[&[1]]).await.unwrap();
    cluster.kill(3).await.unwrap();
    step(&cluster, "do = 'pause', node = 4").await;
    let [one, two, three] = [(1, 1), (2, 2), (3, 3)].map(|(it, on)| Beacon::new(&cluster, it, on));
    let frozen = idle_node(&cluster, 4).spawn(async {});
    assert_eq!(one.hears().await, [1]);
    assert_eq!(two.hears().await, [2]);
    assert_eq!((three.boots(), frozen.is_finished()), (0, false));
    cluster.finish().await.unwrap();
    assert_eq!(one.hears().await, [1, 2, 3]);
    assert_eq!((three.boots(), frozen.is_finished()), (1, true));
}

#[madsim::test]
async fn a_machine_that_joins_takes_nodes_and_one_that_leaves_takes_them_along() {
    let cluster = start("");
    step(&cluster, "do = 'join', node = 6").await;
    let (one, _two) = (Beacon::new(&cluster, 1, 1), Beacon::new(&cluster, 2, 6));
    assert_eq!(one.hears().await, [1, 2]);
    cluster.wait_until_quiet().await.unwrap();
    step(&cluster, "do = 'leave', node = 6").await;
    cluster.wait_until_quiet().await.unwrap();
    assert_eq!(one.hears().await, [1]);
}

#[madsim::test]
async fn a_client_sends_to_its_own_machine_and_over_its_links() {
    let cluster = start("");
    let (node, client) = (idle_node(&cluster, 4), cluster.client("app"));
    let put = async |client: ringsim::Client, key: &'static str| {
        let put = node.spawn(async move { client.put("b", key, "tea", None).await });
        put.await.unwrap().err()
    };
    assert_eq!(put(client.clone(), "own").await, None);
    assert_eq!(put(client.clone().via(1), "open").await, None);
    step(&cluster, "do = 'cut', from = 4, to = 1").await;
    step(&cluster, "do = 'cut', from = 2, to = 4").await;
    let refused = put(client.clone().via(1), "refused").await;
    assert_eq!(refused, Some(Error::ConnectionRefused));
    let unanswered = put(client.clone().via(2), "unanswered").await;
    assert_eq!(unanswered, Some(Error::ConnectionClosed));

    let run = cluster.finish().await.unwrap();
    let nodes: Vec<_> = run.history.ops().iter().map(|op| op.node).collect();
    assert_eq!(nodes, [4, 1, 1, 2]);
    assert!(client.get("b", "refused").await.unwrap().values.is_empty());
    assert_eq!(client.get("b", "unanswered").await.unwrap().values, ["tea"]);
}

#[madsim::test]
async fn a_request_outlives_the_node_that_sent_it() {
    let cluster = start("network.latency = '10ms'");
    let client = cluster.client("app").via(1);
    let put = idle_node(&cluster, 4).spawn(async move { client.put("b", "k", "tea", None).await });
    sleep(Duration::from_millis(5)).await;
    cluster.kill(4).await.unwrap();
    assert!(put.await.unwrap_err().is_cancelled());
    sleep(SECOND).await;
    let read = cluster.client("clerk").get("b", "k").await;
    assert_eq!(read.unwrap().values, ["tea"]);
    let run = cluster.finish().await.unwrap();
    assert_eq!(run.verdict(Check::Linearizable), Some(Verdict::Holds));
    assert_eq!(run.verdict(Check::Available), Some(Verdict::Holds));
}

#[madsim::test]
async fn the_cluster_outlives_the_node_that_started_it_and_killed_itself() {
    let node = Handle::current().create_node().build();
    let cluster = node.spawn(async { start("") }).await.unwrap();
    cluster.place(&node, 2).unwrap();
    let own = cluster.clone();
    let killer = node.spawn(async move { own.kill(2).await });
    assert!(killer.await.unwrap_err().is_cancelled());
    let client = cluster.client("ann");
    timeout(SECOND, client.get("b", "k"))
        .await
        .unwrap()
        .unwrap();
}

#[madsim::test]
async fn the_finish_does_not_wait_for_a_client_that_never_rests() {
    let cluster = start("");
    let (client, answers) = (cluster.client("busy"), Arc::new(Mutex::new(0)));
    let counted = answers.clone();
    idle_node(&cluster, 1).spawn(async move {
        while client.put("b", "k", "tea", None).await.is_ok() {
            *counted.lock().unwrap() += 1;
        }
    });
    sleep(TICK).await;
    let run = cluster.clone().finish().await.unwrap();
    assert_eq!(run.history.ops().len(), *answers.lock().unwrap());
    sleep(TICK).await;
    assert!(run.history.ops().len() < *answers.lock().unwrap());
    let again = cluster.finish().await.unwrap_err();
    assert!(again.message().contains("already been finished"));
}

#[madsim::test]
async fn a_node_has_one_machine_and_it_must_exist() {
    let cluster = Cluster::start(Scenario::default()).unwrap();
    let node = idle_node(&cluster, 2);
    cluster.place(&node, 2).unwrap();
    let main = Handle::current().get_node(madsim::plugin::node()).unwrap();
    for (node, machine, complaint) in [
        (&node, 3, "already on machine 2"),
        (&node, 0, "no node 0"),
        (&node, 6, "no node 6"),
        (&main, 1, "main node"),
    ] {
        let error = cluster.place(node, machine).unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }
}

/// The log of beacon 1 after half a minute of chaos with one kind of fault.
fn log_in_chaos(fault: &str, seed: u64) -> Log {
    Runtime::with_seed_and_config(seed, Default::default()).block_on(async {
        let cluster = start(&format!(
            "chaos = {{ faults = ['{fault}'], every = '300ms' }}"
        ));
        let [one, ..] = beacons(&cluster);
        sleep(30 * SECOND).await;
        cluster.finish().await.unwrap();
        let log = std::mem::take(&mut *one.log.lock().unwrap());
        assert_eq!(one.hears().await, [1, 2, 3]);
        log
    })
}

#[test]
fn chaos_strikes_placed_nodes_and_a_seed_replays_it() {
    let (killed, parted) = (log_in_chaos("kill", 1), log_in_chaos("partition", 1));
    assert!(killed.boots > 1);
    let count = |number| parted.heard.iter().filter(|it| it.1 == number).count();
    assert!(parted.boots == 1 && count(3) + 10 < count(2));
    assert_eq!(log_in_chaos("kill", 1), killed);
    assert_eq!(log_in_chaos("partition", 1), parted);
    assert_ne!(log_in_chaos("kill", 2), killed);
}
