//! What a server and its worker process say to each other, a line of JSON at a time.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    error::Error,
    model::{Provider, RuntimeSettings},
    tasks::forecast::{Outcome, Plan},
};

#[derive(Serialize, Deserialize)]
pub enum Instruction {
    Begin {
        bundle: PathBuf,
        runtime: RuntimeSettings,
        job: Job,
    },
    /// These two answer [`Report::Stored`].
    Continue,
    Pause,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    Trial,
    Run { plan: Box<Plan>, folder: String, done: usize },
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Passed {
        provider: Provider,
        why_not_cuda: Option<String>,
        step_seconds: f64,
        peak_bytes: u64,
    },
    /// The model is loaded, and the run is about to take a step.
    Ready,
    /// The fields and a checkpoint are stored up to `done`. The seconds are those of each step since the last report.
    Stored {
        done: usize,
        seconds: Vec<f64>,
    },
    Finished {
        outcome: Outcome,
        seconds: Vec<f64>,
    },
    Failed(Error),
}
