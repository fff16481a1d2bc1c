//! A digest of a whole history, the same on every machine.

use xxhash_rust::xxh3::Xxh3Default;

use super::tables::Detail;
use super::{History, KeyId, Op, Over, Scan, Term, ValueId};

/// Feeds numbers to the hash in little-endian order.
struct Digest(Xxh3Default);

impl Digest {
    fn words<const N: usize>(&mut self, words: [u64; N]) {
        self.0.update(words.map(u64::to_le_bytes).as_flattened());
    }

    fn op(&mut self, op: &Op) {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let [node_low, node_high] = op.node.to_le_bytes();
        let (kind, outcome, side) = (op.kind as u8, op.outcome as u8, op.side as u8);
        self.words([
            op.due,
            op.start,
            op.end,
            pair(op.invoked, op.completed),
            pair(op.client.0, op.value.0),
            pair(op.key, op.context),
            pair(op.returned.0, op.detail),
            u64::from_le_bytes([
                node_low,
                node_high,
                op.error,
                op.shape as u8,
                kind,
                outcome,
                side,
                op.node_running.into(),
            ]),
        ]);
    }

    fn term(&mut self, term: Option<Term>) {
        self.words(match term {
            None => [0, 0],
            Some(Term::Int(number)) => [1, number as u64],
            Some(Term::Bin(name)) => [2, name.0.into()],
        });
    }

    fn values(&mut self, values: &[ValueId]) {
        self.words([values.len() as u64]);
        values
            .iter()
            .for_each(|value| self.0.update(&value.0.to_le_bytes()));
    }

    fn scan(&mut self, scan: &Scan) {
        self.words([scan.query.bucket.0.into(), scan.hits.len() as u64]);
        match scan.query.over {
            Over::Bucket => self.term(None),
            Over::Keys(low, high) => self.words([low.0.into(), high.0.into()]),
            Over::Index { index, low, high } => [Term::Bin(index), low, high]
                .into_iter()
                .for_each(|term| self.term(Some(term))),
        }
        for hit in &scan.hits {
            self.words([hit.key.0.into()]);
            self.term(hit.term);
        }
    }
}

impl History {
    /// Sixteen hex digits that change with any operation, reply, time or final value.
    pub fn fingerprint(&self) -> String {
        let mut digest = Digest(Xxh3Default::new());
        self.ops.iter().for_each(|op| digest.op(op));
        for strings in [
            &self.bucket_names,
            &self.key_names,
            &self.values,
            &self.clients,
            &self.names,
        ] {
            let (bytes, ends) = strings.arena();
            digest.0.update(bytes);
            ends.iter().for_each(|&end| digest.words([end as u64]));
        }
        self.errors
            .iter()
            .for_each(|error| digest.0.update(error.as_bytes()));
        self.siblings
            .iter()
            .for_each(|range| digest.values(super::span(&self.lists, range)));
        for detail in &self.details {
            match detail {
                Detail::Number(number) => digest.words([*number as u64]),
                Detail::Terms(range) => digest.words([range.end.into()]),
                Detail::Scan(scan) => digest.scan(&self.scans[*scan as usize]),
                Detail::Job(job) => {
                    for (key, value) in self.jobs[*job as usize].answer.iter().flatten() {
                        digest.words([key.0.into(), value.0.into()]);
                    }
                }
            }
        }
        for &(index, term) in &self.terms {
            digest.words([index.0.into()]);
            digest.term(Some(term));
        }
        for key in (0..self.finals.len() as u32).map(KeyId) {
            digest.values(self.final_values(key).unwrap_or_default());
            self.final_replicas(key)
                .for_each(|(_, values)| digest.values(values));
        }
        for fault in &self.faults {
            digest.words([fault.start, fault.end.unwrap_or(u64::MAX)]);
        }
        digest.words([
            self.totals.messages,
            self.totals.copies_stored,
            self.totals.quiet.unwrap_or(u64::MAX),
        ]);
        format!("{:016x}", digest.0.digest())
    }
}
