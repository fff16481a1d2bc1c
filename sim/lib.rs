//! A deterministic simulation testbed for a Riak-style store.
