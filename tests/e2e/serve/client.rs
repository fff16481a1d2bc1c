//! A served cluster, and a plain HTTP client for it.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    time::Duration,
};

use serde_json::Value;

use crate::support::Sandbox;

/// `ringsim serve` on free ports. It is killed when it is dropped.
pub struct Served {
    process: Child,
    /// The line that it printed when it was ready.
    pub ready: Value,
}

/// An HTTP reply, or one part of a multipart body.
#[derive(Debug, Default)]
pub struct Message {
    pub status: u16,
    /// By lower-case name, with repeats joined by commas.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Served {
    /// Starts it in `sandbox`, with the words of `options`.
    pub fn start(sandbox: &Sandbox, options: &str) -> Served {
        let mut command = sandbox.command();
        command
            .args(["serve", "--port", "0", "--json"])
            .args(options.split_whitespace());
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        let ready = serde_json::from_str(&line).unwrap();
        Served { process, ready }
    }

    /// The address of a node's HTTP port.
    pub fn http(&self, node: usize) -> &str {
        self.ready["nodes"][node - 1]["http"].as_str().unwrap()
    }

    /// The address of a node's Protocol Buffers port.
    pub fn pb(&self, node: usize) -> &str {
        self.ready["nodes"][node - 1]["pb"].as_str().unwrap()
    }

    pub fn control(&self) -> &str {
        self.ready["control"].as_str().unwrap()
    }

    pub fn get(&self, node: usize, path: &str) -> Message {
        send(self.http(node), "GET", path, &[], b"")
    }

    /// Puts plain text.
    pub fn put(&self, node: usize, path: &str, headers: &[(&str, &str)], value: &str) -> Message {
        let headers = [&[("Content-Type", "text/plain")], headers].concat();
        send(self.http(node), "PUT", path, &headers, value.as_bytes())
    }

    pub fn send_json(&self, method: &str, path: &str, json: impl ToString) -> Message {
        let headers = [("Content-Type", "application/json")];
        send(
            self.http(1),
            method,
            path,
            &headers,
            json.to_string().as_bytes(),
        )
    }

    /// Runs a step, which must be valid, and gives its result.
    #[track_caller]
    pub fn step(&self, step: Value) -> Value {
        send(
            self.control(),
            "POST",
            "/steps",
            &[],
            step.to_string().as_bytes(),
        )
        .is(200)
        .json()
    }

    /// Asks it to end, as a service manager would, and gives its exit status.
    pub fn terminate(mut self) -> Option<i32> {
        let kill = format!("kill -TERM {}", self.process.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        self.process.wait().unwrap().code()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Sends one request on a connection of its own.
pub fn send(
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Message {
    receive(begin(address, method, path, headers, body))
}

/// Sends a request and does not wait for its reply.
pub fn begin(
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> TcpStream {
    let length = body.len().to_string();
    let usual = [
        ("Host", address),
        ("Connection", "close"),
        ("Accept-Encoding", "identity"),
        ("Content-Length", &length),
    ];
    let usual = usual
        .iter()
        .filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
    let lines = usual
        .chain(headers)
        .map(|(name, value)| format!("{name}: {value}\r\n"));
    let head = format!(
        "{method} {path} HTTP/1.1\r\n{}\r\n",
        lines.collect::<String>()
    );
    write(address, &[head.as_bytes(), body].concat())
}

/// Connects and sends any bytes.
pub fn write(address: &str, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

/// Reads the one reply of a connection.
pub fn receive(mut stream: TcpStream) -> Message {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    let mut message = Message::parse(&bytes);
    message.status = str::from_utf8(&bytes[9..12]).unwrap().parse().unwrap();
    if message.headers.contains_key("transfer-encoding") {
        let chunked = std::mem::take(&mut message.body);
        let mut rest = &chunked[..];
        while let Some((size, after)) = split(rest, b"\r\n") {
            let size = usize::from_str_radix(str::from_utf8(size).unwrap(), 16).unwrap();
            message.body.extend(&after[..size]);
            rest = &after[size + 2..];
        }
    }
    message
}

fn split<'a>(bytes: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = bytes
        .windows(separator.len())
        .position(|window| window == separator)?;
    Some((&bytes[..at], &bytes[at + separator.len()..]))
}

impl Message {
    fn parse(bytes: &[u8]) -> Message {
        let (head, body) = split(bytes, b"\r\n\r\n").expect("a head");
        let mut message = Message::default();
        for (name, value) in String::from_utf8_lossy(head)
            .lines()
            .filter_map(|it| it.split_once(':'))
        {
            let known = message.headers.entry(name.to_lowercase()).or_default();
            known.extend([if known.is_empty() { "" } else { ", " }, value.trim()]);
        }
        message.body = body.to_vec();
        message
    }

    /// Asserts the status.
    #[track_caller]
    pub fn is(self, status: u16) -> Message {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The parts, if the body is multipart.
    pub fn parts(&self) -> Option<Vec<Message>> {
        let boundary = self.headers.get("content-type")?.split_once("boundary=")?.1;
        let (boundary, body) = (
            format!("\r\n--{boundary}"),
            [b"\r\n", &self.body[..]].concat(),
        );
        let (mut rest, mut parts) = (split(&body, boundary.as_bytes())?.1, Vec::new());
        while !rest.starts_with(b"--") {
            let (part, after) = split(rest, boundary.as_bytes())?;
            parts.push(Message::parse(part));
            rest = after;
        }
        Some(parts)
    }
}
