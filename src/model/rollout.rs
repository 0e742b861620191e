//! Steps a model through a forecast, and leaves out the work that nobody asked for.

use ndarray::{Array3, Array4, Axis, Zip};
use rayon::prelude::*;

use super::{Bundle, Cancel, Model, Step, Trajectory};
use crate::{
    error::Result,
    ocean::{Date, State, Variable},
};

/// What a forecast has to give.
pub struct Order<'a> {
    /// Ascending, from 1.
    pub leads: &'a [usize],
    pub variables: &'a [Variable],
    pub routing: bool,
}

/// One of the leads that were ordered.
pub struct Lead {
    pub lead: usize,
    /// In the model's layout. Only the variables that were ordered are sure to be there.
    pub state: State,
    pub routing: Option<Routing>,
}

/// What a mixture of experts chose in one step. Tokens are the patches that hold sea, row by row.
pub struct Routing {
    /// By stage, target, token and expert.
    pub probabilities: Array4<f32>,
    /// The same, renormalised over the selected experts, and 0 for the others.
    pub weights: Array4<f32>,
    /// By target, source and token.
    pub sources: Array3<f32>,
}

/// A forecast under way. It holds one history, so memory is flat in the horizon.
pub struct Forecast<'a> {
    model: &'a Model,
    trajectory: Box<dyn Trajectory + Send + 'a>,
    order: Order<'a>,
    start: Date,
    sea_level_offset: f32,
    done: usize,
}

/// A forecast between two steps. Going on from it gives the same bits as never stopping.
pub struct Snapshot {
    pub start: Date,
    pub done: usize,
    /// The states are on the training data's datum, this far below the user's.
    pub sea_level_offset: f32,
    pub history: Vec<Array3<f32>>,
    /// What the block under way has set aside for the next history.
    pub kept: Vec<Array3<f32>>,
}

impl Snapshot {
    /// `history` runs from the oldest state to the initial one.
    pub fn initial(bundle: &Bundle, history: Vec<State>) -> Result<Self> {
        let initial = history.last().expect("a history ends with the initial state");
        let (start, sea_level_offset) = (initial.date, bundle.sea_level_offset(initial)?.unwrap_or(0.0));
        let lowered = history.into_iter().map(|mut state| {
            state.raise_sea_level(&bundle.manifest.layout, -sea_level_offset);
            state.values
        });
        Ok(Self { start, done: 0, sea_level_offset, history: lowered.collect(), kept: Vec::new() })
    }
}

impl<'a> Forecast<'a> {
    pub fn resume(model: &'a Model, snapshot: Snapshot, order: Order<'a>) -> Result<Self> {
        let Snapshot { start, done, sea_level_offset, history, kept } = snapshot;
        let trajectory = model.threads.install(|| model.execution.begin(history, kept))?;
        Ok(Self { model, trajectory, order, start, sea_level_offset, done })
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        let [history, kept] = self.trajectory.states()?;
        Ok(Snapshot {
            start: self.start,
            done: self.done,
            sea_level_offset: self.sea_level_offset,
            history,
            kept,
        })
    }

    /// Takes the next step, with its `forcing` if the model has any. `None` if that lead was not ordered.
    pub fn step(&mut self, forcing: Option<Array3<f32>>, cancel: &Cancel) -> Result<Option<Lead>> {
        self.done += 1;
        self.model.threads.install(|| self.take(self.done, forcing, cancel))
    }

    fn take(&mut self, number: usize, forcing: Option<Array3<f32>>, cancel: &Cancel) -> Result<Option<Lead>> {
        let (manifest, last) = (&self.model.bundle.manifest, self.order.leads.last().copied().unwrap_or(0));
        let block = manifest.block_length();
        let lead = (number - 1) % block + 1;
        let ordered = self.order.leads.binary_search(&number).is_ok();
        let starts_next_block = number - lead + block < last && lead + manifest.history > block;
        if !ordered && !starts_next_block {
            return Ok(None);
        }

        let date_at = |steps: usize| manifest.layout.cadence.advance(self.start, steps as i32);
        let step = Step {
            lead,
            from: date_at(number - lead),
            date: date_at(number),
            forcing,
            variables: if starts_next_block { &manifest.layout.variables } else { self.order.variables },
            routing: ordered && self.order.routing,
        };
        let (date, variables) = (step.date, step.variables);
        let (values, routing) = self.trajectory.predict(step, cancel)?;
        let mut state = State { date, values };
        self.check_finite(&mut state, variables, number)?;
        if starts_next_block {
            self.trajectory.keep()?;
            if lead == block {
                self.trajectory.advance()?;
            }
        }
        state.raise_sea_level(&manifest.layout, self.sea_level_offset);
        Ok(ordered.then_some(Lead { lead: number, state, routing }))
    }

    /// Also blanks the land, where a graph may give anything.
    fn check_finite(&self, state: &mut State, variables: &[Variable], step: usize) -> Result<()> {
        let (channels, wet) = (self.model.bundle.manifest.layout.channels(), self.model.bundle.wet()?);
        ensure!(
            state.values.dim() == wet.dim(),
            Internal,
            "the model gave the shape {:?}, not {:?}",
            state.values.dim(),
            wet.dim()
        );
        let fields = state.values.axis_iter_mut(Axis(0)).into_par_iter().zip(wet.outer_iter()).zip(&channels);
        let broken = fields.map(|((field, wet), channel)| {
            variables.contains(&channel.variable)
                && Zip::from(field).and(wet).fold(false, |broken, value, &wet| {
                    *value = if wet { *value } else { f32::NAN };
                    broken | (wet & !value.is_finite())
                })
        });
        match broken.position_first(|broken| broken) {
            Some(channel) => {
                bail!(Internal, "the model gave NaN or infinity for {} at step {step}", channels[channel])
            }
            None => Ok(()),
        }
    }
}
