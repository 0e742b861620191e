//! Steps from a made-up state, which show that a bundle runs on this machine.

use std::time::{Duration, Instant};

use itertools::Itertools;
use ndarray::Zip;

use super::{Bundle, Cancel, Model, Order};
use crate::{
    error::Result,
    ocean::{Date, State},
};

pub struct Trial {
    pub initial: State,
    pub states: Vec<State>,
    /// Of the steps alone.
    pub time: Duration,
}

impl Bundle {
    /// Its climatology, or else each channel's mean.
    pub fn typical_state(&self, date: Date) -> Result<State> {
        if self.has_climatology() {
            return self.normal_state(date);
        }
        let means = Zip::indexed(self.wet()?).par_map_collect(|(channel, _, _), &wet| match wet {
            true => self.manifest.statistics[channel].mean as f32,
            false => f32::NAN,
        });
        Ok(State { date, values: means })
    }

    /// The first lead, and the first that starts from the network's own output, or else the last.
    pub fn telling_leads(&self) -> Vec<usize> {
        [1, self.manifest.horizon.min(self.manifest.block_length() + 1)].into_iter().dedup().collect()
    }
}

impl Model {
    /// From a typical state. A `seed` roughens it by a step's usual change, so that no two cells are alike.
    pub fn trial(&self, leads: &[usize], seed: Option<u64>, cancel: &Cancel) -> Result<Trial> {
        let (bundle, manifest) = (&self.bundle, &self.bundle.manifest);
        let date = |steps| manifest.layout.cadence.advance(Date::default(), steps);
        let mut history: Vec<_> =
            (1 - manifest.history as i32..=0).map(|steps| bundle.typical_state(date(steps))).try_collect()?;
        if let Some(mut random) = seed.map(fastrand::Rng::with_seed) {
            let fields =
                history.iter_mut().flat_map(|state| state.values.outer_iter_mut().zip(&manifest.statistics));
            for (mut field, channel) in fields {
                field.map_inplace(|value| *value += channel.change as f32 * (2.0 * random.f32() - 1.0));
            }
        }
        let initial = history.last().expect("a history has a state").clone();
        let order =
            Order { leads, variables: &manifest.layout.variables, routing: manifest.experts.is_some() };
        let mut forecast = self.forecast(history, order)?;
        let (began, mut states) = (Instant::now(), Vec::new());
        for step in 1..=leads.last().copied().unwrap_or(0) {
            let forcing = (!manifest.forcing.is_empty()).then(|| bundle.normal_forcing(date(step as i32)));
            let lead = forecast
                .step(forcing.transpose()?, cancel)
                .map_err(|error| error.within("its trial step"))?;
            states.extend(lead.map(|lead| lead.state));
        }
        Ok(Trial { initial, states, time: began.elapsed() })
    }
}

impl Trial {
    /// The worst over leads and channels, as a share of the spread of the `expected` increments. What single precision
    /// loses in storing each step is not counted.
    pub fn difference_from(&self, expected: &Self, leads: &[usize]) -> f64 {
        let mut worst = 0.0f64;
        for ((own, other), lead) in self.states.iter().zip(&expected.states).zip(leads) {
            let fields = own.values.outer_iter().zip(other.values.outer_iter());
            for ((own, other), initial) in fields.zip(expected.initial.values.outer_iter()) {
                let at_sea = || itertools::izip!(own, other, initial).filter(|(_, other, _)| !other.is_nan());
                let increments: ndarray::Array1<_> =
                    at_sea().map(|(_, other, start)| f64::from(other - start)).collect();
                let [error, size] = at_sea().fold([0f32; 2], |[error, size], (own, other, _)| {
                    [error.max((own - other).abs()), size.max(other.abs())]
                });
                let excess = error - (lead + 1) as f32 * f32::EPSILON * size;
                if excess > 0.0 && increments.len() > 1 {
                    worst = worst.max(f64::from(excess) / increments.std(0.0).max(1e-30));
                }
            }
        }
        worst
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;

    #[test]
    fn a_difference_is_a_share_of_the_increments_spread() {
        let state = |values: [f32; 3]| State {
            date: Date::default(),
            values: Array3::from_shape_fn((1, 1, 3), |(.., cell)| values[cell]),
        };
        let trial = |next| Trial {
            initial: state([1.0, 1.0, f32::NAN]),
            states: vec![state(next)],
            time: Duration::ZERO,
        };
        let expected = trial([-1.0, 3.0, f32::NAN]);
        assert!((trial([-1.0, 3.5, f32::NAN]).difference_from(&expected, &[1]) - 0.25).abs() < 1e-6);
        assert_eq!(trial([-1.0, 3f32.next_up(), f32::NAN]).difference_from(&expected, &[1]), 0.0);
    }
}
