//! `ringsim explore`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::{
    Error, Outcome,
    args::{Format, Overrides, Seeds, any_check},
    files::Files,
    interrupt, output,
    program::ProgramArgs,
    sweeping::{self, Sweeping},
};
use crate::{
    explore::{Exploration, Search},
    report,
    scenario::ScopedCheck,
    sweep::Sweep,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim explore cap/chaos --seeds 1000 --check no-lost-writes --out found
  ringsim explore bugs/no-key-epochs --seeds 500
  ringsim explore app.toml --seeds 1000 -- python3 app.py")]
pub(super) struct Args {
    /// A file, or a built-in name
    scenario: PathBuf,
    /// A count, or A..B
    #[arg(long, value_name = "N", default_value = "100")]
    seeds: Seeds,
    /// A check that must hold, beside the scenario's own expectations
    #[arg(long = "check", value_name = "NAME", value_delimiter = ',', value_parser = any_check)]
    checks: Vec<ScopedCheck>,
    /// Only find and group the failures
    #[arg(long)]
    no_shrink: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    sweeping: Sweeping,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    program: ProgramArgs,
}

pub(super) fn run(args: Args) -> Outcome {
    let scenario = args.program.add_to(args.overrides.load(&args.scenario)?);
    args.checks
        .iter()
        .try_for_each(|it| scenario.vouch_for(it))?;
    let mut search = Search::new(scenario, args.seeds, &args.checks);
    search.shrinks = !args.no_shrink;
    // A program may have changed since a journal was written, and no shard may name one.
    let sweep = match (&search.scenario().program, args.sweeping.shard) {
        (None, _) => args.sweeping.start("explore", &search)?,
        (Some(_), None) => sweeping::with_bar(Sweep::default()),
        (Some(_), Some(_)) => {
            let error = Error::new("a search with a program has no shards");
            return Err(error.with_help("give each machine its own --seeds A..B"));
        }
    };
    let out = args.sweeping.out.as_deref();
    (args.sweeping.jobs).install(|| finish(&search, sweep, out, args.format))?
}

/// Does what is left of `sweep`, shrinks, and reports.
pub(super) fn finish(
    search: &Search,
    mut sweep: Sweep,
    out: Option<&Path>,
    format: Format,
) -> Outcome {
    let stop = sweep.cancellation();
    interrupt::ask_first(stop.clone());
    let mut found = search.run(&mut sweep)?;
    if sweep.shard().is_some() {
        return match found.interrupted {
            true => {
                Err(Error::new("the shard was interrupted").with_help("run it again to resume"))
            }
            false => sweeping::finish_shard(sweep, format),
        };
    }
    if search.shrinks {
        if stop.swap(false, Ordering::Relaxed) {
            output::note("Interrupted. Shrinking what was found; Ctrl-C again skips that.");
        }
        let bar = output::progress(found.groups_mut().count() as u64, "groups shrunk");
        found.shrink(search.scenario(), &stop, || bar.inc(1));
    }
    if let Some(folder) = out {
        let files = Files::sparing_scenarios([search.scenario()]);
        save(&mut found, folder, &files)?;
    }
    if !found.interrupted {
        sweep.finish()?;
    }
    format.print(&found, || report::explore::terminal(&found))?;
    Ok(found.status())
}

/// Writes the examples and `explore.json`, which names them as they are called in the folder.
fn save(found: &mut Exploration, folder: &Path, files: &Files) -> Result<(), Error> {
    let (mut contents, mut counts) = (Vec::new(), BTreeMap::<_, u32>::new());
    for group in found.groups_mut() {
        let Some(example) = &group.example else {
            continue;
        };
        let count = counts.entry(group.check.clone()).or_default();
        *count += 1;
        let stem = group.check.replace(|c: char| !c.is_alphanumeric(), "-");
        let name = format!("{stem}-{count}.toml");
        contents.push((name.clone(), example.text.clone()));
        group.shrunk = Some(name);
    }
    contents.push(("explore.json".into(), report::json_file(found)));
    files.write_all(folder, &contents)?;
    for name in found.groups_mut().filter_map(|group| group.shrunk.as_mut()) {
        *name = folder.join(&name).display().to_string();
    }
    Ok(())
}
