//! Runs a built-in scenario under two profiles from code, and reads verdicts and metrics.
//!
//!     cargo run --example sweep

use ringsim::scenario::{Error, Profile};
use ringsim::{Check, Scenario, Verdict};

fn main() -> Result<(), Error> {
    let scenario = Scenario::load("cap/noticed-split")?;
    for name in ["cp", "strict"] {
        let tuned = scenario.with_profile(&Profile::load(name)?)?;
        for seed in 1..=3 {
            let run = ringsim::run::run(&tuned, seed)?;
            let stale = run.verdict(Check::NoStaleReads) == Some(Verdict::Violated);
            let written = run.metrics["write_availability"] * 100.0;
            println!("{name}, seed {seed}: {written:.1}% of writes succeed, stale reads: {stale}");
        }
    }
    Ok(())
}
