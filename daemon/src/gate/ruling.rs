//! A decision with its reason, and how the decisions about a call's several effects combine.

use tomo_protocol::Verdict;

use crate::model::{Exposure, Grant};

#[derive(Debug, Clone)]
pub struct Ruling {
    pub verdict: Verdict,
    pub reason: String,
    /// For a question: what a `session` or `always` answer would grant.
    pub covers: Vec<Cover>,
    /// For a question: the exposure that such an answer settles.
    pub settles: Exposure,
    /// For a question: who besides the owner may answer it.
    pub answerer: Answerer,
}

/// An answer covers more when it lasts only for the session.
#[derive(Debug, Clone, PartialEq)]
pub struct Cover {
    pub session: Grant,
    pub always: Grant,
}

/// From the most to the least willing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answerer {
    /// The call is contained, so `auto-edit` and `auto-all` say yes.
    AutoEdit,
    AutoAll,
    /// A label raised the question.
    OwnerOnly,
}

impl Cover {
    pub fn only(grant: Grant) -> Self {
        Self { session: grant.clone(), always: grant }
    }
}

impl Ruling {
    pub fn of(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            covers: Vec::new(),
            settles: Exposure::None,
            answerer: Answerer::AutoAll,
        }
    }

    /// The stricter of the two. Two questions become one, whose answer covers both.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        if other.verdict > self.verdict {
            return other;
        }
        if other.verdict == Verdict::Ask && self.verdict == Verdict::Ask {
            self.answerer = self.answerer.max(other.answerer);
            self.settles = self.settles.max(other.settles);
            for clause in other.reason.split("; ") {
                if !self.reason.contains(clause) {
                    self.reason = format!("{}; {clause}", self.reason);
                }
            }
            let more: Vec<_> = other.covers.into_iter().filter(|cover| !self.covers.contains(cover)).collect();
            self.covers.extend(more);
        }
        self
    }

    /// What `pick` takes from each cover, for a person to read.
    pub fn describe(&self, pick: impl Fn(&Cover) -> &Grant) -> String {
        let mut grants = Vec::new();
        for grant in self.covers.iter().map(|cover| pick(cover).to_string()) {
            if !grants.contains(&grant) {
                grants.push(grant);
            }
        }
        grants.join(", ")
    }
}
