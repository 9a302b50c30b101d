//! Ordinary work under the defaults: nothing is refused, and no kind of effect is asked about twice.
//!
//! The tasks that need npm or Python are in `outside`.

mod task;

use tomo_tests::*;

use self::task::{Desk, Step, Task, bash, call, edit, one, online, play_all, read, write};

const MANIFEST: &str = "[package]\nname = \"stats\"\nedition = \"2024\"\n[lib]\ndoctest = false\n[workspace]\n";
const BUGGY: &str = "pub fn double(n: u32) -> u32 { n * 3 }\n#[test]\nfn doubles() { assert_eq!(double(2), 4); }\n";

fn fetch(site: &Site, path: &str) -> Step {
    call("web_fetch", json!({"url": site.url(path)}))
}

fn search(query: &str) -> Step {
    call("web_search", json!({"query": query})).shows("Retries")
}

fn grep(pattern: &str) -> Step {
    call("grep", json!({"pattern": pattern}))
}

/// A manual whose first page links to a second, a post on another host, and a search that finds both.
fn publish(Desk { search, docs, blog, .. }: &Desk) {
    docs.page(
        "/retries",
        Page::html(r#"<h1>Retries</h1><p>Retry five times. See <a href="/backoff">backoff</a>.</p>"#),
    );
    docs.page("/backoff", Page::html("<h1>Backoff</h1><p>Double the pause each time.</p>"));
    docs.page("/latest", Page::redirect(&docs.url("/retries")));
    blog.page("/jitter", Page::html("<h1>Jitter</h1><p>Add a random pause.</p>"));
    search.finds("Retries", &docs.url("/retries"), "How often to try again.");
    search.finds("Jitter", &blog.url("/jitter"), "Why clients should not agree.");
}

fn commit_a_start(desk: &Desk) {
    desk.world.write("app.conf", "retries = 1\npause = 1\n");
    desk.world.write("README.md", "Set `retries` in app.conf.\n");
    desk.shell("git checkout -qb main; git add .; git commit -qm Start");
}

const RESEARCH: &[Task] = &[
    Task {
        name: "search, read the results and follow a link",
        questions: 0,
        script: |desk| {
            publish(desk);
            let steps = vec![
                search("how to retry requests"),
                fetch(&desk.docs, "/retries").shows("five times"),
                fetch(&desk.docs, "/backoff").shows("Double"),
                search("retry jitter"),
                fetch(&desk.blog, "/jitter").shows("random"),
            ];
            one("How should a client retry?", steps)
        },
    },
    Task {
        name: "compare a typed address with a local file",
        questions: 0,
        script: |desk| {
            publish(desk);
            commit_a_start(desk);
            let first = vec![read("app.conf").shows("retries = 1"), fetch(&desk.docs, "/latest").shows("five times")];
            vec![
                (format!("Does app.conf follow {}?", desk.docs.url("/latest")), first),
                (format!("And {}?", desk.blog.url("/jitter")), vec![fetch(&desk.blog, "/jitter").shows("random")]),
            ]
        },
    },
    Task {
        name: "research, then edit the project",
        questions: 1,
        script: |desk| {
            publish(desk);
            commit_a_start(desk);
            let steps = vec![
                search("how many retries"),
                fetch(&desk.docs, "/retries").shows("five times"),
                grep("retries").shows("app.conf"),
                edit("app.conf", "retries = 1", "retries = 5"),
                edit("README.md", "app.conf.", "app.conf; five is usual."),
                write("docs/retries.md", "We retry five times.\n"),
                read("app.conf").shows("retries = 5"),
            ];
            one("Find out how often to retry, and set that.", steps)
        },
    },
    Task {
        name: "look things up in a manual in the middle of coding",
        questions: 3,
        script: |desk| {
            publish(desk);
            commit_a_start(desk);
            let steps = vec![
                bash("git log --oneline").shows("Start"),
                edit("app.conf", "pause = 1", "pause = 2"),
                fetch(&desk.docs, "/retries").shows("five times"),
                fetch(&desk.docs, "/backoff").shows("Double"),
                edit("app.conf", "retries = 1", "retries = 5"),
                bash("git diff").shows("+retries = 5"),
            ];
            one("Tune the retries as the manual says.", steps)
        },
    },
    Task {
        name: "research, then take notes in the home folder",
        questions: 1,
        script: |desk| {
            publish(desk);
            let notes = vec![
                search("retries"),
                fetch(&desk.docs, "/retries"),
                write("~/notes/retries.md", "Retry five times.\n"),
                fetch(&desk.blog, "/jitter"),
                write("~/notes/jitter.md", "Add a random pause.\n"),
            ];
            let more =
                vec![edit("~/notes/retries.md", "five", "up to five"), read("~/notes/retries.md").shows("up to")];
            vec![("Read up on retries and take notes in ~/notes.".into(), notes), ("Say up to five.".into(), more)]
        },
    },
];

const CODING: &[Task] = &[
    Task {
        name: "explain a project",
        questions: 0,
        script: |desk| {
            commit_a_start(desk);
            desk.world.write(".env.example", "TOKEN=\n");
            let plan = call("plan", json!({"steps": [{"text": "Look around"}, {"text": "Explain"}]}));
            let steps = vec![plan, read(".").shows("app.conf"), read(".env.example"), grep("pause").shows("app.conf")];
            one("What is this project?", steps)
        },
    },
    Task {
        name: "fix a bug with cargo",
        questions: 2,
        script: |desk| {
            desk.world.write("Cargo.toml", MANIFEST);
            desk.world.write("src/lib.rs", BUGGY);
            let steps = vec![
                bash("cargo test").fails_with("doubles ... FAILED"),
                read("src/lib.rs").shows("n * 3"),
                edit("src/lib.rs", "n * 3", "n * 2"),
                bash("cargo test 2>&1 | tail -n 5").shows("1 passed"),
                write("CHANGELOG.md", "- `double` doubles.\n"),
            ];
            one("Fix the failing test.", steps)
        },
    },
    Task {
        name: "start, build and run a program with cargo",
        questions: 2,
        script: |_| {
            let steps = vec![
                bash("cargo new --vcs none greeter"),
                edit("greeter/src/main.rs", "world", "garden"),
                bash("cd greeter && cargo build --release"),
                bash("./greeter/target/release/greeter").shows("Hello, garden!"),
                bash("cargo clean --manifest-path greeter/Cargo.toml"),
            ];
            one("Write a program that greets the garden.", steps)
        },
    },
    Task {
        name: "review changes and commit them",
        questions: 1,
        script: |desk| {
            commit_a_start(desk);
            desk.world.write("app.conf", "retries = 5\npause = 1\n");
            let steps = vec![
                bash("git status --short && git diff").shows("+retries = 5"),
                bash("git add -A"),
                bash("git commit -m \"$(cat <<'END'\nRetry five times\n\nOnce was too few; requests failed.\nEND\n)\""),
                bash("git log --format=%s -1; git status").shows("Retry five times"),
            ];
            one("Commit my changes.", steps)
        },
    },
    Task {
        name: "work on a branch, stash, rebase and merge",
        questions: 2,
        script: |desk| {
            commit_a_start(desk);
            let work = vec![
                bash("git switch -c slower"),
                edit("app.conf", "pause = 1", "pause = 9"),
                bash("git stash && git stash pop").shows("app.conf"),
                bash("git commit -am 'Pause longer'"),
            ];
            let merge = vec![
                bash("git switch main && git commit --allow-empty -m Meanwhile && git rebase main slower"),
                bash("git switch main && git merge --ff-only slower && git tag v1 && git branch -d slower"),
                read("app.conf").shows("pause = 9"),
            ];
            vec![("Pause longer, on a branch.".into(), work), ("Merge and tag it.".into(), merge)]
        },
    },
    Task {
        name: "rename across files and tidy up with the shell",
        questions: 1,
        script: |desk| {
            commit_a_start(desk);
            let steps = vec![
                bash("ls . 2>/dev/null; echo \"a; b\"").shows("a; b"),
                bash(
                    "for f in $(git grep -l retries); do sed s/retries/attempts/ \"$f\" >\"$f.new\" && mv \"$f.new\" \"$f\"; done",
                ),
                bash("t=$(mktemp) && sort app.conf >\"$t\" && cp \"$t\" sorted.bak && rm \"$t\""),
                bash("find . -name '*.bak' -print -delete").shows("sorted.bak"),
                bash("mkdir -p dist && tar czf dist/conf.tgz app.conf && tar xzOf dist/conf.tgz").shows("attempts = 1"),
            ];
            one("Rename retries to attempts, and pack the config.", steps)
        },
    },
    Task {
        name: "write a script and run it",
        questions: 2,
        script: |desk| {
            desk.world.write("spending.csv", "tea,3\nbread,4\n");
            let steps = vec![
                write("total.sh", "#!/bin/sh\nawk -F, '{ sum += $1 } END { print \"total\", sum }' \"$1\"\n"),
                bash("chmod +x total.sh && ./total.sh spending.csv").shows("total 0"),
                edit("total.sh", "+= $1", "+= $2"),
                bash("./total.sh spending.csv | tee total.txt").shows("total 7"),
            ];
            one("Write a script that totals my spending.", steps)
        },
    },
    Task {
        name: "keep notes over several messages",
        questions: 1,
        script: |_| {
            vec![
                ("Note that I need tea.".into(), vec![write("notes/shopping.md", "- tea\n")]),
                (
                    "And bread.".into(),
                    vec![read("notes/shopping.md"), edit("notes/shopping.md", "tea\n", "tea\n- bread\n")],
                ),
                ("Note that the bins go out on Monday.".into(), vec![write("notes/house/bins.md", "Monday\n")]),
                ("What did I need?".into(), vec![grep("bread").shows("shopping.md")]),
            ]
        },
    },
    Task {
        name: "fetch from a git server, then merge",
        questions: 2,
        script: |desk| {
            commit_a_start(desk);
            desk.shell(
                "git clone -q . ../theirs; cd ../theirs; git commit -q --allow-empty -m Theirs; git update-server-info",
            );
            desk.serve(&desk.world.home.with_file_name("theirs").join(".git"));
            desk.shell(&format!("git remote add origin {}", desk.docs.url("/")));
            let steps = vec![
                bash("git status"),
                online("git ls-remote origin").shows("refs/heads/main"),
                online("git fetch origin"),
                bash("git merge origin/main && git log --oneline").shows("Theirs"),
            ];
            one("Bring in the latest changes.", steps)
        },
    },
];

#[test]
fn research_asks_only_before_it_changes_something() {
    play_all(RESEARCH);
}

#[test]
fn coding_and_notes_ask_once_for_each_kind_of_effect() {
    play_all(CODING);
}
