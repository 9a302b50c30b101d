//! The commands that run no turn, one file for each thing that they act on.

pub mod about;
pub mod backup;
pub mod config;
pub mod daemon;
pub mod doctor;
mod logs;
mod markdown;
pub mod onboard;
pub mod rpc;
pub mod sessions;
