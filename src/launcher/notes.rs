//! The launcher's words to the user. The engines hide most of what git and registries say, so the
//! launcher, which shares the program's standard error, prints for all.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::support::{files, layout, limits, parallel};

const SOCKET: &str = "notes";

/// These are the notes of one session. Each is printed once, as programs try again when they fail.
#[derive(Default)]
pub struct Notes(Mutex<HashSet<String>>);

impl Notes {
    pub fn say(&self, note: &str) {
        if parallel::lock(&self.0).insert(note.to_owned()) {
            print(note);
        }
    }

    /// Takes the notes of other processes, on a socket in the session's private folder.
    pub fn listen(self: Arc<Self>, folder: &Path) {
        // A socket's path may be too long. Senders then print for themselves.
        let Ok(listener) = UnixListener::bind(folder.join(SOCKET)) else { return };
        std::thread::spawn(move || {
            for sender in listener.incoming().flatten() {
                if let Ok(note) = files::read_limited(&sender, limits::MIB) {
                    self.say(&String::from_utf8_lossy(&note));
                }
            }
        });
    }
}

/// Sends a note to the launcher that has this folder. It returns once the note is printed.
pub fn send(note: &str, folder: Option<&Path>) {
    let deliver = |folder: &Path| {
        let mut launcher = UnixStream::connect(folder.join(SOCKET))?;
        launcher.write_all(note.as_bytes())?;
        launcher.shutdown(Shutdown::Write)?;
        launcher.read_to_end(&mut Vec::new())
    };
    if folder.is_none_or(|folder| deliver(folder).is_err()) {
        print(note);
    }
}

/// Prints in one write, as many units may share the stream.
pub fn print(note: &str) {
    let note = layout::message(note, "tfbake: ".len(), 2);
    let _ = io::stderr().write_all(format!("tfbake: {note}\n").as_bytes());
}
