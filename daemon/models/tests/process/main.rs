//! The real binary, with tiny models that the tests write and a hub on loopback.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod arithmetic;
mod chat;
mod child;
mod download;
mod hub;
mod lifetime;
mod tiny;
