//! `scenarios/` is built into the binary, so a change there must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
