//! What a running program has used, from `/proc`.

use std::fs;
use std::time::Duration;

use crate::harness::process::Process;

/// The unit of the times in `/proc`, which Linux fixes at 100 a second whatever its own timer does.
const TICK: Duration = Duration::from_millis(10);

/// User and system time of all its threads, since it started.
pub fn cpu_time(process: &Process) -> Duration {
    let stat = read(process, "stat");
    // The second field is the program's name, which may hold spaces. `utime` and `stime` are the 14th and 15th.
    let (_, from_third) = stat.rsplit_once(')').expect("a name in brackets");
    let ticks = from_third.split_whitespace().skip(11).take(2).map(|field| field.parse::<u32>().expect("ticks"));
    TICK * ticks.sum::<u32>()
}

pub fn resident_mib(process: &Process) -> f64 {
    status_mib(process, "VmRSS:")
}

/// The most that has been resident since it started.
pub fn peak_mib(process: &Process) -> f64 {
    status_mib(process, "VmHWM:")
}

/// Its connections, and the few sockets that it has without any.
pub fn sockets(process: &Process) -> usize {
    let open = fs::read_dir(format!("/proc/{}/fd", process.pid())).expect("read /proc");
    let files = open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    files.filter(|file| file.to_string_lossy().starts_with("socket:")).count()
}

fn status_mib(process: &Process, key: &str) -> f64 {
    let status = read(process, "status");
    let kib = status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<f64>().ok());
    kib.expect("the memory of a running process") / 1024.0
}

fn read(process: &Process, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", process.pid())).expect("read /proc")
}
