//! A real PostgreSQL server, and pools of idle connections to it.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::process::{Process, Sandbox, outcome, tail};
use super::tools;
use super::wait::wait_until;

const PACKAGE: &str = "postgresql=18.6";
/// `nobody` cannot read root's own cache, and the package does not work from a copy.
const PUBLIC_CACHE: &str = "/var/cache/gatescale";
const NOBODY: u32 = 65534;
const TOO_MANY_CONNECTIONS: &str = "53300";

/// Listens only on a socket in its own folder. Stops when dropped.
pub struct Postgres {
    server: Process,
    clients: Arc<Clients>,
    _sandbox: Sandbox,
}

struct Clients {
    socket: PathBuf,
    open: AtomicUsize,
    most_open: AtomicUsize,
    refused: AtomicUsize,
}

impl Postgres {
    pub fn start(max_connections: usize) -> Self {
        let sandbox = Sandbox::new();
        let data = sandbox.path("data");
        fs::create_dir(&data).expect("make a folder");
        let is_root = fs::metadata(&data).expect("a folder").uid() == 0;
        if is_root {
            chown(&data, Some(NOBODY), Some(NOBODY)).expect("hand over a folder");
        }
        let program = |name| if is_root { as_nobody(name) } else { Command::new(tools::program(PACKAGE, name)) };

        let mut initdb = program("initdb");
        initdb.args(["--no-sync", "--no-locale", "--auth=trust", "--username=postgres"]).arg(&data);
        outcome(&sandbox.run(&initdb, "")).expect("initdb");

        let mut postgres = program("postgres");
        postgres.arg("-D").arg(&data).arg("-k").arg(&data).arg(format!("--max_connections={max_connections}"));
        postgres.args(["--listen_addresses=", "--fsync=off", "--dynamic_shared_memory_type=mmap"]);
        let mut server = sandbox.spawn(&postgres);
        wait_until("PostgreSQL to start", || {
            assert!(server.is_running(), "PostgreSQL stopped\n{}", tail(server.log_path()));
            server.log().contains("ready to accept connections")
        });
        let [open, most_open, refused] = [0; 3].map(AtomicUsize::new);
        let clients = Arc::new(Clients { socket: data.join(".s.PGSQL.5432"), open, most_open, refused });
        Self { server, clients, _sandbox: sandbox }
    }

    /// An empty pool that wants `size` connections.
    pub fn pool(&self, size: usize) -> impl Fn() -> Pool + Send + Sync + use<> {
        let clients = self.clients.clone();
        move || Pool { size, connections: Vec::new(), clients: clients.clone() }
    }

    /// How often the server has answered that it has too many clients.
    pub fn refusals(&self) -> usize {
        self.clients.refused.load(Relaxed)
    }

    pub fn most_connections(&self) -> usize {
        self.clients.most_open.load(Relaxed)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // After SIGKILL its shared memory would stay.
        if self.server.is_running() {
            self.server.signal("QUIT");
            wait_until("PostgreSQL to stop", || !self.server.is_running());
        }
    }
}

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
fn as_nobody(name: &str) -> Command {
    let mut command = Command::new("setpriv");
    command.args([&format!("--reuid={NOBODY}"), &format!("--regid={NOBODY}"), "--clear-groups"]);
    command.arg(tools::program_in(Path::new(PUBLIC_CACHE), PACKAGE, name));
    command
}

/// Its calls block, so that a pod which is deleted cannot leave a log-in half done.
pub struct Pool {
    size: usize,
    connections: Vec<UnixStream>,
    clients: Arc<Clients>,
}

impl Pool {
    /// Opens the connections that it lacks, and says whether it has them all.
    pub fn fill(&mut self) -> bool {
        while self.connections.len() < self.size {
            let Some(connection) = log_in(&self.clients.socket).expect("log in to PostgreSQL") else {
                self.clients.refused.fetch_add(1, Relaxed);
                return false;
            };
            self.connections.push(connection);
            self.clients.most_open.fetch_max(self.clients.open.fetch_add(1, Relaxed) + 1, Relaxed);
        }
        true
    }

    /// Returns once the server has hung up, which it does after it has freed the places.
    pub fn close(self) {
        for mut connection in self.connections {
            self.clients.open.fetch_sub(1, Relaxed);
            connection.write_all(b"X\0\0\0\x04").ok();
            connection.read_to_end(&mut Vec::new()).ok();
        }
    }
}

/// None if the server is full. A pool sends no query, so one message does the work of a driver.
fn log_in(socket: &Path) -> io::Result<Option<UnixStream>> {
    const STARTUP: &[u8] = b"\0\0\0\x17\0\x03\0\0user\0postgres\0\0";
    let mut connection = UnixStream::connect(socket)?;
    connection.set_read_timeout(Some(Duration::from_secs(30)))?;
    connection.write_all(STARTUP)?;
    loop {
        let mut head = [0; 5];
        connection.read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        connection.read_exact(&mut body)?;
        match (kind, String::from_utf8_lossy(&body)) {
            (b'Z', _) => return Ok(Some(connection)),
            (b'E', error) if error.contains(TOO_MANY_CONNECTIONS) => return Ok(None),
            (b'E', error) => return Err(io::Error::other(error)),
            _ => {}
        }
    }
}
