//! Searches the tunings for the best one that meets some requirements.
