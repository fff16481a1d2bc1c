//! Which key of a scenario each setting of `riak.conf` becomes.

use ringsim_store::{Map, Set};
use serde_json::{Value, json};

use super::cuttlefish::{Conf, Entry};
use super::values::{self, Read, flag, integer, quorum, word};
use crate::scenario::Error;

/// A setting, the scenario's key, and how to read its value.
type Rule = (&'static str, &'static str, fn(&str) -> Read);

const RULES: &[Rule] = &[
    ("ring_size", "cluster.ring_size", integer),
    ("anti_entropy", "cluster.anti_entropy", |it| {
        word(
            it,
            &[("active", true), ("active-debug", true), ("passive", false)],
        )
        .map(Value::from)
    }),
    ("delete_mode", "cluster.delete_mode", values::delete_mode),
    (
        "erlang.distribution.net_ticktime",
        "cluster.detect_after",
        values::tick_time,
    ),
    (
        "max_concurrent_requests",
        "cluster.max_concurrent_requests",
        integer,
    ),
    ("mbox_check_enabled", "cluster.mbox_check", flag),
    ("object.siblings.maximum", "cluster.max_siblings", integer),
    (
        "object.size.maximum",
        "cluster.max_object_size",
        values::size,
    ),
    // It is one node's setting, and that node becomes the first.
    ("participate_in_coverage", "cluster.not_in_coverage", |it| {
        Ok(if flag(it)? == true {
            json!([])
        } else {
            json!([1])
        })
    }),
    (
        "retry_put_coordinator_failure",
        "cluster.retry_put_coordinator_failure",
        flag,
    ),
    ("transfer_limit", "cluster.transfer_limit", integer),
    ("buckets.default.n_val", "defaults.n_val", integer),
    ("buckets.default.r", "defaults.r", quorum),
    ("buckets.default.w", "defaults.w", quorum),
    ("buckets.default.dw", "defaults.dw", quorum),
    ("buckets.default.rw", "defaults.rw", quorum),
    ("buckets.default.pr", "defaults.pr", quorum),
    ("buckets.default.pw", "defaults.pw", quorum),
    (
        "buckets.default.node_confirms",
        "defaults.node_confirms",
        quorum,
    ),
    ("buckets.default.notfound_ok", "defaults.notfound_ok", flag),
    (
        "buckets.default.basic_quorum",
        "defaults.basic_quorum",
        flag,
    ),
    ("buckets.default.allow_mult", "defaults.allow_mult", flag),
    (
        "buckets.default.last_write_wins",
        "defaults.last_write_wins",
        flag,
    ),
    (
        "buckets.default.merge_strategy",
        "defaults.dvv_enabled",
        |it| word(it, &[("1", false), ("2", true)]).map(Value::from),
    ),
];

/// The settings that count only under the backend that they start with.
const OF_BACKENDS: &[Rule] = &[
    ("bitcask.expiry", "cluster.expiry", values::lifetime),
    ("bitcask.sync.strategy", SYNC, |it| {
        syncs(
            it,
            &[("none", false), ("interval", false), ("o_sync", true)],
        )
    }),
    ("leveldb.sync_on_write", SYNC, |it| {
        syncs(it, &[("off", false), ("on", true)])
    }),
    ("leveled.sync_strategy", SYNC, |it| {
        syncs(it, &[("none", false), ("sync", true), ("riak_sync", true)])
    }),
    ("memory_backend.ttl", "cluster.expiry", values::lifetime),
];

const SYNC: &str = "cluster.sync_every";

/// `words` says which values flush every write.
fn syncs(text: &str, words: &[(&str, bool)]) -> Read {
    Ok(word(text, words)?.then_some("0s").into())
}

/// What to add to the comment on a setting that became no key.
pub(super) fn remark(key: &str) -> Option<String> {
    let remark = match key {
        "tictacaae_active" => "the nearest is `anti_entropy = true`",
        "strong_consistency" => "a bucket type with `consistent = true` needs no setting",
        "search" => "a bucket with a `search_index` needs no setting",
        "buckets.default.precommit" | "buckets.default.postcommit" => {
            "a hook needs its function: add it to `scripts`, and name it under [defaults]"
        }
        _ if OF_BACKENDS.iter().any(|rule| rule.0 == key) => "another backend is in use",
        _ => {
            let names = RULES.iter().chain(OF_BACKENDS).map(|rule| rule.0);
            let mut names = names.chain(["storage_backend"]);
            let near = names.find(|name| strsim::osa_distance(name, &key.to_lowercase()) <= 1)?;
            return Some(format!("did you mean `{near}`?"));
        }
    };
    Some(remark.into())
}

/// A scenario's key: its value, and the setting that gave it, unless Riak's default did.
pub(super) type Key<'a> = (Value, Option<(&'a str, &'a Entry)>);

/// What a configuration comes to.
pub(super) struct Settings<'a> {
    conf: &'a Conf,
    /// By their paths.
    pub keys: Map<&'static str, Key<'a>>,
    /// The settings that have been taken into account.
    pub used: Set<&'a str>,
}

impl<'a> Settings<'a> {
    pub fn of(conf: &'a Conf) -> Result<Self, Error> {
        // Riak's defaults, where they are not a scenario's.
        let defaults = [
            ("cluster.ring_size", json!(64)),
            ("cluster.backend", json!("bitcask")),
        ];
        let mut settings = Settings {
            conf,
            keys: defaults
                .into_iter()
                .map(|(path, it)| (path, (it, None)))
                .collect(),
            used: Set::default(),
        };
        settings.backend()?;
        for (key, path, read) in RULES {
            settings.take(key, path, *read)?;
        }
        Ok(settings)
    }

    fn read<T>(&mut self, key: &str, read: impl Fn(&str) -> Read<T>) -> Result<Option<T>, Error> {
        let Some((key, entry)) = self.conf.entries.get_key_value(key) else {
            return Ok(None);
        };
        self.used.insert(key);
        let refuse = |why| Error::new(format!("{key}: {why}")).at(entry.at.clone());
        read(&self.conf.expand(entry)?).map(Some).map_err(refuse)
    }

    /// Sets `path` from `key`, if that is given and means anything.
    fn take(&mut self, key: &str, path: &'static str, read: fn(&str) -> Read) -> Result<(), Error> {
        if let Some(value) = self.read(key, read)?.filter(|it| !it.is_null()) {
            let source = self.conf.entries.get_key_value(key);
            self.keys
                .insert(path, (value, source.map(|(key, it)| (key.as_str(), it))));
        }
        Ok(())
    }

    /// Of several backends, a scenario has the default one.
    fn backend(&mut self) -> Result<(), Error> {
        const SINGLE: [&str; 4] = ["bitcask", "leveldb", "leveled", "memory"];
        let single = |text: &str| word(text, &SINGLE.map(|it| (it, it)));
        let is_multi = |text: &str| Ok(["multi", "prefix_multi"].contains(&text));
        let mut prefix = String::new();
        if self.read("storage_backend", is_multi)? == Some(true) {
            let mut named = self.conf.entries.keys().filter_map(|key| {
                key.strip_prefix("multi_backend.")?
                    .strip_suffix(".storage_backend")
            });
            let first = named.next().map(str::to_owned);
            let name = self.read("multi_backend.default", |it| Ok(it.to_owned()))?;
            prefix = format!("multi_backend.{}.", name.or(first).unwrap_or_default());
        }
        let key = format!("{prefix}storage_backend");
        let backend = self.read(&key, single)?.unwrap_or("bitcask");
        // To a client, leveled is LevelDB.
        self.take(&key, "cluster.backend", |it| {
            Ok(it.to_lowercase().replace("leveled", "leveldb").into())
        })?;
        // A backend of several has the common settings beneath its own.
        let own = |key: &str| {
            Some(format!("{prefix}{key}")).filter(|it| self.conf.entries.contains_key(it))
        };
        let own = |key: &str| own(key).unwrap_or(key.to_owned());
        let (strategy, interval) = (own("bitcask.sync.strategy"), own("bitcask.sync.interval"));
        let rules = OF_BACKENDS
            .iter()
            .filter(|rule| rule.0.starts_with(backend));
        for (key, path, read) in Vec::from_iter(rules.map(|rule| (own(rule.0), rule.1, rule.2))) {
            self.take(&key, path, read)?;
        }
        if backend == "bitcask"
            && self.read(&strategy, |it| Ok(it.eq_ignore_ascii_case("interval")))? == Some(true)
        {
            self.take(&interval, SYNC, values::duration)?;
        }
        let (switch, time) = (
            own("leveldb.expiration"),
            own("leveldb.expiration.retention_time"),
        );
        let is_on = |it: &str| word(it, &[("off", false), ("on", true)]);
        if backend == "leveldb" && self.read(&switch, is_on)? == Some(true) {
            self.take(&time, "cluster.expiry", values::lifetime)?;
        }
        Ok(())
    }
}
