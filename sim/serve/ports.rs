//! The listening ports, which open and close as their nodes start and stop.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use serde::Serialize;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpSocket, TcpStream},
    task::{JoinHandle, JoinSet, spawn_local},
    time::{sleep, timeout},
};

use crate::scenario::Error;

/// Connections that the kernel holds until they are accepted.
const BACKLOG: u32 = 1024;

const OTHER_PORT: &str = "choose another --port, or --port 0 for any free ones";

/// Which ports to listen on.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The address of every port.
    pub host: IpAddr,
    /// Node 1's HTTP port, or 0 to have the system choose every port.
    pub first: u16,
}

/// Where one node listens.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct NodeAddresses {
    /// Its HTTP port.
    pub http: SocketAddr,
    /// Its Protocol Buffers port.
    pub pb: SocketAddr,
}

/// Where a served cluster listens.
#[derive(Clone, Debug, Serialize)]
pub struct Addresses {
    /// The nodes, from node 1.
    pub nodes: Vec<NodeAddresses>,
    /// The control port.
    pub control: SocketAddr,
}

impl Layout {
    /// The HTTP and Protocol Buffers ports of the node at `index`: 8098 and 8087, then 8198 and
    /// 8187, and so on.
    pub(super) fn node(self, index: usize) -> Result<(Port, Port), Error> {
        let http = 100 * index as i64;
        Ok((self.reserve(http)?, self.reserve(http - 11)?))
    }

    pub(super) fn control(self) -> Result<Port, Error> {
        self.reserve(1)
    }

    fn reserve(self, offset: i64) -> Result<Port, Error> {
        let number = i64::from(self.first) + offset;
        let port = match u16::try_from(number) {
            _ if self.first == 0 => 0,
            Ok(port @ 1..) => port,
            _ => {
                let message = format!("--port {} would need port {number}", self.first);
                return Err(Error::new(message).with_help(OTHER_PORT));
            }
        };
        let address = SocketAddr::new(self.host, port);
        let failed = |cause| cannot_listen(address, &cause);
        let socket = bind(address).map_err(failed)?;
        Ok(Port {
            address: socket.local_addr().map_err(failed)?,
            state: State::Reserved(Some(socket)),
        })
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // Without it a restart waits for old connections. On Windows it would steal a port in use.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket)
}

fn cannot_listen(address: SocketAddr, cause: &io::Error) -> Error {
    let error = |why: &str| Error::new(format!("cannot listen on {address}: {why}"));
    match cause.kind() {
        io::ErrorKind::AddrInUse => error("the port is in use").with_help(OTHER_PORT),
        _ => error(&cause.to_string()),
    }
}

/// One port, which keeps its number while it is closed.
pub(super) struct Port {
    pub address: SocketAddr,
    state: State,
}

enum State {
    /// Connections are refused. A socket that does not listen keeps the number from other uses.
    Reserved(Option<TcpSocket>),
    /// The task that owns the listener and every connection.
    Open(JoinHandle<()>),
}

impl Port {
    /// Gives each connection to `serve`, in a task of its own. An open port stays as it is.
    pub fn open<F: Future<Output = ()> + 'static>(
        &mut self,
        serve: impl Fn(TcpStream) -> F + 'static,
    ) -> Result<(), Error> {
        let State::Reserved(socket) = &mut self.state else {
            return Ok(());
        };
        let socket = socket.take().map_or_else(|| bind(self.address), Ok);
        let listener = socket.and_then(|socket| socket.listen(BACKLOG));
        let listener = listener.map_err(|cause| cannot_listen(self.address, &cause))?;
        self.state = State::Open(spawn_local(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    Some(_) = connections.join_next() => {}
                    accepted = listener.accept() => match accepted {
                        Ok((stream, _)) => {
                            // Only speed depends on it.
                            let _ = stream.set_nodelay(true);
                            connections.spawn_local(serve(stream));
                        }
                        // File descriptors have run out, until some connection ends.
                        Err(_) => sleep(Duration::from_millis(10)).await,
                    },
                }
            }
        }));
        Ok(())
    }

    /// Ends it and its connections, for good.
    #[cfg(unix)]
    pub fn abandon(&mut self) {
        if let State::Open(task) = std::mem::replace(&mut self.state, State::Reserved(None)) {
            task.abort();
        }
    }

    /// Refuses new connections, and ends those that there are.
    pub async fn close(&mut self) {
        if let State::Open(task) = &mut self.state {
            task.abort();
            // The listener has gone once the task has.
            let _ = task.await;
            self.state = State::Reserved(bind(self.address).ok());
        }
    }
}

/// Ends a connection so that the client gets the last reply. Closing a socket that has unread
/// input, such as the rest of a refused request, would reset it instead.
pub(super) async fn linger(mut stream: TcpStream) {
    let drain = async {
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    // Whatever comes of it, the connection is over.
    let _ = timeout(Duration::from_secs(5), drain).await;
}
