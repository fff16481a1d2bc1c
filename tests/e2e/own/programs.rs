//! Real programs as clients. The program is this test binary, which then runs [`program`] alone.

use std::{
    collections::BTreeSet,
    env,
    io::{Read, Write},
    net::TcpStream,
    process::{self, Command, Stdio},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use ringsim::Scenario;

use crate::serve::client::{begin, receive, send};
use crate::support::{Finished, Sandbox};

fn variable(name: &str) -> String {
    env::var(name).unwrap()
}

/// Does what `BEHAVIOUR` says.
#[test]
#[ignore = "ringsim starts it"]
fn program() {
    let Ok(behaviour) = env::var("BEHAVIOUR") else {
        return;
    };
    let (http, key) = (variable("RIAK_HTTP"), "/buckets/b/keys/count");
    let get = |path: &str| send(&http, "GET", path, &[], b"");
    let count = || String::from_utf8(get(key).body).unwrap().parse::<u32>();
    let put = |count: u32| {
        send(
            &http,
            "PUT",
            key,
            &[("Content-Type", "text/plain")],
            count.to_string().as_bytes(),
        )
    };
    match (&*behaviour, &*variable("RINGSIM_PHASE")) {
        ("race", "setup") => _ = put(0),
        ("race", "client") => {
            for _ in 0..2 {
                // Real time, which differs from run to run.
                sleep(Duration::from_micros(
                    u64::from(process::id()) * 7919 % 3000,
                ));
                _ = count().map(|count| put(count + 1));
            }
        }
        ("race", _) => assert_eq!(
            count(),
            variable("RINGSIM_CLIENTS").parse().map(|it: u32| 2 * it)
        ),
        ("sleep", "client") => {
            let time = |path| get(path).json().as_u64().unwrap();
            let before = time("/ringsim/sleep/0");
            // A get of the key `1h` in the bucket `ringsim-sleep`, over Protocol Buffers.
            let mut pb = TcpStream::connect(variable("RIAK_PB")).unwrap();
            pb.write_all(b"\0\0\0\x14\x09\x0a\x0dringsim-sleep\x12\x021h")
                .unwrap();
            pb.read_exact(&mut [0; 5]).unwrap();
            println!("slept {}", time("/ringsim/sleep/250ms") - before);
            println!("{}", get(key).headers["date"]);
        }
        ("two", "client") => {
            let both = [(); 2].map(|()| begin(&http, "GET", key, &[], b""));
            _ = both.map(receive);
        }
        ("threads", "client") => {
            _ = get(key);
            thread::scope(|scope| {
                let other = scope.spawn(|| get(key));
                // Far longer than an answer takes.
                #[expect(clippy::disallowed_methods, reason = "a program runs in real time")]
                let began = Instant::now();
                while began.elapsed() < Duration::from_millis(2) && !other.is_finished() {}
                get(key);
            });
        }
        _ => {}
    }
    process::exit(0);
}

fn with_program(sandbox: &Sandbox, line: &str, behaviour: &str) -> Finished {
    let mut command = sandbox.command();
    command
        .args(line.split_whitespace())
        .env("BEHAVIOUR", behaviour);
    command.arg("--").arg(env::current_exe().unwrap());
    Finished::of(command.args([
        "own::programs::program",
        "--exact",
        "--ignored",
        "--nocapture",
    ]))
}

fn with_shell(sandbox: &Sandbox, line: &str, script: &str) -> Command {
    let mut command = sandbox.command();
    command
        .args(line.split_whitespace())
        .args(["--", "sh", "-c", script]);
    command
}

fn app(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.toml", text);
    sandbox
}

#[test]
fn the_seed_decides_every_race_and_chaos_runs() {
    let sandbox = app("[chaos]\nfaults = ['partition']");
    let ran = |seed| {
        with_program(
            &sandbox,
            &format!("run app.toml --seed {seed} --json"),
            "race",
        )
        .json()
    };
    let prints =
        |seeds: [u64; 4]| BTreeSet::from(seeds.map(|it| ran(it)["fingerprint"].to_string()));
    assert_eq!((prints([1; 4]).len(), prints([1, 2, 3, 4]).len()), (1, 4));
    assert!(ran(1)["metrics"]["fault_read_availability"].is_number());
}

#[test]
fn a_failure_is_found_replayed_shrunk_and_explained_with_its_output() {
    let sandbox = app("[chaos]\nfaults = ['skew']");
    let found = with_program(
        &sandbox,
        "explore app.toml --seeds 2 --out found --json",
        "race",
    );
    let group = &found.exits(1).json()["failures"][0];
    assert_eq!(group["check"], "clients-pass");
    assert!(
        group["output"].to_string().contains("check|  right: Ok(8)"),
        "{group}"
    );

    let binary = env!("CARGO_BIN_EXE_ringsim");
    let replay = group["replay"]
        .as_str()
        .unwrap()
        .replacen("ringsim", binary, 1);
    let mut shell = Command::new("sh");
    shell.args(["-c", &replay]).current_dir(sandbox.path());
    let replayed = Finished::of(shell.env("BEHAVIOUR", "race")).exits(1);
    assert!(replayed.stdout.contains("right: Ok(8)") && replayed.stderr.is_empty());

    let small = sandbox.read("found/clients-pass-1.toml");
    assert!(
        small.contains("ringsim run FILE --clients 2 -- "),
        "{small}"
    );
    assert!(
        small.parse::<Scenario>().unwrap().steps.is_empty(),
        "{small}"
    );
    let why = with_program(
        &sandbox,
        "explain found/clients-pass-1.toml --clients 2 --json",
        "race",
    );
    let why = why.exits(0).json();
    assert!(
        why["requests"].to_string().contains("client2 via node 2"),
        "{why}"
    );
    assert_eq!(why["key"], "\"b/count\"");
}

#[test]
fn simulated_time_passes_over_either_protocol() {
    let run = with_program(&app(""), "run app.toml --clients 1 --json", "sleep");
    let output = run.exits(0).json()["output"].to_string();
    assert!(output.contains("slept 3600250"), "{output}");
    assert!(output.contains("01 Jan 2020 01:00:00 GMT"), "{output}");
}

#[test]
fn each_phase_has_its_environment_and_its_own_ports_on_loopback() {
    let script = "echo $RINGSIM_PHASE $RINGSIM_CLIENT $RINGSIM_SEED ${RIAK_HTTP%:*} ${RIAK_PB%:*}";
    let run = Finished::of(&mut with_shell(
        &app(""),
        "run app.toml --seed 7 --clients 2 --json",
        script,
    ));
    let output = run.exits(0).json()["output"].take();
    let texts = Vec::from_iter(
        output
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["text"].clone()),
    );
    let expected = ["setup 0", "client 1", "client 2", "check 0"];
    assert_eq!(
        texts,
        expected.map(|it| format!("{it} 7 127.0.0.1 127.0.0.1\n"))
    );
}

#[test]
fn a_program_that_goes_wrong_gets_a_clear_error() {
    let sandbox = app("");
    let shell = |line, script| Finished::of(&mut with_shell(&sandbox, line, script));
    let hung = shell(
        "explore app.toml --seeds 1000 --patience 1s",
        "echo waiting; sleep 60",
    )
    .exits(2);
    assert!(hung.stderr.contains("as setup, hangs") && hung.stderr.contains("setup| waiting"));
    let crashed = shell("run app.toml", "[ $RINGSIM_CLIENT != 3 ] || kill -9 $$").exits(1);
    assert!(
        crashed
            .stdout
            .contains("as client3, was killed by signal 9")
    );
    let absent = sandbox.run("explore app.toml -- ./absent").exits(2);
    assert!(absent.stderr.contains("cannot start `./absent`"));
    let threads = cfg!(target_os = "linux").then_some("threads");
    for behaviour in threads.into_iter().chain(["two"]) {
        let two = with_program(&sandbox, "run app.toml", behaviour).exits(2);
        assert!(
            two.stderr.contains("has two requests open"),
            "{}",
            two.stderr
        );
    }
    for line in ["run app.toml", "explore app.toml --seeds 2"] {
        let mute = shell(line, "true").exits(0);
        assert!(mute.stdout.contains("the program sent no request"));
    }
    let alone = sandbox.run("run app.toml --set expect.violated=clients-pass");
    assert!(alone.exits(1).stdout.contains("or a program after `--`"));
    let sharded = shell("explore app.toml --shard 1/2 --out part", "true").exits(2);
    assert!(sharded.stderr.contains("no shards"));
}

/// The processes hold the writing end of a FIFO, so reading it ends when the last of them has.
#[test]
fn no_process_outlives_the_command_even_if_that_is_killed() {
    let mut ways = vec!["sleep 300"];
    if cfg!(target_os = "linux") {
        // These leave their process group, and the second its parent too.
        ways.extend(["setsid sleep 300", "(setsid sleep 300 &); sleep 300"]);
    }
    for (way, signal) in ways
        .into_iter()
        .flat_map(|it| ["", "TERM", "KILL"].map(|by| (it, by)))
    {
        let is_killed = !signal.is_empty();
        let end = if is_killed { "wait" } else { "sleep 0.2" };
        let (sandbox, script) = (app(""), format!("exec 3>held; {way} & {end}"));
        let held = sandbox.path().join("held");
        assert!(
            Command::new("mkfifo")
                .arg(&held)
                .status()
                .unwrap()
                .success()
        );
        let script = format!("[ $RINGSIM_PHASE = client ] || exit 0; {script}");
        let mut command = with_shell(
            &sandbox,
            "run app.toml --clients 1 --patience 200s",
            &script,
        );
        let mut ringsim = command.stdout(Stdio::null()).spawn().unwrap();
        let mut fifo = std::fs::File::open(held).unwrap();
        if is_killed {
            sleep(Duration::from_secs(1));
            let kill = format!("kill -s {signal} {}", ringsim.id());
            Command::new("sh").args(["-c", &kill]).status().unwrap();
        }
        let status = match signal {
            "KILL" => None,
            "TERM" => Some(130),
            _ => Some(0),
        };
        assert_eq!(ringsim.wait().unwrap().code(), status);
        let (sender, ended) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(fifo.read(&mut [0]).unwrap()));
        assert_eq!(ended.recv_timeout(Duration::from_secs(20)), Ok(0));
    }
}
