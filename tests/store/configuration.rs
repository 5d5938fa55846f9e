//! Finding a project and reading its configuration.

use std::path::Path;

use ase_host::project::{Places, Project, Scope, UserDirs};
use ase_host::task::{Lifecycle, Tokens};

use crate::support::{Finished, Sandbox};

fn discover(sandbox: &Sandbox) -> Project {
    Project::discover(&sandbox.root, &sandbox.environment()).unwrap()
}

fn write_user_config(sandbox: &Sandbox, text: &str) {
    sandbox.write(UserDirs::of(&sandbox.environment()).unwrap().config.join("config.yaml"), text);
}

#[test]
fn the_root_is_the_one_that_git_names() {
    let sandbox = Sandbox::new();
    sandbox.sh("git init -q; git commit -q --allow-empty -m first; mkdir -p deep/er fake/.git moved ../plain
                git worktree add -q ../linked; mkdir ../linked/sub
                git init -q nested; git init -q --separate-git-dir ../store.git apart
                git clone -q --bare . bare.git; git -C bare.git worktree add -q ../../of-bare
                git init -q moved/in; git -C moved/in config core.worktree ../..");
    std::os::unix::fs::symlink(sandbox.root.join("deep"), sandbox.base.join("link")).unwrap();
    let dirs = ". deep/er fake .git/refs nested apart bare.git moved/in ../linked/sub ../of-bare ../link ../plain";
    let variables = [
        ("UNUSED", Path::new("x")),
        ("GIT_CEILING_DIRECTORIES", &sandbox.root),
        ("GIT_DIR", &sandbox.root.join(".git")),
    ];
    for (dir, (name, value)) in
        dirs.split(' ').flat_map(|dir| variables.map(|variable| (sandbox.root.join(dir), variable)))
    {
        let git = Finished::of(
            sandbox.command("git").args(["rev-parse", "--show-toplevel"]).current_dir(&dir).env(name, value),
        );
        let places = Places::find(&dir, &sandbox.environment().with(name, value)).unwrap();
        let found = if places.is_git { places.root.to_str().unwrap() } else { "" };
        assert_eq!(found, git.stdout.trim(), "{} with {name}", dir.display());
    }
}

#[test]
fn outside_git_the_nearest_ase_folder_counts_unless_it_is_the_home() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir -p src ../home/.ase ../home/notes");
    let find = |dir: &Path| {
        Places::find(dir, &sandbox.environment()).map(|places| (places.has_project(), places.root)).unwrap()
    };
    assert_eq!(find(&sandbox.root.join("src")), (true, sandbox.root.clone()));
    assert_eq!(find(&sandbox.home.join("notes")), (false, sandbox.home.join("notes")));
}

#[test]
fn variables_move_the_directories_of_the_user() {
    let dirs = |variables: &[(&str, &str)]| {
        let dirs = UserDirs::of(&variables.iter().copied().chain([("HOME", "/h")]).collect()).unwrap();
        format!("{} {}", dirs.config.display(), dirs.state.display())
    };
    assert_eq!(dirs(&[("ASE_CONFIG_DIR", "/c")]), "/c /c");
    assert_eq!(dirs(&[("ASE_CONFIG_DIR", "/c"), ("ASE_STATE_DIR", "/s")]), "/c /s");
    let usual = if cfg!(target_os = "macos") {
        "/h/Library/Application Support/ase /h/Library/Application Support/ase"
    } else {
        "/x/ase /h/.local/state/ase"
    };
    assert_eq!(dirs(&[("XDG_CONFIG_HOME", "/x"), ("XDG_STATE_HOME", "")]), usual);
}

#[test]
fn the_strongest_layer_wins_and_each_value_knows_its_scope() {
    let sandbox = Sandbox::new();
    let user = "project: { task: { lifecycle: team, store: { url: 'ase:/mine', token: secret, crt: a.pem } } }
telemetry: { enabled: true, prices: { ai: 'big=10/20/1/2, codex = 1/2/0/0' } }";
    sandbox.write("../own/config.yaml", user);
    sandbox.write("../own/override.yaml", "project: { id: forced }");
    let project = "\u{feff}project:\r\n  id: tiles\r\n  users: ada , bob\r\n  boxing: white\r\n  task:\r\n    \
                   lifecycle: Enterprise\r\n    idscheme:\r\n    store: { url: 'ase:tasks' }\r\n    default: { source: 'branch:a' }\r\n";
    sandbox.write(".ase/config.yaml", project);
    let environment = sandbox.environment().with("ASE_CONFIG_DIR", sandbox.base.join("own"));
    let environment = ["SOURCE", "TARGET"]
        .iter()
        .fold(environment, |all, key| all.with(format!("ASE_PROJECT_TASK_DEFAULT_{key}"), "branch:b"));
    let project = Project::discover(&sandbox.root, &environment).unwrap();
    let config = project.config();

    assert_eq!((config.id.value.as_str(), config.id.scope), ("forced", Scope::Override));
    assert_eq!((config.lifecycle.value, config.id_scheme.scope), (Lifecycle::Enterprise, Scope::Default));
    assert_eq!((config.store_url.scope, config.store.token.as_ref().unwrap().scope), (Scope::Project, Scope::User));
    assert_eq!((config.trusted_urls.len(), config.trusted_urls[0].value.as_str()), (1, "ase:/mine"));
    assert_eq!(config.store.certificate, Some(sandbox.base.join("own/a.pem")));
    assert_eq!(config.users, ["ada", "bob"]);
    let flows = &config.flow_defaults;
    assert_eq!([&flows.source, &flows.changeset, &flows.target], ["branch:a", "worktree", "branch:b"]);
    let tokens = Tokens { input: 1_000_000, output: 2_000_000, cache_read: 10_000_000, cache_write: 1_000_000 };
    let costs = [(Some("big"), "codex"), (Some("other"), "codex"), (None, "claude")];
    assert_eq!(costs.map(|(model, tool)| config.telemetry.prices.cost(model, tool, tokens)), [62.0, 5.0, 51.0]);
    assert!(config.telemetry.enabled && !format!("{project:?}").contains("secret"));
}

#[test]
fn the_id_and_the_older_store_key_have_their_defaults() {
    let sandbox = Sandbox::new();
    sandbox.write("my app/v1.2/.ase/config.yaml", "project: { artifact: { task: { basedir: plans } } }");
    let config =
        || Project::discover(&sandbox.root.join("my app/v1.2"), &sandbox.environment()).unwrap().config().clone();
    assert_eq!([config().id.value, config().store_url.value], ["v1_2", "ase:plans"]);
    std::os::unix::fs::symlink("v1.2", sandbox.root.join("my app/active")).unwrap();
    assert_eq!(config().id.value, "my_app-v1_2");
}

#[test]
fn a_faulty_configuration_is_refused_with_its_place_and_changes_nothing() {
    let sandbox = Sandbox::with_lifecycle("team");
    sandbox.task("a", "Status: IMPLEMENTING");
    let before = sandbox.task_text("a");
    for (text, complaint) in [
        ("project:\n  task:\n    lifecycle: taem\n", "config.yaml:3:16: project.task.lifecycle: \"taem\" is no"),
        ("project:\n  task:\n    lifecycle: [team]\n", "config.yaml:3:16: project.task.lifecycle: expected a single"),
        (
            "project:\n  task:\n    lifecylce: team\n",
            "config.yaml:3:5: unknown key \"lifecylce\"; did you mean project.task.lifecycle",
        ),
        ("project:\n  task:\n  lifecycle: team\n", "config.yaml:3:3: unknown key \"lifecycle\""),
        ("project.task.lifecycle: team\n", "config.yaml:1:1: unknown key"),
        ("Project:\n  id: a\n", "config.yaml:1:1: unknown key \"Project\""),
        ("project:\n  task: team\n", "config.yaml:2:9: expected a mapping"),
        ("project:\n\ttask: {\n", "config.yaml:2:"),
        ("project:\n  id: a/b\n", "config.yaml:2:7: project.id"),
        ("telemetry:\n  prices: { ai: a=1/2 }\n", "config.yaml:2:17: telemetry.prices.ai"),
        ("project: { task: { store: { url: 'github:a/b' } } }", "issue trackers are not supported"),
        (
            "project: { task: { store: { url: tasks } } }",
            "config.yaml:1:34: project.task.store.url: expected a task store URL",
        ),
    ] {
        sandbox.write(".ase/config.yaml", text);
        sandbox.ase("task status a stalled").failure().says(complaint);
    }
    assert_eq!(sandbox.task_text("a"), before);
}

#[test]
fn only_the_user_may_put_the_store_outside_the_project() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink("../home", sandbox.root.join("link")).unwrap();
    let config = |path: &str| format!("project: {{ task: {{ store: {{ url: 'ase:{path}' }} }} }}");
    for path in ["../tasks", "link/tasks", "missing/../../tasks"] {
        sandbox.write(".ase/config.yaml", config(path));
        sandbox.ase("task list").failure().says("lies outside the project");
    }
    sandbox.write(".ase/config.yaml", "");
    write_user_config(&sandbox, &config("../tasks"));
    sandbox.sh("echo Plan | ase task save a; test -f ../tasks/TASK-a.md");
}

#[test]
fn the_ignore_file_is_created_once() {
    let sandbox = Sandbox::new();
    sandbox.sh("git init -q; mkdir .ase/agent; touch .ase/agent/a.log .ase/task.lock");
    discover(&sandbox).ensure_gitignore().unwrap();
    assert_eq!(sandbox.sh("git status --porcelain"), "");
    sandbox.write(".ase/.gitignore", "mine\n");
    discover(&sandbox).ensure_gitignore().unwrap();
    assert_eq!(sandbox.read(".ase/.gitignore"), "mine\n");
}
