//! A shopping cart with a merge bug that only faults bring out, and a search for a seed that does.
//!
//! Two app servers run on the cluster's machines. The second hands each item to the first, so that
//! a cart has one writer, and adds the item itself only if the first does not answer. Then there
//! are siblings after all. `keep_largest` takes the fuller cart, which drops what only the other
//! had. `union` is right.
//!
//!     cargo run --example cart

#[cfg(not(madsim))]
fn main() {
    eprintln!("This example needs `--cfg madsim`; see docs/library.md.");
}

#[cfg(madsim)]
fn main() {
    use cart::{CALM, CHAOS, Merge, keep_largest, union};

    for (name, merge, faults) in [
        ("keep_largest, with no faults", keep_largest as Merge, CALM),
        ("keep_largest, in chaos", keep_largest, CHAOS),
        ("union, in chaos", union, CHAOS),
    ] {
        match cart::first_loss(merge, faults) {
            Some((seed, lost)) => println!("{name}: seed {seed} loses {lost:?}"),
            None => println!("{name}: no seed of {} loses an item", cart::SEEDS),
        }
    }
}

#[cfg(madsim)]
mod cart {
    use std::collections::BTreeSet;
    use std::error::Error;
    use std::net::Ipv4Addr;
    use std::time::Duration;

    use madsim::net::Endpoint;
    use madsim::runtime::{Handle, Runtime};
    use madsim::time::{sleep, timeout};
    use ringsim::{Client, Cluster, Context};

    pub const SEEDS: u64 = 200;
    pub const CALM: &str = "";
    pub const CHAOS: &str = r#"chaos = { faults = ["partition", "kill"], every = "1s..3s" }"#;

    const SIBLINGS: &str = "defaults = { allow_mult = true, dvv_enabled = true }";
    const FIRST: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
    const SECOND: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 2);
    const SHOPPER: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 3);

    type Cart = BTreeSet<String>;
    pub type Merge = fn(Vec<Cart>) -> Cart;
    type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

    pub fn keep_largest(siblings: Vec<Cart>) -> Cart {
        siblings
            .into_iter()
            .max_by_key(Cart::len)
            .unwrap_or_default()
    }

    pub fn union(siblings: Vec<Cart>) -> Cart {
        siblings.into_iter().flatten().collect()
    }

    async fn load(client: &Client, merge: Merge) -> Fallible<(Cart, Option<Context>)> {
        let fetched = client.get("carts", "ann").await?;
        let siblings = fetched
            .values
            .iter()
            .map(|value| serde_json::from_slice(value));
        Ok((merge(siblings.collect::<Result<_, _>>()?), fetched.context))
    }

    async fn add(client: &Client, item: &str, merge: Merge) -> Fallible<()> {
        let (mut cart, context) = load(client, merge).await?;
        cart.insert(item.to_owned());
        let value = serde_json::to_vec(&cart)?;
        client.put("carts", "ann", value, context.as_ref()).await?;
        Ok(())
    }

    /// Sends an item to a server over madsim's network, and waits for it to be confirmed.
    async fn ask(server: Ipv4Addr, item: &str, patience: Duration) -> Fallible<()> {
        let (endpoint, mut buffer) = (Endpoint::bind("0.0.0.0:0").await?, [0; 16]);
        endpoint.send_to((server, 80), 0, item.as_bytes()).await?;
        let (length, _) = timeout(patience, endpoint.recv_from(0, &mut buffer)).await??;
        match &buffer[..length] == item.as_bytes() {
            true => Ok(()),
            false => Err("a late reply about an earlier item".into()),
        }
    }

    /// An app server. Its client talks to the store's node on the same machine.
    async fn serve(address: Ipv4Addr, client: Client, merge: Merge) -> Fallible<()> {
        let (endpoint, mut buffer) = (Endpoint::bind((address, 80)).await?, [0; 16]);
        loop {
            let (length, sender) = endpoint.recv_from(0, &mut buffer).await?;
            let item = str::from_utf8(&buffer[..length])?;
            let patience = Duration::from_millis(200);
            let is_handed_on = address != FIRST && ask(FIRST, item, patience).await.is_ok();
            if is_handed_on || add(&client, item, merge).await.is_ok() {
                endpoint.send_to(sender, 0, item.as_bytes()).await?;
            }
        }
    }

    /// Gives items to each server in turn, and returns those that were confirmed.
    async fn shop() -> Cart {
        let items = ["tea", "rice", "salt", "oil", "figs", "jam", "eggs", "rye"];
        let mut confirmed = Cart::new();
        for (item, server) in items.into_iter().zip([FIRST, SECOND].into_iter().cycle()) {
            sleep(Duration::from_millis(500)).await;
            if ask(server, item, Duration::from_secs(1)).await.is_ok() {
                confirmed.insert(item.to_owned());
            }
        }
        confirmed
    }

    /// The confirmed items that are not in the cart at the end.
    async fn lost_items(merge: Merge, faults: &str) -> Fallible<Cart> {
        let cluster = Cluster::start(format!("{SIBLINGS}\n{faults}").parse()?)?;
        let madsim = Handle::current();
        for (address, machine) in [(FIRST, 1), (SECOND, 4)] {
            let client = cluster.client(&address.to_string());
            // `init` runs again whenever the machine is restarted.
            let server = madsim.create_node().ip(address.into()).init(move || {
                let client = client.clone();
                async move { serve(address, client, merge).await.expect("it serves") }
            });
            cluster.place(&server.build(), machine)?;
        }
        // The shopper is on no machine of the cluster, and so meets no fault.
        let shopper = madsim.create_node().ip(SHOPPER.into()).build();
        let confirmed = shopper.spawn(shop()).await?;

        let checkout = cluster.client("checkout");
        cluster.finish().await?;
        Ok(&confirmed - &load(&checkout, merge).await?.0)
    }

    /// The first seed on which an item is lost, and what is lost.
    pub fn first_loss(merge: Merge, faults: &str) -> Option<(u64, Cart)> {
        (1..=SEEDS).find_map(|seed| {
            let runtime = Runtime::with_seed_and_config(seed, Default::default());
            let lost = runtime
                .block_on(lost_items(merge, faults))
                .expect("the run ends");
            (!lost.is_empty()).then_some((seed, lost))
        })
    }

    #[test]
    fn a_seed_of_chaos_finds_the_bug_and_replays_it() {
        let found = first_loss(keep_largest, CHAOS);
        assert!(found.is_some());
        assert_eq!(first_loss(keep_largest, CHAOS), found);
        assert_eq!(first_loss(keep_largest, CALM), None);
        assert_eq!(first_loss(union, CHAOS), None);
    }
}
