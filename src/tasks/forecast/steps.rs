//! Takes a staged forecast's steps, counted through all of its members.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::{FORCING, INITIAL, Plan, forcing::Forcing};
use crate::{
    error::Result,
    model::{Cancel, Forecast, Lead, Model, Order, Perturbations, Snapshot},
    store::{FieldStore, Folder},
};

pub struct Steps<'a> {
    model: &'a Model,
    plan: &'a Plan,
    done: usize,
    /// That of the member in hand. `None` between two.
    forecast: Option<Forecast<'a>>,
    perturbations: Option<&'a Perturbations<'a>>,
    initial: FieldStore,
    forcing: Forcing<'a>,
    last_snapshot: Instant,
}

/// A step that is yet to be stored.
pub struct Made {
    pub done: usize,
    pub member: usize,
    pub seconds: f64,
    pub lead: Option<Lead>,
    pub snapshot: Option<Snapshot>,
}

impl<'a> Steps<'a> {
    /// `snapshot` was taken when `done` steps were.
    pub fn new(
        model: &'a Model,
        plan: &'a Plan,
        folder: &Folder,
        perturbations: Option<&'a Perturbations<'a>>,
        (done, snapshot): (usize, Option<Snapshot>),
    ) -> Result<Self> {
        let under_way = snapshot.filter(|snapshot| snapshot.done < plan.outputs.steps);
        Ok(Self {
            model,
            plan,
            done,
            forecast: under_way.map(|snapshot| Forecast::resume(model, snapshot, order(plan))).transpose()?,
            perturbations,
            initial: FieldStore::open(&folder.join(INITIAL))?,
            forcing: Forcing::open(&model.bundle, &folder.join(FORCING))?,
            last_snapshot: Instant::now(),
        })
    }

    pub fn are_left(&self) -> bool {
        self.done < self.plan.outputs.all_steps()
    }

    /// With a snapshot if steps are left, and the last one is older than `snapshot_every`.
    pub fn take(&mut self, snapshot_every: Duration, cancel: &Cancel) -> Result<Made> {
        let (manifest, steps) = (&self.model.bundle.manifest, self.plan.outputs.steps);
        let (member, step) = (self.done / steps, self.done % steps + 1);
        if step == 1 {
            self.forecast = None;
            let mut history: Vec<_> =
                (0..manifest.history).map(|time| self.initial.read(time)).try_collect()?;
            self.perturbations
                .iter()
                .try_for_each(|perturbations| perturbations.perturb_history(member, &mut history))?;
            self.forecast = Some(self.model.forecast(history, order(self.plan))?);
        }
        self.done += 1;
        let (are_left, began) = (self.are_left(), Instant::now());
        let forecast = self.forecast.as_mut().expect("a member is under way");
        let forcing = self.forcing.on(self.plan.date_at(&manifest.layout, manifest.forcing_lead(step)))?;
        let (lead, seconds) = (forecast.step(forcing, cancel)?, began.elapsed().as_secs_f64());
        let due = are_left && self.last_snapshot.elapsed() >= snapshot_every;
        let snapshot = due.then(|| forecast.snapshot()).transpose()?;
        if due {
            self.last_snapshot = Instant::now();
        }
        Ok(Made { done: self.done, member, seconds, lead, snapshot })
    }
}

fn order(plan: &Plan) -> Order<'_> {
    Order { leads: &plan.outputs.leads, variables: &plan.outputs.variables, routing: plan.outputs.routing }
}
