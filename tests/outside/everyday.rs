//! The everyday tasks that need npm, Python or curl.

#[path = "../e2e/everyday/task.rs"]
#[expect(dead_code, reason = "only the other tasks search and read the web")]
mod task;

use tomo_tests::*;

use self::task::{Desk, Task, bash, edit, one, online, play_all, read, write};

const PACKAGE: &str =
    r#"{"name": "app", "version": "1.0.0", "scripts": {"test": "node --test", "build": "node build.js"}}"#;

/// Keeps npm from every address but the test's own.
fn npm_project(desk: &Desk) {
    installed("npm", "Run `source .ci/install`");
    desk.world.write("package.json", PACKAGE);
    let registry = desk.docs.url("/");
    desk.world.write(".npmrc", format!("registry={registry}\naudit=false\nfund=false\nupdate-notifier=false\n"));
}

const TASKS: &[Task] = &[
    Task {
        name: "fix a bug and build with npm",
        questions: 2,
        script: |desk| {
            npm_project(desk);
            desk.world.write("double.js", "module.exports = n => n * 3\n");
            desk.world.write("double.test.js", "require('assert').equal(require('./double')(2), 4)\n");
            let steps = vec![
                bash("npm test").fails_with("6 == 4"),
                edit("double.js", "n * 3", "n * 2"),
                bash("npm test").shows("pass 1"),
                write("build.js", "require('fs').copyFileSync('double.js', 'dist.js')\n"),
                bash("npm run build && npm pack").shows("app-1.0.0.tgz"),
            ];
            one("Fix the test, then build a package.", steps)
        },
    },
    Task {
        name: "install a package with npm and use it",
        questions: 3,
        script: |desk| {
            npm_project(desk);
            let package = desk.world.home.join("package");
            desk.world.write(package.join("package.json"), r#"{"name": "shout", "version": "1.0.0"}"#);
            desk.world.write(package.join("index.js"), "module.exports = text => text.toUpperCase()\n");
            let version =
                json!({"name": "shout", "version": "1.0.0", "dist": {"tarball": desk.docs.url("/shout.tgz")}});
            let listing = json!({"name": "shout", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
            desk.world.write(desk.world.home.join("registry/shout"), listing.to_string());
            desk.shell("cd; tar czf registry/shout.tgz package");
            desk.serve(&desk.world.home.join("registry"));
            let steps = vec![
                online("npm view shout version").shows("1.0.0"),
                online("npm install shout").shows("added 1 package"),
                write("index.js", "console.log(require('shout')('hello'))\n"),
                bash("node index.js").shows("HELLO"),
                bash("npm ls").shows("shout@1.0.0"),
            ];
            one("Use the shout package.", steps)
        },
    },
    Task {
        name: "fix a bug with Python",
        questions: 2,
        script: |desk| {
            desk.world.write("double.py", "def double(n):\n    return n * 3\n");
            let test = "import unittest\nfrom double import double\n\nclass Test(unittest.TestCase):\n    \
                        def test_two(self):\n        self.assertEqual(double(2), 4)\n";
            let steps = vec![
                write("test_double.py", test),
                bash("python3 -m unittest").fails_with("6 != 4"),
                edit("double.py", "n * 3", "n + n + 0"),
                bash("python3 -m unittest 2>&1 | tail -n 1").shows("OK"),
            ];
            one("Write a test for double, and make it pass.", steps)
        },
    },
    Task {
        name: "make a virtual environment, analyse data and build with Python",
        questions: 2,
        script: |desk| {
            desk.world.write("spending.csv", "tea,3\nbread,4\n");
            let total = "import csv\nprint('total', sum(int(row[1]) for row in csv.reader(open('spending.csv'))))\n";
            let pool = "import multiprocessing as m\nprint(m.get_context('fork').Pool(2).map(abs, [-1, -2]))";
            let steps = vec![
                bash("python3 -m venv --without-pip .venv"),
                bash(&format!("source .venv/bin/activate && python - <<'END'\n{pool}\nEND")).shows("[1, 2]"),
                write("report/__main__.py", total),
                bash(".venv/bin/python -m zipapp report && .venv/bin/python report.pyz").shows("total 7"),
            ];
            one("Build a program that totals my spending.", steps)
        },
    },
    Task {
        name: "download data with curl, and report on it",
        questions: 3,
        script: |desk| {
            installed("curl", "Run `source .ci/install`");
            desk.world.write(desk.world.home.join("site/rain.csv"), "mon,3\ntue,4\n");
            desk.serve(&desk.world.home.join("site"));
            let url = desk.docs.url("/rain.csv");
            let steps = vec![
                online(&format!("curl -sSf {url} | head -n 1")).shows("mon,3"),
                online(&format!("mkdir -p data && curl -sSfo data/rain.csv {url}")),
                read("data/rain.csv").shows("tue,4"),
                bash("cut -d, -f2 data/rain.csv | paste -sd+ -").shows("3+4"),
                write("rain.md", "7 mm fell.\n"),
            ];
            one(&format!("Download {url} and write up the total."), steps)
        },
    },
    Task {
        name: "start a local server and try it",
        questions: 2,
        script: |_| {
            let serve = "import http.server as h\nserver = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)\n\
                         open('port', 'w').write(str(server.server_port))\nserver.serve_forever()\n";
            let steps = vec![
                write("index.html", "<h1>Welcome</h1>\n"),
                write("serve.py", serve),
                bash("python3 serve.py >server.log 2>&1 &"),
                bash("until test -s port; do sleep 0.05; done; curl -sSf \"http://127.0.0.1:$(cat port)/\"")
                    .shows("Welcome"),
            ];
            one("Make a home page and check that it is served.", steps)
        },
    },
];

#[test]
fn work_with_npm_python_and_curl_asks_once_for_each_kind_of_effect() {
    installed("python3", "Install Python 3.11 or later");
    play_all(TASKS);
}
