//! Real processes that behave badly.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::unistd::Pid;

use super::*;
use crate::process::Identity;

/// Only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(90);

fn environment() -> Environment {
    Environment::default().with("PATH", "/usr/bin:/bin")
}

fn shell(script: &str) -> Process {
    Process::shell(script, Path::new("/"), &environment()).limit(PATIENCE)
}

fn printed_process(bytes: &[u8]) -> Identity {
    Identity::of(String::from_utf8_lossy(bytes).trim().parse().unwrap()).unwrap()
}

async fn eventually(mut condition: impl FnMut() -> bool) {
    let holds = async {
        while !condition() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, holds).await.unwrap();
}

/// Cancels the process when it has printed the id of another, and returns that one.
async fn cancel_once_running(process: Process) -> (Exit, Identity) {
    let (cancel, mut other) = (CancellationToken::new(), None);
    let exit = process.cancelled_by(&cancel).run(|progress| {
        if let Progress::Stdout(bytes) = progress {
            other = Some(printed_process(bytes));
            cancel.cancel();
        }
    });
    (exit.await, other.unwrap())
}

#[tokio::test]
async fn reports_both_streams_and_the_status() {
    let output = shell("echo out; echo err >&2; exit 3").output().await;
    assert_eq!((output.exit, &output.stdout[..], &output.stderr[..]), (Exit::Code(3), &b"out\n"[..], &b"err\n"[..]));
    assert_eq!(shell("kill -KILL $$").output().await.exit, Exit::Signal(libc::SIGKILL));
}

#[tokio::test]
async fn large_input_is_echoed_or_left_unread() {
    let input = vec![b'x'; 3 << 20];
    assert!(shell("cat").input(input.clone()).output().await.stdout == input);
    assert_eq!(shell("exit 0").input(input).output().await.exit, Exit::Code(0));
    assert_eq!(shell("cat").output().await.exit, Exit::Code(0));
}

#[tokio::test]
async fn says_why_a_program_cannot_be_run() {
    let reason = async |program: &str, dir: &str, arg: &str| {
        Process::new(program, Path::new(dir), &environment()).args([arg]).output().await.exit.to_string()
    };
    assert_eq!(reason("absent", "/", "").await, r#"cannot run "absent": no such program in $PATH"#);
    assert_eq!(
        reason("true", "/absent", "").await,
        r#"cannot run "true": the working directory "/absent" does not exist"#
    );
    assert!(reason("./dev/null", "/", "").await.contains("Permission denied"));
    assert!(reason("true", "/", "a\0b").await.contains("NUL"));
}

#[tokio::test]
async fn a_script_is_found_from_the_working_directory_and_needs_no_first_line() {
    let dir = tempfile::tempdir().unwrap();
    // A child writes it: a file that another test's child has inherited open for writing cannot be run.
    Process::shell("echo 'echo ran $1' > script", dir.path(), &environment()).output().await;
    fs::set_permissions(dir.path().join("script"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(Process::new("./script", dir.path(), &environment()).args(["it"]).output().await.stdout, b"ran it\n");
}

#[tokio::test]
async fn a_child_inherits_no_ignored_or_blocked_signal() {
    // SAFETY: No handler is installed, and no other test uses this signal.
    unsafe { signal(Signal::SIGVTALRM, SigHandler::SigIgn) }.unwrap();
    SigSet::from(Signal::SIGUSR2).thread_block().unwrap();
    for signal in [libc::SIGVTALRM, libc::SIGUSR2, libc::SIGPIPE] {
        assert_eq!(shell(&format!("kill -{signal} $$")).output().await.exit, Exit::Signal(signal));
    }
}

#[tokio::test]
async fn a_background_process_may_hold_the_pipe_and_go_on_writing() {
    let dir = tempfile::tempdir().unwrap();
    let script =
        "(for _ in $(seq 900); do [ -e go ] && break; sleep 0.1; done; echo late && touch survived) & echo early";
    let output = Process::shell(script, dir.path(), &environment()).output().await;
    assert_eq!((output.exit, &output.stdout[..]), (Exit::Code(0), &b"early\n"[..]));
    fs::write(dir.path().join("go"), "").unwrap();
    eventually(|| dir.path().join("survived").exists()).await;
}

#[tokio::test]
async fn leftovers_are_ended_on_request() {
    let mut leftover = None;
    let exit = shell("sleep 600 & echo $!").leaving_nothing().run(|progress| {
        if let Progress::Stdout(bytes) = progress {
            leftover = Some(printed_process(bytes));
        }
    });
    assert_eq!(exit.await, Exit::Code(0));
    assert!(!leftover.unwrap().is_alive());
}

#[tokio::test]
async fn no_output_is_lost_when_the_drain_time_passes_unused() {
    let (mut holder, pipe) = tokio::net::unix::pipe::pipe().unwrap();
    holder.write_all(b"last words").await.unwrap();
    let mut received = Vec::new();
    Source::new(pipe).close(|bytes| received.extend_from_slice(bytes));
    assert_eq!(received, b"last words");
}

#[tokio::test]
async fn a_flood_does_not_outrun_the_deadline() {
    assert_eq!(shell("yes").limit(Duration::from_millis(50)).run(|_| {}).await, Exit::TimedOut);
    assert_eq!(shell("cat /dev/zero").output().await.exit, Exit::Failed("more than 100 MiB of output".into()));
}

#[tokio::test]
async fn a_grandchild_that_ignores_sigterm_is_killed() {
    let process = shell("sh -c 'trap \"\" TERM; echo $$; exec sleep 600' & wait");
    let (exit, grandchild) = cancel_once_running(Process { grace: Duration::from_millis(50), ..process }).await;
    assert_eq!(exit, Exit::Cancelled);
    assert!(!grandchild.is_alive());
}

#[tokio::test]
async fn zombies_and_stopped_members_do_not_use_up_the_grace_period() {
    // The leader itself stays a zombie until its group has ended.
    let process = shell("sleep 600 & kill -STOP $!; echo $!; wait");
    let ended = cancel_once_running(Process { grace: PATIENCE * 2, ..process });
    assert!(!timeout(PATIENCE, ended).await.unwrap().1.is_alive());
}

#[tokio::test]
async fn dropping_the_run_kills_the_group_and_leaves_no_zombie() {
    let (running, mut leader, mut grandchild) = (CancellationToken::new(), 0, None);
    let run = shell("sleep 600 & echo $!; wait").run(|progress| match progress {
        Progress::Started(pid) => leader = pid,
        Progress::Stdout(bytes) | Progress::Stderr(bytes) => {
            grandchild = Some(printed_process(bytes));
            running.cancel();
        }
    });
    assert_eq!(running.run_until_cancelled(run).await, None);
    let leader = Pid::from_raw(leader.cast_signed());
    eventually(|| !grandchild.as_ref().unwrap().is_alive() && kill(leader, None).is_err()).await;
}
