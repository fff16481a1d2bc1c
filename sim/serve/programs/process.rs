//! One process of a program: its ports, its environment, its output and its end.

use std::{
    cell::Cell,
    collections::VecDeque,
    env, io,
    net::Ipv4Addr,
    process::Stdio,
    rc::Rc,
    time::{Duration, Instant, UNIX_EPOCH},
};

use hyper::header::DATE;
use ringsim_store::time::{EPOCH, MILLISECOND};
use rustix::process::Pid;
use tokio::{
    io::AsyncReadExt,
    net::{TcpStream, unix::pipe::Receiver},
    process::{Child, Command},
    sync::oneshot,
    task::{JoinHandle, spawn_local, yield_now},
    time::timeout,
};

use super::{keeper::Group, tree};
use crate::run::OUTPUT_BYTES;
use crate::scenario::{Error, Program};
use crate::serve::{
    Engine, Guard, Layout, Port, Session,
    http::{self, Call, Reply},
    pb,
    seat::{Finally, Seat},
};

/// How long the rest of the output may take, once the process and its group have ended.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// How often the request of one process is held in case a second is on its way, for how long at
/// most, and how often the process is looked at meanwhile.
const HOLDS: u32 = 4;
const HOLD: Duration = Duration::from_millis(25);
const GLANCE: Duration = Duration::from_micros(50);
/// Python would otherwise order its sets differently in each process, and lose what it has printed
/// when it is killed. The user's own values win.
const FOR_PYTHON: [(&str, &str); 2] = [("PYTHONHASHSEED", "0"), ("PYTHONUNBUFFERED", "1")];

pub(super) struct Process {
    pub seat: Rc<Seat>,
    ports: [Port; 2],
    id: Option<Pid>,
    holds: Cell<u32>,
    /// Kills it, when it is dropped.
    life: oneshot::Sender<()>,
    output: JoinHandle<String>,
}

impl Process {
    pub fn start(
        engine: &Rc<Engine>,
        program: &Program,
        phase: &str,
        seat: Rc<Seat>,
    ) -> Result<Process, Error> {
        let anywhere = Layout {
            host: Ipv4Addr::LOCALHOST.into(),
            first: 0,
        };
        let (mut http, mut pb) = anywhere.node(0)?;
        http.open(admit(engine, &seat, serve_http))?;
        pb.open(admit(engine, &seat, pb::serve))?;

        let name = &program.command[0];
        let mut command = Command::new(name);
        command.args(&program.command[1..]).stdin(Stdio::null());
        command.process_group(0).kill_on_drop(true);
        command.envs([
            ("RIAK_HTTP", http.address.to_string()),
            ("RIAK_PB", pb.address.to_string()),
            ("RINGSIM_SEED", engine.sim.seed().to_string()),
            ("RINGSIM_PHASE", phase.to_owned()),
            ("RINGSIM_CLIENT", seat.number.to_string()),
            ("RINGSIM_CLIENTS", program.clients.to_string()),
        ]);
        command.envs(
            FOR_PYTHON
                .into_iter()
                .filter(|it| env::var_os(it.0).is_none()),
        );
        let bypassed = env::var("no_proxy").or_else(|_| env::var("NO_PROXY"));
        let bypassed = bypassed.map_or_else(|_| "127.0.0.1".into(), |it| it + ",127.0.0.1");
        command.env("no_proxy", &bypassed).env("NO_PROXY", bypassed);
        let (child, group, pipe) = spawn(command).map_err(|cause| {
            let error = Error::new(format!("cannot start `{name}`: {cause}"));
            error.with_help("after `--` comes a program and its arguments, as separate words")
        })?;
        let (life, doom) = oneshot::channel();
        Ok(Process {
            id: id_of(&child),
            holds: Cell::new(0),
            output: spawn_local(supervise(child, group, pipe, doom, seat.clone())),
            seat,
            ports: [http, pb],
            life,
        })
    }

    /// An answer comes within microseconds, before a second request would show. So its first
    /// request, and a few while it has several connections or threads, wait until it is idle.
    pub async fn hold_request(&self) {
        let (holds, Some(id)) = (self.holds.get(), self.id) else {
            return;
        };
        let is_doubtful = || holds == 0 || self.seat.connections.get() > 1 || tree::has_threads(id);
        if holds == HOLDS || !is_doubtful() {
            return;
        }
        self.holds.set(holds + 1);
        #[expect(clippy::disallowed_methods, reason = "the process runs in real time")]
        let began = Instant::now();
        while tree::is_busy(id) && began.elapsed() < HOLD {
            std::thread::sleep(GLANCE);
        }
        // To accept a connection, to read from it, and to see that its request is the second.
        for _ in 0..3 {
            yield_now().await;
        }
    }

    /// Kills it unless it has ended, and gives the end of what it printed.
    pub async fn finish(mut self) -> String {
        drop(self.life);
        let output = self.output.await.unwrap_or_default();
        self.ports.iter_mut().for_each(Port::abandon);
        output
    }
}

fn id_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

fn spawn(mut command: Command) -> io::Result<(Child, Group, Receiver)> {
    let (mut group, (reader, writer)) = (Group::new()?, io::pipe()?);
    let reader = Receiver::from_owned_fd(reader.into())?;
    let child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    group.set_leader(id_of(&child));
    Ok((child, group, reader))
}

/// Counts each connection for as long as `serve` has it.
fn admit<F: Future<Output = ()> + 'static>(
    engine: &Rc<Engine>,
    seat: &Rc<Seat>,
    serve: fn(TcpStream, Session) -> F,
) -> impl Fn(TcpStream) -> std::pin::Pin<Box<dyn Future<Output = ()>>> + 'static {
    let (engine, seat) = (engine.clone(), seat.clone());
    move |stream| {
        let (session, seat) = (Session::seated(engine.clone(), seat.clone()), seat.clone());
        seat.connections.update(|it| it + 1);
        let closed = Finally(move || {
            seat.connections.update(|it| it - 1);
            seat.table.changed.notify_one();
        });
        Box::pin(async move {
            serve(stream, session).await;
            drop(closed);
        })
    }
}

/// Riak's resources, and one that lets time pass and tells it.
async fn serve_http(stream: TcpStream, session: Session) {
    let route = async |call: &Call| match (&call.segments().collect::<Vec<_>>()[..], &session.seat)
    {
        (["ringsim", "sleep", time], Some(seat)) => {
            let sim = &session.engine.sim;
            seat.sleep(sim, time).await;
            Ok(Reply::json(EPOCH / 1000 + sim.now() / MILLISECOND))
        }
        _ => http::route(call, &session).await,
    };
    let answer = async |call: Call| {
        let (Ok(reply) | Err(reply)) = session.attend(route(&call)).await;
        // It would otherwise tell the real time, which no seed repeats.
        let now = Duration::from_micros(EPOCH) + Duration::from_nanos(session.engine.sim.now());
        Ok(reply.with(DATE, httpdate::fmt_http_date(UNIX_EPOCH + now)))
    };
    http::connection::serve(stream, &Guard::default(), answer).await;
}

/// Keeps the end of the output until the process exits, or until `doom`. Whatever it has started
/// ends with it.
async fn supervise(
    mut child: Child,
    mut group: Group,
    mut pipe: Receiver,
    doom: oneshot::Receiver<()>,
    seat: Rc<Seat>,
) -> String {
    let mut kept = VecDeque::new();
    let mut read_all = async || {
        let mut chunk = [0; 8192];
        while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
            kept.extend(&chunk[..count]);
            kept.drain(..kept.len().saturating_sub(OUTPUT_BYTES));
        }
    };
    let listening = async {
        read_all().await;
        std::future::pending().await
    };
    tokio::select! {
        _ = child.wait() => {}
        _ = doom => {}
        () = listening => {}
    }
    group.kill();
    _ = child.start_kill();
    let status = child.wait().await;
    drop(group);
    _ = timeout(LAST_WORDS, read_all()).await;
    // A connection that it made just before its end is accepted first.
    yield_now().await;
    match status {
        Ok(status) => seat.status.set(Some(status)),
        Err(cause) => seat.complain(
            format!("cannot be waited for: {cause}"),
            "is SIGCHLD ignored?",
        ),
    }
    seat.stir();
    String::from_utf8_lossy(kept.make_contiguous()).into_owned()
}
