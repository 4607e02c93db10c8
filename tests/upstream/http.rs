//! A loopback HTTP/1.1 server that can also be slow, stall or hang up.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub length: u64,
    /// Where it ends before `length`, the server hangs up.
    pub body: Box<dyn Read>,
    /// In bytes a second.
    pub rate: Option<f64>,
}

impl Request {
    pub fn header(&self, wanted: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value.as_str())
    }

    fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if stream.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let mut request = Self {
            method: parsed.method.unwrap_or_default().to_owned(),
            path: parsed.path.unwrap_or_default().to_owned(),
            headers: owned(parsed.headers),
            body: Vec::new(),
        };
        let length = request.header("content-length").and_then(|length| length.parse().ok());
        request.body.resize(length.unwrap_or(0), 0);
        stream.read_exact(&mut request.body).map(|()| request)
    }
}

pub fn owned(headers: &[httparse::Header]) -> Vec<(String, String)> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    headers.iter().map(|header| (header.name.to_owned(), text(header.value))).collect()
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let length = body.len() as u64;
        Self { status, headers: Vec::new(), length, body: Box::new(Cursor::new(body)), rate: None }
    }

    pub fn json(value: &serde_json::Value) -> Self {
        Self::new(200, value.to_string()).with("Content-Type", "application/json")
    }

    /// The file, or the range of it that the request asks for.
    pub fn file(path: &Path, request: &Request) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        let range = request.header("range").and_then(|range| {
            let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
            Some(first.parse().ok()?..last.parse().map_or(size, |last: u64| size.min(last + 1)))
        });
        let Some(range) = range else {
            return Ok(Self { length: size, body: Box::new(file), ..Self::new(200, "") });
        };
        file.seek(SeekFrom::Start(range.start))?;
        let length = range.end.saturating_sub(range.start);
        Ok(Self { length, body: Box::new(file.take(length)), ..Self::new(206, "") }
            .with("Content-Range", &format!("bytes {}-{}/{size}", range.start, range.end - 1)))
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    fn write(mut self, out: &mut impl Write, has_body: bool) -> io::Result<()> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "HTTP/1.1 {} -\r\nContent-Length: {}\r\n{headers}\r\n",
            self.status, self.length
        );
        out.write_all(head.as_bytes())?;
        let step = self.rate.map_or(usize::MAX, |rate| rate as usize / 20).clamp(1, 256 << 10);
        let began = Instant::now();
        let mut sent = 0;
        let mut buffer = vec![0; step];
        while has_body && sent < self.length {
            let count = self.body.read(&mut buffer)?;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Some(rate) = self.rate {
                let due = Duration::from_secs_f64(sent as f64 / rate);
                thread::sleep(due.saturating_sub(began.elapsed()));
            }
            out.write_all(&buffer[..count])?;
            sent += count as u64;
        }
        out.flush()
    }
}

/// Serves until the process ends, and returns `localhost:PORT`.
pub fn serve(
    tls: Option<Arc<ServerConfig>>,
    handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port");
    let host = format!("localhost:{}", listener.local_addr().expect("an address").port());
    let handler = Arc::new(handler);
    let accept = move |socket: TcpStream| {
        let tls = tls.clone();
        let handler = handler.clone();
        thread::spawn(move || {
            socket.set_nodelay(true)?;
            let Some(tls) = tls else { return converse(socket, &*handler) };
            let connection = ServerConnection::new(tls).map_err(io::Error::other)?;
            converse(StreamOwned::new(connection, socket), &*handler)
        });
    };
    thread::spawn(move || listener.incoming().flatten().for_each(accept));
    host
}

fn converse(stream: impl Read + Write, handler: &dyn Fn(&Request) -> Response) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = Request::read(&mut stream)?;
        handler(&request).write(stream.get_mut(), request.method != "HEAD")?;
    }
}
