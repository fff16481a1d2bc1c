//! End-to-end tests. They are modules of one binary, because each binary costs a link.

mod builtins;
mod cap;
mod cases;
mod check;
mod cli;
mod compare;
mod consensus;
mod drawn;
mod explain;
mod explore;
#[cfg(madsim)]
mod library;
mod load;
mod mapreduce;
mod membership;
mod operator;
mod own;
mod placement;
mod properties;
mod recordings;
mod run;
mod scans;
mod search;
#[cfg(feature = "serve")]
mod serve;
mod shrink;
mod storage;
mod structure;
mod support;
mod trace;
mod tune;
mod verdicts;
mod verify;
mod world;
