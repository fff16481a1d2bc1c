//! The parameters of gets, puts and deletes, with Riak's complaints about them.

use std::{num::IntErrorKind, time::Duration};

use ringsim_store::props::{Params, Quorum, SyncOnWrite, scalar::MAX_DURATION};

use super::{Call, Reply};

/// An integer of any size, which past 64 bits is the nearest that fits.
pub fn integer(text: &str) -> Option<i64> {
    match text.parse::<i64>().map_err(|error| *error.kind()) {
        Ok(number) => Some(number),
        Err(IntErrorKind::PosOverflow) => Some(i64::MAX),
        Err(IntErrorKind::NegOverflow) => Some(i64::MIN),
        Err(_) => None,
    }
}

/// A number of milliseconds, unless it is negative.
pub fn millis(number: i64) -> Option<Duration> {
    Some(Duration::from_millis(number.try_into().ok()?).min(MAX_DURATION))
}

/// A value as Erlang prints it in a complaint: bare if it is an integer, and otherwise quoted.
pub fn shown(text: &str) -> String {
    integer(text).map_or_else(|| format!("{text:?}"), |number| number.to_string())
}

/// The `timeout` of an object or a listing.
pub fn timeout(call: &Call) -> Result<Option<Duration>, Reply> {
    let read = |text| {
        let timeout = integer(text).and_then(millis);
        timeout.ok_or_else(|| Reply::bad(format!("Bad timeout value {text:?}\n")))
    };
    call.param("timeout").map(read).transpose()
}

/// Reads parameters, and gathers all complaints into one reply as Riak does.
pub struct Reader<'a> {
    call: &'a Call,
    complaints: String,
}

impl Reader<'_> {
    pub fn new(call: &Call) -> Reader<'_> {
        let complaints = String::new();
        Reader { call, complaints }
    }

    /// The parameters that every keyed resource takes.
    pub fn common(&mut self) -> Params {
        Params {
            r: self.quorum("r"),
            w: self.quorum("w"),
            dw: self.quorum("dw"),
            rw: self.quorum("rw"),
            pw: self.quorum("pw"),
            node_confirms: self.quorum("node_confirms"),
            pr: self.quorum("pr"),
            sync_on_write: self.sync_on_write(),
            basic_quorum: self.flag("basic_quorum"),
            notfound_ok: self.flag("notfound_ok"),
            ..Params::default()
        }
    }

    fn read<T>(&mut self, name: &str, must: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
        let text = self.call.param(name)?;
        let value = parse(text);
        if value.is_none() && !text.eq_ignore_ascii_case("default") {
            self.complaints += &format!("{name} query parameter must be {must}\n");
        }
        value
    }

    fn quorum(&mut self, name: &str) -> Option<Quorum> {
        let must = "an integer or one of the following words: 'one', 'quorum' or 'all'";
        self.read(name, must, |text| match text {
            "one" => Some(Quorum::One),
            "quorum" => Some(Quorum::Quorum),
            "all" => Some(Quorum::All),
            _ => integer(text).map(|n| Quorum::Count(n.clamp(0, u16::MAX.into()) as u16)),
        })
    }

    fn sync_on_write(&mut self) -> Option<SyncOnWrite> {
        let must = "one of the following words: [default,backend,one,all]";
        self.read("sync_on_write", must, |text| {
            serde_json::from_value(text.to_lowercase().into()).ok()
        })
    }

    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.read(name, "true or false", |text| {
            text.to_lowercase().parse().ok()
        })
    }

    /// The `timeout` of a data type, for which 0 means none.
    pub fn lenient_timeout(&mut self) -> Option<Duration> {
        let text = self.call.param("timeout")?;
        let or = match integer(text).map(millis) {
            Some(Some(Duration::ZERO)) => return Some(MAX_DURATION),
            Some(Some(timeout)) => return Some(timeout),
            Some(None) => " (or 0 for disabled)",
            None => "",
        };
        self.complaints += &format!(
            "timeout query parameter must be an integer greater than 0{or}, {text} is invalid\n"
        );
        None
    }

    pub fn finish(self) -> Result<(), Reply> {
        match self.complaints.is_empty() {
            true => Ok(()),
            false => Err(Reply::bad(self.complaints)),
        }
    }
}
