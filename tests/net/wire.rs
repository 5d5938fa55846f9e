//! A client that speaks HTTP and WebSocket byte by byte, so that tests see what other implementations would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, HandshakeError, Message, WebSocket};

pub const TOKEN: &str = "s3cret-t0ken";
/// It only keeps a broken test from hanging.
const LIMIT: Duration = Duration::from_secs(90);

/// A server on loopback.
#[derive(Clone, Copy)]
pub struct Peer {
    pub port: u16,
}

/// A request or a response.
#[derive(Debug)]
pub struct Packet {
    pub first_line: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub struct Subscription(WebSocket<TcpStream>);

impl Peer {
    pub fn url(self) -> String {
        format!("ase://127.0.0.1:{}", self.port)
    }

    fn connect(self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(LIMIT)).unwrap();
        stream
    }

    /// Sends `METHOD /path` with exactly these header lines.
    pub fn raw(self, request: &str, headers: &[&str], body: &[u8]) -> Packet {
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let head = format!("{request} HTTP/1.1\r\nHost: test\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
        let mut stream = self.connect();
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        Packet::read(&mut stream).unwrap()
    }

    /// Sends a request with the token, further header lines and, unless it is null, a JSON body.
    pub fn send_with(self, request: &str, headers: &[&str], body: Value) -> Packet {
        let authorization = format!("Authorization: Bearer {TOKEN}");
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.raw(request, &[&[&*authorization, "Content-Type: application/json"], headers].concat(), body.as_bytes())
    }

    pub fn send(self, request: &str, body: Value) -> Packet {
        self.send_with(request, &[], body)
    }

    pub fn call(self, request: &str) -> Packet {
        self.send(request, Value::Null)
    }

    #[track_caller]
    pub fn get(self, path: &str) -> Value {
        self.call(&format!("GET {path}")).is(200).json()
    }

    /// Opens a WebSocket with the token in its header, unless the path has one. The error is the status.
    pub fn subscribe(self, path: &str) -> Result<Subscription, u16> {
        let mut request = format!("ws://127.0.0.1:{}{path}", self.port).into_client_request().unwrap();
        if !path.contains("token=") {
            request.headers_mut().insert("Authorization", format!("Bearer {TOKEN}").parse().unwrap());
        }
        match tungstenite::client(request, self.connect()) {
            Ok((socket, _)) => Ok(Subscription(socket)),
            Err(HandshakeError::Failure(tungstenite::Error::Http(response))) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }
}

impl Packet {
    /// Reads a message whose body has a declared length.
    pub fn read(stream: &mut TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first_line = lines.next()?;
        let split = |line: String| line.split_once(':').map(|(name, value)| (name.into(), value.trim().into()));
        let mut packet = Self { first_line, headers: lines.filter_map(split).collect(), body: Vec::new() };
        packet.body.resize(packet.header("Content-Length").map_or(0, |length| length.parse().unwrap()), 0);
        reader.read_exact(&mut packet.body).ok().map(|()| packet)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn status(&self) -> u16 {
        self.first_line.split(' ').nth(1).unwrap().parse().unwrap()
    }

    /// Asserts the status, and that a refusal is a problem document.
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status(), status, "{}", self.text());
        if status >= 400 {
            assert_eq!(self.header("Content-Type"), Some("application/problem+json"));
            assert_eq!(self.json()["status"], status);
        }
        self
    }
}

impl Subscription {
    pub fn send(&mut self, text: &str) {
        self.0.send(Message::text(text)).unwrap();
    }

    /// The next frame, or the code with which the server closed.
    pub fn receive(&mut self) -> Result<Value, Option<u16>> {
        let began = Instant::now();
        loop {
            assert!(began.elapsed() < LIMIT, "no frame came");
            match self.0.read() {
                Ok(Message::Text(text)) => return Ok(serde_json::from_str(&text).unwrap()),
                Ok(Message::Close(frame)) => return Err(frame.map(|frame| frame.code.into())),
                Ok(_) => {}
                Err(tungstenite::Error::Io(error)) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    panic!("no frame came")
                }
                Err(_) => return Err(None),
            }
        }
    }

    #[track_caller]
    pub fn frame(&mut self) -> Value {
        self.receive().unwrap()
    }
}
