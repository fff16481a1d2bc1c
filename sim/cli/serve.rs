//! `ringsim serve`: real ports in front of a simulated cluster.

use std::{
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    sync::Arc,
};

use tokio::sync::Notify;

use super::{
    Error, Outcome, Status,
    args::{Format, Overrides},
    files::Files,
    output,
};
use crate::{
    scenario::Scenario,
    serve::{self, Addresses, Clock, Layout, Options, Sink},
};

#[derive(clap::Args)]
pub struct Args {
    /// The cluster and its bucket types; its steps run before the ports open [default: five nodes]
    scenario: Option<PathBuf>,
    /// Node 1's HTTP port, from which the others follow; 0 picks free ones
    #[arg(long, default_value_t = 8098)]
    port: u16,
    /// The address to listen on. Whoever can reach it controls the cluster
    #[arg(long, alias = "bind", value_name = "IP", value_parser = address, default_value = "127.0.0.1")]
    host: IpAddr,
    /// Also answer HTTP requests for this host name, such as a container's
    #[arg(long = "allow-host", value_name = "NAME")]
    allowed_hosts: Vec<String>,
    /// How simulated time moves
    #[arg(long, value_enum, default_value_t)]
    clock: Clock,
    /// Write the requests and faults to FILE, as a scenario that replays them
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The seed [default: the scenario's]
    #[arg(long)]
    seed: Option<u64>,
    /// Keep at most this many operations for the checks
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_history: usize,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    format: Format,
}

fn address(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    match text {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        _ => text.parse(),
    }
}

pub fn run(args: Args) -> Outcome {
    let mut scenario = args.overrides.load_or_empty(args.scenario.as_deref())?;
    scenario.seed = args.seed.unwrap_or(scenario.seed);
    let options = Options {
        layout: Layout {
            host: args.host,
            first: args.port,
        },
        allowed_hosts: args.allowed_hosts,
        clock: args.clock,
        max_history: args.max_history,
        record: args.record.map(|path| sink(path, &scenario)).transpose()?,
        warn: |message| output::note(format_args!("warning: {message}")),
    };
    let stop = Arc::new(Notify::new());
    let signalled = stop.clone();
    ctrlc::set_handler(move || signalled.notify_one())
        .map_err(|cause| Error::new(format!("cannot catch Ctrl-C: {cause}")))?;
    // Each connection takes a file descriptor. If the limit stays, fewer are served at once.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let ready = |addresses: &Addresses| announce(addresses, args.format);
    serve::serve(scenario, options, ready, stop.notified())?;
    Ok(Status::Passed)
}

fn sink(path: PathBuf, scenario: &Scenario) -> Result<Sink, Error> {
    let files = Files::sparing_scenarios([scenario]);
    files.check(&path)?;
    Ok(Box::new(move |recorded| {
        files.write(&path, recorded.to_text(&path.to_string_lossy()))
    }))
}

fn announce(addresses: &Addresses, format: Format) -> Result<(), Error> {
    if format.json {
        return output::print(format_args!("{}\n", serde_json::json!(addresses)));
    }
    let mut text = String::new();
    for (number, node) in (1..).zip(&addresses.nodes) {
        text += &format!("node {number:<3} http://{}  pb {}\n", node.http, node.pb);
    }
    output::print(format!("{text}control  http://{}\n", addresses.control))?;
    output::note("This cluster is for tests, and keeps its data in memory. Ctrl-C stops it.");
    Ok(())
}
