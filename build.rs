//! Makes the Protocol Buffers types, and has a change in `scenarios/` rebuild the binary.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=scenarios");
    #[cfg(feature = "serve")]
    {
        const PROTO: &str = "sim/serve/pb/riak.proto";
        println!("cargo::rerun-if-changed={PROTO}");
        // protox stands in for protoc, which a machine may not have.
        let messages = protox::compile([PROTO], ["."])?;
        prost_build::Config::new()
            .bytes(["."])
            .compile_fds(messages)?;
    }
    Ok(())
}
