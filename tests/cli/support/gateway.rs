//! A site's proxy, by HTTP or SOCKS, whose tunnels all end at one loopback server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

const SOCKS: u8 = 5;

pub struct Gateway {
    pub host: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Gateway {
    pub fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gateway =
            Self { host: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
        let (server, heads) = (server.replace("localhost", "127.0.0.1"), gateway.heads.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, heads) = (server.clone(), heads.clone());
                thread::spawn(move || tunnel(client, &server, &heads));
            }
        });
        gateway
    }

    /// The head of each request since the last call.
    pub fn take_heads(&self) -> Vec<String> {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}

fn tunnel(mut client: TcpStream, server: &str, heads: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut from_client = BufReader::new(client.try_clone()?);
    let mut head = String::new();
    if from_client.fill_buf()?.starts_with(&[SOCKS]) {
        head = socks_request(&mut from_client, &mut client)?;
    } else {
        while !head.ends_with("\r\n\r\n") && from_client.read_line(&mut head)? > 0 {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    heads.lock().unwrap().push(head);
    let mut from_server = TcpStream::connect(server)?;
    let mut to_server = from_server.try_clone()?;
    thread::spawn(move || {
        io::copy(&mut from_client, &mut to_server).and(to_server.shutdown(Shutdown::Write))
    });
    io::copy(&mut from_server, &mut client).and(client.shutdown(Shutdown::Write))
}

/// Asks for a login, and gives `USER:PASSWORD@HOST`.
fn socks_request(from: &mut impl Read, to: &mut impl Write) -> io::Result<String> {
    // Each field has its length before it, and before that may come bytes of no interest.
    let mut field = |skipped: usize| {
        let mut start = vec![0; skipped + 1];
        from.read_exact(&mut start)?;
        let mut text = vec![0; start[skipped].into()];
        from.read_exact(&mut text).map(|()| String::from_utf8_lossy(&text).into_owned())
    };
    let _methods = field(1)?;
    to.write_all(&[SOCKS, 2])?;
    let (user, password) = (field(1)?, field(0)?);
    to.write_all(&[1, 0])?;
    let host = field(4)?;
    let mut port = [0; 2];
    from.read_exact(&mut port)?;
    to.write_all(&[SOCKS, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(format!("{user}:{password}@{host}"))
}
