//! Plays an ordinary task under the default config, with an owner who answers `session`.

use std::collections::HashSet;
use std::path::Path;

use tomo_tests::*;

use crate::owner::answer_all;

/// The person's messages, each with the calls that it leads to.
type Messages = Vec<(String, Vec<Step>)>;

pub struct Task {
    pub name: &'static str,
    /// How many questions the whole task raises.
    pub questions: usize,
    /// Sets the scene too.
    pub script: fn(&Desk) -> Messages,
}

/// A world with a search engine and two web sites, which are all that the config adds to the defaults.
pub struct Desk {
    pub world: World,
    pub search: SearchEngine,
    pub docs: Site,
    pub blog: Site,
}

/// One call, and what it must come to.
pub struct Step {
    tool: &'static str,
    arguments: Value,
    outcome: &'static str,
    shows: &'static str,
}

pub fn call(tool: &'static str, arguments: Value) -> Step {
    Step { tool, arguments, outcome: "done", shows: "" }
}

pub fn bash(command: &str) -> Step {
    call("bash", json!({"command": command}))
}

pub fn online(command: &str) -> Step {
    call("bash", json!({"command": command, "access": "network"}))
}

pub fn read(path: &str) -> Step {
    call("read", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> Step {
    call("write", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Step {
    call("edit", json!({"path": path, "old_string": old, "new_string": new}))
}

/// A task of one message.
pub fn one(text: &str, steps: Vec<Step>) -> Messages {
    vec![(text.into(), steps)]
}

impl Step {
    pub fn shows(self, text: &'static str) -> Self {
        Self { shows: text, ..self }
    }

    /// For the failure that a task sets out to mend.
    pub fn fails_with(self, text: &'static str) -> Self {
        Self { outcome: "failed", ..self.shows(text) }
    }

    /// Two questions with the same kind would be the same question to the person.
    fn kind(&self, question: &Value) -> String {
        let host = self.arguments["url"].as_str().and_then(|url| url.split('/').nth(2));
        let is_outside = self.arguments["path"].as_str().is_some_and(|path| path.starts_with('~'));
        json!([question["class"], self.arguments["access"], host, is_outside]).to_string()
    }
}

impl Desk {
    fn new() -> Self {
        let (world, search, docs, blog) =
            (World::new(), SearchEngine::new(Engine::DuckDuckGo), Site::new(), Site::new());
        let (engine, listed) = (search.settings(), json!([docs.address(), blog.address()]));
        world.configure(&format!("internet: {{{engine}, allow_private: {listed}}}\n"));
        world.write(world.home.join(".gitconfig"), "[user]\nname = Owner\nemail = owner@example.test\n");
        Self { world, search, docs, blog }
    }

    /// Puts a folder's files on the `docs` site.
    pub fn serve(&self, folder: &Path) {
        for file in files_under(folder).iter().filter(|path| path.is_file()) {
            let path = format!("/{}", file.strip_prefix(folder).unwrap().display());
            self.docs.page(&path, Page::untyped(std::fs::read(file).unwrap()));
        }
    }

    /// Something that the person did before the task.
    pub fn shell(&self, command: &str) {
        self.world.program("sh", ["-ec", command]).run().ok();
    }
}

impl Task {
    fn play(&self) -> Vec<String> {
        let desk = Desk::new();
        let (mut asked, mut kinds) = (Vec::new(), HashSet::new());
        for (text, steps) in (self.script)(&desk) {
            let calls = steps.iter().map(|step| Reply::call(step.tool, step.arguments.clone()));
            desk.world.model.script(calls.chain([Reply::text("Done.")]));
            let answered = answer_all(desk.world.start(json!({"text": text})), "session");
            assert_eq!(answered.results.len(), steps.len());
            for (step, result) in steps.iter().zip(&answered.results) {
                assert_eq!(result["outcome"], step.outcome, "{}: {}", step.arguments, result["output"].as_text());
                result["output"].assert_has(step.shows);
                for question in answered.questions.iter().filter(|question| question["call"] == result["call"]) {
                    asked.push(format!("{}: {}", question["summary"].as_text(), question["reason"].as_text()));
                    assert!(kinds.insert(step.kind(question)), "it asked twice for one kind of effect: {asked:#?}");
                }
            }
        }
        asked
    }
}

/// Plays every task, even after one has failed, and prints how many questions each raised.
pub fn play_all(tasks: &[Task]) {
    let fails = |task: &&Task| {
        let played = std::panic::catch_unwind(|| {
            let asked = task.play();
            println!("{} questions: {}", asked.len(), task.name);
            assert_eq!(asked.len(), task.questions, "{asked:#?}");
        });
        played.inspect_err(|_| println!("that failure was in: {}\n", task.name)).is_err()
    };
    let failed: Vec<_> = tasks.iter().filter(fails).map(|task| task.name).collect();
    assert_eq!(failed, [""; 0]);
}
