//! How to give a tuning to a real Riak: only what it honours, each where it reads it.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use ringsim_store::props::{NVal, PropsPatch};
use ringsim_store::{Coordinator, Set};
use serde::Serialize;
use serde_json::json;

use super::{escape::plain, terminal::paragraph};
use crate::{
    compare::tune::Plan,
    scenario::{DeleteMode, Profile, Scenario, shell_quote, without_conflict_rules},
    words::{listed, milliseconds},
};

/// What to do on a real Riak.
#[derive(Default, Serialize)]
pub(super) struct Instructions {
    /// The commands that set the buckets' properties.
    curl: Option<String>,
    /// Lines for each node's `riak.conf`.
    riak_conf: Set<&'static str>,
    /// The term for each node's `advanced.config`.
    advanced_config: Option<String>,
    /// What clients and operators must see to, in sentences.
    duties: Set<String>,
}

impl Instructions {
    pub fn new(plan: &Plan, best: &Profile) -> Self {
        let (mut all, mut commands) = (Self::default(), Set::default());
        let (mut strict, mut siblings) = (Set::default(), Set::default());
        for scenario in plan.scenarios() {
            all.set_nodes(scenario, best);
            for (bucket_type, bucket) in scenario.buckets_in_use() {
                let name = String::from_utf8_lossy(bucket);
                let mut props = best.props.clone();
                (best.buckets.get(&*name).iter()).for_each(|own| props.merge(own));
                // Riak has no word for "every node".
                props.n_val = (props.n_val).map(|n| NVal::Count(n.resolve(scenario.cluster.nodes)));
                if scenario.holds_data_type(&name) {
                    props = without_conflict_rules(&props);
                }
                if props.sloppy_quorum.take() == Some(false) {
                    strict.insert(plain(&name));
                }
                if props.allow_mult == Some(true) {
                    siblings.insert(plain(&name));
                }
                commands.extend(all.set_bucket(scenario, bucket_type, bucket, props));
            }
        }
        if !strict.is_empty() {
            all.duties.insert(format!(
                "Clients must send sloppy_quorum=false with each request for {}, over Protocol \
                 Buffers. Riak takes it neither from a bucket nor over HTTP.",
                listed(strict)
            ));
        }
        if !siblings.is_empty() {
            let buckets = listed(siblings);
            (all.duties).insert(format!("Clients must merge the siblings of {buckets}."));
        }
        all.curl = Some(String::from_iter(commands));
        all
    }

    /// The settings that the tuning has, or that it was tuned under and Riak lacks by default.
    fn set_nodes(&mut self, scenario: &Scenario, best: &Profile) {
        let (own, usual) = (&scenario.cluster, Scenario::default().cluster);
        let retries = best.cluster.retry_put_coordinator_failure;
        match retries.or((!own.retry_put_coordinator_failure).then_some(false)) {
            Some(true) => self.riak_conf.insert("retry_put_coordinator_failure = on"),
            Some(false) => self.riak_conf.insert("retry_put_coordinator_failure = off"),
            None => false,
        };
        let unusual = Some(own.delete_mode).filter(|it| *it != usual.delete_mode);
        if let Some(mode) = best.cluster.delete_mode.or(unusual) {
            let term = match mode {
                DeleteMode::After(delay) => milliseconds(delay.nanos()).ceil().to_string(),
                word => word.to_string(),
            };
            self.advanced_config = Some(format!("[{{riak_kv, [{{delete_mode, {term}}}]}}]."));
            if mode == DeleteMode::Keep {
                (self.duties).insert("Tombstones then stay, and take up space.".into());
            }
        }
        if own.coordinator == Coordinator::Dynamo {
            self.duties.insert(
                "Riak has no dynamo coordinator, so its figures will differ. To tune for it, add \
                 --profile coordinator=riak."
                    .into(),
            );
        }
    }

    /// The commands that give one bucket these `props`.
    fn set_bucket(
        &mut self,
        scenario: &Scenario,
        bucket_type: Option<&str>,
        bucket: &[u8],
        mut props: PropsPatch,
    ) -> Option<String> {
        const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        let body = |props: &PropsPatch| shell_quote(&json!({ "props": props }).to_string());
        let name = plain(&String::from_utf8_lossy(bucket));
        // Riak makes a type consistent only as it creates it.
        if props.consistent == Some(true) {
            let copies = props
                .n_val
                .map_or(3, |it| it.resolve(scenario.cluster.nodes));
            self.riak_conf.insert("strong_consistency = on");
            self.duties.insert(format!(
                "The data of {name} must move to the type consistent{copies}. Its clients must \
                 read before they write, and retry after `failed`."
            ));
            return Some(format!(
                "riak admin bucket-type create consistent{copies} {}\n\
                 riak admin bucket-type activate consistent{copies}\n",
                body(&props)
            ));
        }
        let was_consistent = (scenario.props(bucket_type, bucket)).is_some_and(|it| it.consistent);
        if props.consistent.take().is_some() && was_consistent {
            (self.duties).insert(format!(
                "A consistent type stays so: move {name} to another."
            ));
        }
        let encoded = |name: &[u8]| percent_encode(name, IN_PATH).to_string();
        let prefix = bucket_type.map(|name| format!("/types/{}", encoded(name.as_bytes())));
        let (prefix, name) = (prefix.unwrap_or_default(), encoded(bucket));
        let url = shell_quote(&format!(
            "http://127.0.0.1:8098{prefix}/buckets/{name}/props"
        ));
        let header = "-H 'Content-Type: application/json'";
        (!props.is_empty()).then(|| format!("curl -X PUT {url} {header} -d {}\n", body(&props)))
    }

    /// For a terminal.
    pub fn text(&self) -> String {
        let mut text = String::new();
        if !self.riak_conf.is_empty() {
            let lines = self.riak_conf.iter().join("\n");
            text += &format!("# In riak.conf, on every node:\n{lines}\n");
        }
        if let Some(term) = &self.advanced_config {
            text += &format!("# In advanced.config, on every node:\n{term}\n");
        }
        text += self.curl.as_deref().unwrap_or_default();
        text.extend(self.duties.iter().map(|it| paragraph("", it)));
        text
    }
}
