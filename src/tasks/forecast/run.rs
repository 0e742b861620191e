//! Runs a staged forecast. Each step is stored while the next is computed.

use std::{ops::ControlFlow, sync::mpsc, thread, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Plan, checkpoint, record::Recorder, steps::Steps};
use crate::{
    error::Result,
    model::{Cancel, Model, Perturbations, Provider},
    store::Folder,
    tasks::timed,
    verify::{Index, Score},
};

/// How a forecast went.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Outcome {
    /// That of its last step.
    pub provider: Provider,
    /// The network's time for each step.
    pub step_seconds: Vec<f64>,
    /// The model's (an ensemble's mean's) and the baselines', for each lead that the reference covers.
    pub scores: Vec<Score>,
    /// For each lead, where the fields have `tos` and the model has a climatology.
    pub indices: Vec<Index>,
}

pub struct Turn {
    /// The steps that were done before, and have a checkpoint.
    pub after: usize,
    pub checkpoint_every: Duration,
}

pub enum Event {
    /// The first step is about to be taken.
    Ready,
    Stored {
        done: usize,
        checkpoint: bool,
    },
}

/// From start to end. Calls `stored` with the number of steps done, after each.
pub fn run(
    model: &Model,
    plan: &Plan,
    folder: &Folder,
    cancel: &Cancel,
    stored: impl Fn(usize),
) -> Result<Outcome> {
    let whole = Turn { after: 0, checkpoint_every: Duration::MAX };
    let outcome = run_turn(model, plan, folder, &whole, cancel, |event| {
        if let Event::Stored { done, .. } = event {
            stored(done);
        }
        Ok(ControlFlow::Continue(()))
    });
    Ok(outcome?.expect("it was not paused"))
}

/// `None` if `tell` paused it. A pause or an error cancels the step that is under way.
pub fn run_turn(
    model: &Model,
    plan: &Plan,
    folder: &Folder,
    turn: &Turn,
    cancel: &Cancel,
    mut tell: impl FnMut(Event) -> Result<ControlFlow<()>>,
) -> Result<Option<Outcome>> {
    let noise =
        plan.outputs.ensemble.map(|ensemble| Perturbations::new(&model.bundle, ensemble.seed, plan.start));
    let noise = noise.transpose()?;
    let saved = (turn.after > 0).then(|| checkpoint::load(folder, plan.start, turn.after));
    let (snapshot, gathered) = saved.transpose()?.unzip();
    let mut steps = Steps::new(model, plan, folder, noise.as_ref(), (turn.after, snapshot))?;
    let mut recorder = Recorder::new(model, plan, folder, noise.as_ref(), gathered)?;
    if tell(Event::Ready)?.is_break() {
        return Ok(None);
    }

    thread::scope(|scope| {
        // With no room to queue, the network is at most one step ahead.
        let (sender, made) = mpsc::sync_channel(0);
        scope.spawn(move || {
            while steps.are_left() {
                let step = steps.take(turn.checkpoint_every, cancel);
                let failed = step.is_err();
                if sender.send(step).is_err() || failed {
                    break;
                }
            }
        });
        let record_all = || {
            for step in made {
                let step = step?;
                let (done, checkpoint) = (step.done, step.snapshot.is_some());
                timed("storing", || recorder.record(step))?;
                if tell(Event::Stored { done, checkpoint })?.is_break() {
                    return Ok(None);
                }
            }
            recorder.finish().map(Some)
        };
        let outcome = record_all();
        if !matches!(outcome, Ok(Some(_))) {
            cancel.request();
        }
        outcome
    })
}
