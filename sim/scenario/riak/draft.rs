//! A scenario to start from, written from a `riak.conf`.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use ringsim_store::Map;

use super::cuttlefish::Conf;
use super::settings::{Settings, remark};
use crate::scenario::{Error, FORMAT, LoadOptions, Scenario, source::Source};

/// A scenario's text, and where it came from.
pub struct Draft {
    /// It has been validated.
    pub text: String,
    /// The configuration's files.
    pub inputs: Vec<PathBuf>,
}

/// The scenario for the `riak.conf` at `path`, for saving under `name`.
pub fn from_riak_conf(path: &Path, name: &str) -> Result<Draft, Error> {
    let conf = Conf::open(path)?;
    let settings = Settings::of(&conf)?;
    let mut text = format!("format = {FORMAT}\n{}", include_str!("draft.toml"));
    let mut origins = Map::default();
    for (table, heading) in [("cluster.", ""), ("defaults.", "\n[defaults]\n")] {
        text += heading;
        for (path, (value, setting)) in &settings.keys {
            let Some(key) = path.strip_prefix(table) else {
                continue;
            };
            let origin = setting.map(|(key, entry)| plain(&format!("{key} = {}", entry.text)));
            let origin = origin.unwrap_or("Riak's default".into());
            text += &format!("{key} = {value}  # {origin}\n");
            origins.extend(setting.map(|(_, entry)| (text.lines().count(), &entry.at)));
        }
    }
    let rest = not_modelled(&conf, &settings);
    if !rest.is_empty() {
        text += "\n# These settings have no key here.\n";
        text.extend(rest.iter().map(|line| format!("# {line}\n")));
    }
    let blame = |error: Error| {
        let origin = error.location().and_then(|at| origins.get(&at.line?));
        origin
            .into_iter()
            .fold(error, |error, at| error.at((*at).clone()))
    };
    let scenario = Scenario::parse("the new scenario", &text, &LoadOptions::default());
    let mut scenario = scenario.map_err(blame)?;
    if Source::new(name, "").is_json() {
        scenario.about = rest.join("\n");
        text = scenario.to_text(name);
    }
    let inputs = conf.files.clone();
    Ok(Draft { text, inputs })
}

/// A line for each setting that became no key. Secrets stay behind.
fn not_modelled(conf: &Conf, settings: &Settings) -> Vec<String> {
    let left = (conf.entries.iter()).filter(|(key, _)| !settings.used.contains(key.as_str()));
    let left = left.map(|(key, entry)| {
        let is_secret = ["cookie", "password", "secret"]
            .iter()
            .any(|it| key.contains(it));
        let value = if is_secret { "…" } else { &entry.text };
        let remark = remark(key).map(|it| format!(" ({it})"));
        format!(
            "not modelled: {key} = {value}{}",
            remark.unwrap_or_default()
        )
    });
    let unread = (conf.unmatched.iter()).map(|it| format!("not found: include {it}"));
    left.chain(unread).map(|line| plain(&line)).collect_vec()
}

/// `text`, fit for a comment.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}
