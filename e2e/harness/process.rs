//! Child processes and a temporary folder that cannot outlive the test process.
//!
//! Destructors do not run for statics, on Ctrl-C or on SIGKILL, but the kernel always closes pipes. So clean-up is
//! left to small shells that wait for the end of a pipe, each in a process group that Ctrl-C does not reach.

use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use tempfile::TempDir;

use super::wait::wait;

/// Becomes the program, and leaves behind a subshell that kills its process group when standard input ends.
/// The program keeps the janitor's pipe as descriptor 4, so the folder goes only after its last writer has.
const WATCHDOG: &str = r#"
input=$1 output=$2 errors=$3
shift 3
exec 3<&0 4>&1
{ read -r _ <&3; kill -KILL -$$; } &
exec "$@" <"$input" >>"$output" 2>>"$errors" 3<&-
"#;

const JANITOR: &str = r#"read -r _; rm -rf "$1""#;

/// All that children inherit. It leaves out the user's kubeconfig and proxies.
const INHERITED: [&str; 4] = ["PATH", "RUST_BACKTRACE", "RUST_LOG", "LLVM_PROFILE_FILE"];

/// A temporary folder, and the home of the programs started from it.
pub struct Sandbox {
    dir: TempDir,
    janitor: Child,
    janitor_pipe: PipeWriter,
    next_file: AtomicUsize,
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = TempDir::with_prefix("gatescale-e2e-").expect("make a temporary folder");
        let (reader, janitor_pipe) = io::pipe().expect("make a pipe");
        let janitor = shell(JANITOR).arg(dir.path()).stdin(reader).stdout(Stdio::null()).spawn().expect("start sh");
        Self { dir, janitor, janitor_pipe, next_file: AtomicUsize::new(1) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, contents).expect("write to the temporary folder");
        path
    }

    /// Writes a file whose name ends with `suffix` and is used by no other.
    pub fn write_unique(&self, suffix: &str, contents: &str) -> PathBuf {
        self.write(&format!("{}-{suffix}", self.next_file.fetch_add(1, Ordering::Relaxed)), contents)
    }

    /// Starts `command` (its program, arguments and added variables), with all output going to a log.
    pub fn spawn(&self, command: &Command) -> Process {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().display();
        let log = self.write_unique(&format!("{name}.log"), "");
        self.start(command, [Path::new("/dev/null"), &log, &log])
    }

    /// Runs `command` to its end.
    pub fn run(&self, command: &Command, input: &str) -> Output {
        let files = [self.write_unique("in", input), self.write_unique("out", ""), self.write_unique("err", "")];
        let status = self.start(command, [&files[0], &files[1], &files[2]]).child.wait().expect("wait for a child");
        let [_, stdout, stderr] = files.map(|path| {
            let bytes = fs::read(&path).expect("read a child's output");
            fs::remove_file(path).ok();
            bytes
        });
        Output { status, stdout, stderr }
    }

    fn start(&self, command: &Command, streams: [&Path; 3]) -> Process {
        let mut child = shell(WATCHDOG)
            .args(streams)
            .arg(command.get_program())
            .args(command.get_args())
            .env("HOME", self.dir.path())
            .env("TMPDIR", self.dir.path())
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .stdin(Stdio::piped())
            .stdout(self.janitor_pipe.try_clone().expect("share a pipe"))
            .spawn()
            .expect("start sh");
        Process { _lifeline: child.stdin.take(), child, log: streams[2].to_owned() }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // The folder goes first, so that it is never without a janitor.
        fs::remove_dir_all(self.dir.path()).ok();
        self.janitor.kill().ok();
        self.janitor.wait().ok();
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sh"]).process_group(0).stderr(Stdio::null()).env_clear();
    command.envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command
}

/// A running program. Dropping it kills the program.
#[must_use = "dropping a process kills it"]
pub struct Process {
    child: Child,
    log: PathBuf,
    _lifeline: Option<ChildStdin>,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.exit_status().is_none()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("poll a child")
    }

    /// Sends SIGKILL, and waits.
    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }

    pub fn signal(&self, name: &str) {
        shell(r#"kill -s "$1" "$2""#).args([name, &self.pid().to_string()]).status().expect("start sh");
    }

    /// Sends SIGTERM, and waits.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        // Once a child has been reaped, its id may belong to another process.
        if self.is_running() {
            self.signal("TERM");
        }
        wait("an exit after SIGTERM", || self.exit_status())
    }

    /// Standard output and standard error so far.
    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The end of a log, under a heading.
pub fn tail(path: &Path) -> String {
    let log = read_log(path);
    let lines: Vec<_> = log.lines().collect();
    format!("--- {}\n{}", path.display(), lines[lines.len().saturating_sub(40)..].join("\n"))
}

/// Standard output after a success, and standard error after a failure.
pub fn outcome(output: &Output) -> Result<String, String> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
