//! The `ringsim` command.

fn main() -> std::process::ExitCode {
    ringsim::main()
}
