//! Users' own async code beside the store.

mod placed;

use std::time::Duration;

use madsim::net::Endpoint;
use madsim::runtime::{Handle, Runtime};
use madsim::time::{TimeHandle, sleep, timeout};
use ringsim::store::Error;
use ringsim::{Check, Cluster, Scenario, Verdict};

#[madsim::test]
async fn a_request_takes_its_simulated_time_with_no_floor() {
    let cluster = Cluster::start("network.latency = \"100us\"".parse().unwrap()).unwrap();
    let began = TimeHandle::current().now_instant();
    cluster.client("ann").get("b", "k").await.unwrap();
    assert!((400..410).contains(&began.elapsed().as_micros()));
}

#[madsim::test]
async fn a_write_that_the_caller_gave_up_on_still_happens() {
    let cluster = Cluster::start(Scenario::default()).unwrap();
    let client = cluster.client("ann").via(1);
    cluster.step(r#"{ do = "pause", node = 1 }"#).await.unwrap();
    let put = client.put("b", "k", "late", None);
    assert!(timeout(Duration::from_secs(1), put).await.is_err());
    cluster
        .step(r#"{ do = "resume", node = 1 }"#)
        .await
        .unwrap();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(client.get("b", "k").await.unwrap().values, ["late"]);
    let run = cluster.finish().await.unwrap();
    assert_eq!(run.verdict(Check::Linearizable), Some(Verdict::Holds));
}

#[madsim::test]
async fn nodes_that_are_not_placed_call_the_store_and_miss_its_faults() {
    let cluster = Cluster::start(Scenario::default()).unwrap();
    let node = |last| {
        Handle::current()
            .create_node()
            .ip([10, 0, 0, last].into())
            .build()
    };
    let client = cluster.client("app").via(3);
    let app = node(1).spawn(async move {
        let endpoint = Endpoint::bind("10.0.0.1:80").await.unwrap();
        let mut order = [0; 3];
        endpoint.recv_from(0, &mut order).await.unwrap();
        client
            .put("orders", "1", order.to_vec(), None)
            .await
            .unwrap();
    });
    cluster.partition(&[&[1, 2], &[3, 4, 5]]).await.unwrap();
    node(2).spawn(async {
        let endpoint = Endpoint::bind("10.0.0.2:80").await.unwrap();
        sleep(Duration::from_secs(1)).await;
        endpoint.send_to("10.0.0.1:80", 0, b"tea").await.unwrap();
    });
    app.await.unwrap();
    cluster.heal().await.unwrap();
    cluster.wait_until_quiet().await.unwrap();
    let read = cluster.client("clerk").get("orders", "1").await;
    assert_eq!(read.unwrap().values, ["tea"]);
}

#[madsim::test]
async fn mistakes_are_errors() {
    let cluster = Cluster::start(Scenario::default()).unwrap();
    assert!(
        cluster
            .kill(9)
            .await
            .unwrap_err()
            .message()
            .contains("no node 9")
    );
    assert!(
        cluster
            .step("{ do = \"kil\" }")
            .await
            .unwrap_err()
            .to_string()
            .contains("kill")
    );
    cluster.kill(2).await.unwrap();
    for node in [0, 2, 9] {
        let read = cluster.client("ann").via(node).get("b", "k").await;
        assert_eq!(read.unwrap_err(), Error::ConnectionRefused);
    }
    cluster
        .step(r#"{ do = "fill", count = 20 }"#)
        .await
        .unwrap();
    cluster
        .step(r#"{ do = "hold", messages = "handoff" }"#)
        .await
        .unwrap();
    cluster.restart(2).await.unwrap();
    let stuck = cluster.wait_until_quiet().await.unwrap_err();
    assert!(stuck.message().contains("never finish"));
}

#[test]
fn madsims_seed_decides_the_run() {
    let fingerprint = |seed| {
        Runtime::with_seed_and_config(seed, Default::default()).block_on(async {
            let scenario = "workloads = [{ kind = \"register\", operations = 50 }]";
            let cluster = Cluster::start(scenario.parse().unwrap()).unwrap();
            cluster
                .client("ann")
                .put("test", "1", "tea", None)
                .await
                .unwrap();
            let history = cluster.finish().await.unwrap().history;
            assert_eq!(history.ops().len(), 51);
            history.fingerprint()
        })
    };
    assert_eq!(fingerprint(1), fingerprint(1));
    assert_ne!(fingerprint(1), fingerprint(2));
}
