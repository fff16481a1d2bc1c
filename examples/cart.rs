//! A shopping cart with a merge bug, and a search for a seed that shows it.
//!
//! Two devices add items to one cart while the cluster splits and heals. When they meet siblings,
//! `keep_largest` takes the fuller cart, which drops what only the other had. `union` is right.
//!
//!     cargo run --example cart

#[cfg(not(madsim))]
fn main() {
    eprintln!("This example needs `--cfg madsim`; see docs/library.md.");
}

#[cfg(madsim)]
fn main() {
    for (name, merge) in [
        ("keep_largest", cart::keep_largest as cart::Merge),
        ("union", cart::union),
    ] {
        match cart::first_loss(merge) {
            Some((seed, lost)) => println!("{name}: seed {seed} loses {lost:?}"),
            None => println!("{name}: no seed of {} loses an item", cart::SEEDS),
        }
    }
}

#[cfg(madsim)]
mod cart {
    use std::collections::BTreeSet;
    use std::error::Error;
    use std::time::Duration;

    use madsim::rand::{Rng, thread_rng};
    use madsim::runtime::Runtime;
    use madsim::time::{sleep, timeout};
    use ringsim::{Client, Cluster, Context};

    pub const SEEDS: u64 = 200;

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

    async fn think() {
        let millis = thread_rng().gen_range(0..4000);
        sleep(Duration::from_millis(millis)).await;
    }

    /// Adds each item after a pause, and returns those that the shop confirmed in time.
    async fn shop(client: Client, items: [&str; 2], merge: Merge) -> Cart {
        let mut confirmed = Cart::new();
        for item in items {
            think().await;
            if let Ok(Ok(())) = timeout(Duration::from_secs(1), add(&client, item, merge)).await {
                confirmed.insert(item.to_owned());
            }
        }
        confirmed
    }

    /// The confirmed items that are not in the cart at the end.
    async fn lost_items(merge: Merge) -> Fallible<Cart> {
        let cluster =
            Cluster::start("defaults = { allow_mult = true, dvv_enabled = true }".parse()?)?;
        let phone =
            madsim::task::spawn(shop(cluster.client("phone").via(1), ["tea", "rice"], merge));
        let laptop = madsim::task::spawn(shop(
            cluster.client("laptop").via(4),
            ["salt", "oil"],
            merge,
        ));

        think().await;
        cluster.partition(&[&[1, 2], &[3, 4, 5]]).await?;
        sleep(Duration::from_millis(300)).await;
        cluster.heal().await?;

        let confirmed = &phone.await? | &laptop.await?;
        cluster.wait_until_quiet().await?;
        let (cart, _) = load(&cluster.client("checkout"), merge).await?;
        Ok(&confirmed - &cart)
    }

    /// The first seed on which an item is lost, and what is lost.
    pub fn first_loss(merge: Merge) -> Option<(u64, Cart)> {
        (1..=SEEDS).find_map(|seed| {
            let runtime = Runtime::with_seed_and_config(seed, Default::default());
            let lost = runtime.block_on(lost_items(merge)).expect("the run ends");
            (!lost.is_empty()).then_some((seed, lost))
        })
    }

    #[test]
    fn a_seed_finds_the_bug_and_replays_it() {
        let found = first_loss(keep_largest);
        assert!(found.is_some());
        assert_eq!(first_loss(keep_largest), found);
        assert_eq!(first_loss(union), None);
    }
}
