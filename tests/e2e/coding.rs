//! The main job: a model fixes a failing test in a real project.

use tomo_tests::*;

const SOURCE: &str = "\
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / (values.len() + 1) as f64
}

#[test]
fn mean_of_two_and_four_is_three() {
    assert_eq!(mean(&[2.0, 4.0]), 3.0);
}
";
const TASK: &str = "Fix the failing test.";
const REPORT: &str = "The mean divided by one too many. The tests pass now.";

/// The model takes each step only if the last result shows what a real one would need to see.
fn prepare(world: &World) {
    world.write("Cargo.toml", "[package]\nname = \"stats\"\nedition = \"2024\"\n[lib]\ndoctest = false\n[workspace]\n");
    world.write("src/lib.rs", SOURCE);
    world.model.answer(|request| {
        let run_tests = || Reply::bash("cargo test --offline");
        let fix = json!({"path": "src/lib.rs", "old_string": "(values.len() + 1)", "new_string": "values.len()"});
        let reply = match request.results()[..] {
            [] => run_tests(),
            [tests] if tests.contains("mean_of_two_and_four_is_three ... FAILED") => {
                Reply::call("grep", json!({"pattern": "fn mean"})).and_call("read", json!({"path": "src/lib.rs"}))
            }
            [_, found, file] if found.contains("src/lib.rs") && file.contains("values.len() + 1") => {
                Reply::text("The divisor is off by one.").and_call("edit", fix)
            }
            [_, _, _, _edited] => run_tests(),
            [_, _, _, _, tests] if tests.contains("test result: ok. 1 passed") => Reply::text(REPORT),
            ref results => Reply::text(format!("I am lost: {results:#?}")),
        };
        reply.thinking("One step at a time.")
    });
}

fn assert_fixed(world: &World) {
    assert_eq!(world.read("src/lib.rs"), SOURCE.replace("(values.len() + 1)", "values.len()"));
    world.model.requests().windows(2).for_each(|pair| pair[1].assert_extends(&pair[0]));
}

#[test]
fn a_failing_test_is_fixed_from_the_command_line() {
    for world in World::each_dialect() {
        prepare(&world);
        let ran = world.run(["-p", TASK, "--permission", "auto-all"]).ok();
        ran.stdout.assert_has(REPORT).assert_lacks("[bash");
        ran.stderr.assert_has("[bash] cargo test --offline").assert_has("[bash failed]").assert_has("[bash done]");
        ran.stderr.assert_has("[edit] src/lib.rs").assert_has("[edit done]");
        assert_fixed(&world);
    }
}

#[test]
fn a_failing_test_is_fixed_through_json_lines_with_each_change_approved() {
    for world in World::each_dialect() {
        prepare(&world);
        let mut turn = world.start(json!({"text": TASK}));
        let asked = [(); 3].map(|()| turn.answer("once")["tool"].take());
        assert_eq!(asked, ["bash", "edit", "bash"]);
        let outcome = turn.rpc.call("turn.wait", json!({"turn": turn.id}));
        assert_eq!((&outcome["status"], &outcome["text"]), (&json!("completed"), &json!(REPORT)));
        assert_eq!(turn.end().outcomes(), ["failed", "done", "done", "done", "done"]);
        assert_fixed(&world);
    }
}
