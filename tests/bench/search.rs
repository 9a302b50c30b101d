//! The `grep` tool against ripgrep.

use tomo_tests::*;

use crate::measure::{alternate, cost, quick_world, wall_time};
use crate::report;

const PATTERN: &str = r"fn needle_\w+";

/// The tool's time is that of a whole turn, so it includes two requests to the model.
pub fn grep() {
    let (world, rg) = (quick_world(), installed("rg", "Run `apt-get install ripgrep`"));
    world.write(".gitignore", "target/\n*.log\n");
    for file in 0..50_000 {
        let name = if file % 5000 == 0 { "needle" } else { "ordinary" };
        let source =
            format!("fn {name}_{file}() {{\n{}}}\n", "    let total = values.iter().sum::<u64>();\n".repeat(24));
        world.write(format!("crate-{}/module-{}/{file}.rs", file / 1000, file / 50), source);
    }
    let search = || assert_eq!(world.call("grep", json!({"pattern": PATTERN})).done().matches("fn needle").count(), 10);
    let (ours, ripgrep) =
        alternate(11, || wall_time(search), || cost(world.program(&rg, ["-n", PATTERN, "."]), "needle"));
    report::time("50,000 files, wall", ours.wall, ("rg", ripgrep.wall), 1.2);
}
