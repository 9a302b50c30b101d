//! tomo's behaviour as its users and clients see it, through the real binaries.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod approvals;
mod audit;
mod backup;
mod bash;
mod coding;
mod commands;
mod config;
mod context;
mod crashes;
mod daemon;
mod doctor;
mod environment;
mod fakes;
mod files;
mod gate;
mod grep;
mod images;
mod ledger;
mod policy;
mod prompt;
mod providers;
mod secrets;
mod sessions;
mod socket;
mod streams;
mod subscriptions;
mod terminal;
mod trust;
mod turns;
mod undo_command;
mod watch;
