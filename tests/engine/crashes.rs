//! Competing agents, killed at random moments. `ASE_TEST_KILLS=1000` makes it the long run.

use std::time::Duration;

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{Running, Sandbox};

/// Notes its task, and notes an overlap if the tool before it on that task is still alive.
const TOOL: &str = r#"read id
[ -n "$id" ] || exit 1
last=$(cat busy/$id 2>/dev/null)
echo $$ > busy/$id
[ -z "$last" ] || ! ps -o stat=,args= -p $last | grep -v '^ *Z' | grep -q busy/ || echo $id >> overlaps
sleep 0.03
rm busy/$id"#;

fn start(sandbox: &Sandbox, number: usize, extra: &str) -> Running {
    let work = match number % 2 {
        0 => {
            "--state-incoming PLANNED --state-activity IMPLEMENTING --state-success IMPLEMENTED --state-failure STALLED \
              --tag-name ase-agent-work --prompt-text {id}"
        }
        _ => "--type request --request-name look --success-criterion exit --prompt-text {id}-request",
    };
    sandbox.named(&format!("a{number}"), TOOL, &format!("{work} -p 2 {extra}"))
}

#[test]
fn no_task_is_torn_lost_left_claimed_or_held_twice() {
    let kills: usize = std::env::var("ASE_TEST_KILLS").map_or(30, |kills| kills.parse().unwrap());
    let mut random = StdRng::seed_from_u64(10);
    let sandbox = Sandbox::with_lifecycle("enterprise");
    sandbox.write("busy/.keep", "");
    let mut agents: Vec<_> = (0..4).map(|number| Some(start(&sandbox, number, ""))).collect();
    let mut ids = Vec::new();
    for _ in 0..kills {
        // New work arrives before each kill, so that the victim is likely to be in the middle of some.
        for _ in 0..3 {
            let id = format!("t{}", ids.len());
            let request = "---\nType: text/plain; charset=utf-8; kind=\"look\"\nData: x\n";
            let text = format!(
                "---\nType: text/vnd.ase.task\nStatus: PLANNED\nTags: ase-agent-look:pending\n---\n\n# TASK: {id}\n\n{request}"
            );
            sandbox.write(format!(".ase/task/TASK-{id}.md"), text);
            ids.push(id);
        }
        std::thread::sleep(Duration::from_millis(random.random_range(0..120)));
        let victim = random.random_range(0..agents.len());
        let killed = agents[victim].take().unwrap().stop(Signal::SIGKILL);
        assert_eq!(killed.code, None, "an agent ended by itself:\n{}", killed.stdout);
        agents[victim] = Some(start(&sandbox, victim, ""));
    }
    agents.into_iter().flatten().for_each(|agent| drop(agent.stop(Signal::SIGKILL)));
    // Each sort of agent waits for the other's claims to be recovered.
    [0, 1, 0, 1].into_iter().for_each(|number| drop(start(&sandbox, number, "--one-shot").finish().success()));

    assert_eq!(sandbox.lines("overlaps"), [""; 0]);
    let mut cut_off = 0;
    for id in &ids {
        let text = sandbox.task_text(id);
        let failed = text.contains("terminated during processing");
        let mut tags: Vec<_> = sandbox.key(id, "Tags").split(", ").map(str::to_owned).collect();
        tags.retain(|tag| !failed || tag != "ase-agent-look:failed");
        let left = (sandbox.key(id, "Status"), tags.join(" "), sandbox.key(id, "Assignee"));
        assert_eq!(left, ("IMPLEMENTED".into(), "ase-agent-work".into(), String::new()), "{text}");
        assert_eq!(text.matches("successfully (").count(), 2 - usize::from(failed), "{text}");
        assert!(text.contains(&format!("\n# TASK: {id}\n")), "{text}");
        cut_off += usize::from(failed);
    }
    println!("{kills} kills, {} tasks, {cut_off} requests cut off", ids.len());
}
