//! Twenty tasks that get and put through the library's client. The benchmark times it.
//!
//!     cargo run --release --example load -- VALUE_BYTES REQUESTS

#[cfg(not(madsim))]
fn main() {
    eprintln!("This example needs `--cfg madsim`; see docs/library.md.");
}

#[cfg(madsim)]
#[madsim::main]
async fn main() {
    use madsim::rand::{Rng, random, thread_rng};
    use ringsim::{Cluster, Scenario};

    const TASKS: u16 = 20;

    let number = |at, default| {
        std::env::args()
            .nth(at)
            .map_or(default, |n| n.parse().unwrap())
    };
    let (value, requests) = (
        bytes::Bytes::from(vec![b'x'; number(1, 100)]),
        number(2, 20_000),
    );
    let cluster = Cluster::start(Scenario::default()).unwrap();
    let spawn = |task: u16| {
        let (client, value) = (
            cluster.client(&task.to_string()).via(task % 5 + 1),
            value.clone(),
        );
        madsim::task::spawn(async move {
            for _ in 0..requests / usize::from(TASKS) {
                let key = thread_rng().gen_range(0..1000u32).to_string();
                match random() {
                    true => client.get("bench", key).await.unwrap(),
                    false => client.put("bench", key, value.clone(), None).await.unwrap(),
                };
            }
        })
    };
    for task in Vec::from_iter((0..TASKS).map(spawn)) {
        task.await.unwrap();
    }
    let run = cluster.finish().await.unwrap();
    println!("{} operations", run.metrics["operations"]);
}
