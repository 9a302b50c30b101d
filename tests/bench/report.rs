//! The benchmark's lines: what was measured, the target, and whether it was met.

use std::time::Duration;

use tomo_tests::binary;

pub fn header() {
    let cores = std::thread::available_parallelism().unwrap();
    println!("{}, {cores} cores. A MB is 1,000,000 bytes.\n", binary("tomod").display());
    row("", "measured", "target", "");
}

fn row(work: &str, measured: &str, target: &str, verdict: &str) {
    println!("{}", format!("  {work:<44} {measured:<44} {target:<10} {verdict}").trim_end());
}

fn judge(work: &str, measured: &str, target: &str, met: bool) {
    row(work, measured, &format!("≤ {target}"), if met { "met" } else { "MISSED" });
}

/// A figure that has no target.
pub fn note(work: &str, measured: &str) {
    row(work, measured, "", "");
}

pub fn time(work: &str, ours: Duration, (name, yardstick): (&str, Duration), most: f64) {
    ratio(work, ours.div_duration_f64(yardstick), &format!("{ours:.2?}; {name} {yardstick:.2?}"), most);
}

pub fn ratio(work: &str, ratio: f64, parts: &str, most: f64) {
    judge(work, &format!("{ratio:.2}× ({parts})"), &format!("{most:.2}×"), ratio <= most);
}

pub fn size(work: &str, bytes: u64, most_megabytes: f64) {
    judge(work, &megabytes(bytes), &format!("{most_megabytes} MB"), bytes as f64 <= most_megabytes * 1e6);
}

pub fn count(work: &str, count: usize, most: usize) {
    judge(work, &count.to_string(), &most.to_string(), count <= most);
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.2} MB", bytes as f64 / 1e6)
}
