//! What sets an ensemble's members apart: noise in the initial state, and noise the size of the model's own errors.
//!
//! Members come in pairs of opposite sign, so the noise hardly moves their mean. All of it follows from the seed, the
//! start, the member and the lead, so a run that resumes needs no state for it.

mod calibration;
mod noise;

use std::sync::Arc;

use itertools::Itertools;
use moka::sync::Cache;
use ndarray::{Array1, Array2, ArrayView2, Axis, Ix4, Zip, s};
use rayon::prelude::*;

pub use self::calibration::Calibration;
use self::noise::Noise;
use super::{Bundle, bundle::Statics};
use crate::{
    error::Result,
    ocean::{Date, Pyramid, State, Variable, units::Quantity},
};

/// A bundle's file of its errors.
pub const ERRORS: &str = "errors.nc";
/// The most cells in a map of errors.
const MAP_CELLS: usize = 4_096;
const SIZES_BYTES: usize = 64 << 20;
/// The initial noise, as a share of the error after one step; without known errors, of the change in one step.
const INITIAL_SHARE: f32 = 0.5;

pub struct Perturbations<'a> {
    bundle: &'a Bundle,
    errors: Option<Statics>,
    /// For each variable.
    noises: Vec<Noise>,
    seed: [u64; 2],
    /// The noise's size on the model's grid, by lead and channel. All members have the same.
    sizes: Cache<(Option<usize>, usize), Arc<Array2<f32>>>,
}

impl Bundle {
    pub fn knows_its_errors(&self) -> bool {
        self.manifest.checksums.contains_key(ERRORS)
    }

    pub fn knows_its_changes(&self) -> bool {
        self.manifest.statistics.iter().any(|channel| channel.change > 0.0)
    }

    /// For each variable, of its top level.
    fn pyramids(&self) -> Result<Vec<Pyramid>> {
        let (layout, wet) = (&self.manifest.layout, self.wet()?);
        let top = |&variable: &Variable| wet.index_axis(Axis(0), layout.channels_of(variable).start);
        Ok(layout.variables.iter().map(|variable| Pyramid::new(top(variable), layout.grid.wraps())).collect())
    }
}

impl<'a> Perturbations<'a> {
    pub fn new(bundle: &'a Bundle, seed: u32, start: Date) -> Result<Self> {
        let errors = bundle.knows_its_errors().then(|| bundle.arrays_in(ERRORS)).transpose()?;
        let pyramids = bundle.pyramids()?.into_iter();
        let noises = match &errors {
            Some(errors) => {
                let amplitudes: Array2<f32> = errors.read("amplitude", |value| value as f32)?;
                let memories: Array1<f32> = errors.read("memory", |value| value as f32)?;
                let expected = (pyramids.len(), pyramids.as_slice()[0].scales());
                ensure!(
                    amplitudes.dim() == expected && memories.len() == expected.0,
                    Internal,
                    "{ERRORS} is for another layout"
                );
                let parts = pyramids.zip(amplitudes.rows()).zip(memories);
                parts
                    .map(|((pyramid, amplitudes), memory)| Noise {
                        pyramid,
                        amplitudes: amplitudes.to_vec(),
                        memory,
                    })
                    .collect()
            }
            None => pyramids.map(Noise::of_eddies).collect(),
        };
        let (_, rows, columns) = bundle.manifest.layout.shape();
        let sizes = Cache::new((SIZES_BYTES / size_of::<f32>() / (rows * columns)) as u64);
        Ok(Self { bundle, errors, noises, seed: [seed.into(), start.to_epoch_days() as u64], sizes })
    }

    /// Every state of the history gets the same noise, which would otherwise pass for a trend.
    pub fn perturb_history(&self, member: usize, history: &mut [State]) -> Result<()> {
        self.add(member, None, &self.bundle.manifest.layout.variables, history)
    }

    /// It goes into the output alone. The model would only damp it away.
    pub fn add_errors(
        &self,
        member: usize,
        lead: usize,
        variables: &[Variable],
        state: &mut State,
    ) -> Result<()> {
        match self.errors {
            Some(_) => self.add(member, Some(lead), variables, std::slice::from_mut(state)),
            None => Ok(()),
        }
    }

    /// One pattern for all of a variable's levels, times each level's size.
    fn add(
        &self,
        member: usize,
        lead: Option<usize>,
        variables: &[Variable],
        states: &mut [State],
    ) -> Result<()> {
        let (layout, sign) =
            (&self.bundle.manifest.layout, if member.is_multiple_of(2) { 1.0 } else { -1.0 });
        let wanted = layout.variables.iter().enumerate().filter(|(_, variable)| variables.contains(variable));
        let patterns = wanted.collect_vec().into_par_iter().map(|(number, &variable)| {
            let stream = [self.seed[0], self.seed[1], member as u64 / 2, number as u64];
            (variable, &self.noises[number], self.noises[number].at(stream, lead))
        });
        for (variable, noise, pattern) in patterns.collect::<Vec<_>>() {
            let channels = layout.channels_of(variable);
            for state in &mut *states {
                let mut fields = state.values.slice_axis_mut(Axis(0), channels.clone().into());
                fields.outer_iter_mut().into_par_iter().zip(channels.clone()).try_for_each(
                    |(field, channel)| {
                        let size = self.size(lead, channel, &noise.pyramid)?;
                        Zip::from(field).and(&pattern).and(&*size).for_each(|value, pattern, &size| {
                            *value = moved(variable, *value, sign * pattern, size)
                        });
                        Result::<_>::Ok(())
                    },
                )?;
            }
        }
        Ok(())
    }

    /// For a lead, or for the initial state.
    fn size(&self, lead: Option<usize>, channel: usize, pyramid: &Pyramid) -> Result<Arc<Array2<f32>>> {
        if let Some(size) = self.sizes.get(&(lead, channel)) {
            return Ok(size);
        }
        let change = || Array2::from_elem((1, 1), self.bundle.manifest.statistics[channel].change as f32);
        let initial = self.error_at(1, channel)?.unwrap_or_else(change) * INITIAL_SHARE;
        let coarse = match lead.map(|lead| self.error_at(lead, channel)).transpose()?.flatten() {
            // The initial noise has a part of the spread already.
            Some(now) => Zip::from(&now)
                .and(&initial)
                .map_collect(|now, initial| (now.powi(2) - initial.powi(2)).max(0.0).sqrt()),
            None => initial,
        };
        let size = Arc::new(spread_out(pyramid, coarse.view()));
        self.sizes.insert((lead, channel), size.clone());
        Ok(size)
    }

    fn error_at(&self, lead: usize, channel: usize) -> Result<Option<Array2<f32>>> {
        let pyramid = &self.noises[0].pyramid;
        let (rows, columns) = pyramid.sea(pyramid.scale_within(MAP_CELLS)).dim();
        let part = [lead - 1..lead, channel..channel + 1, 0..rows, 0..columns];
        let read = |errors: &Statics| errors.read_part::<_, Ix4>("error", &part, |value| value as f32);
        Ok(self.errors.as_ref().map(read).transpose()?.map(|map| map.slice_move(s![0, 0, .., ..])))
    }
}

/// From a map of errors, or a single value, to the model's grid.
fn spread_out(pyramid: &Pyramid, map: ArrayView2<f32>) -> Array2<f32> {
    match map.len() {
        1 => Array2::from_elem(pyramid.sea(0).dim(), map[(0, 0)]),
        _ => pyramid.enlarge(map.to_owned(), pyramid.scale_within(MAP_CELLS)),
    }
}

/// By `draw` times `size`, or as near as `variable` can go: sea water freezes, and some things cannot be negative.
fn moved(variable: Variable, value: f32, draw: f32, size: f32) -> f32 {
    let floor = match (variable, variable.definition().quantity) {
        // Its errors are as large as it is. This factor keeps its sign, its mean and the spread.
        (Variable::Mlotst, _) if value > 0.0 => {
            let variance = (size / value).powi(2).min(1.0).ln_1p();
            return value * (draw * variance.sqrt() - variance / 2.0).exp();
        }
        (Variable::Mlotst | Variable::Rsntds, _) | (_, Quantity::Salinity) => 0.0,
        (_, Quantity::Temperature) => -1.9,
        _ => f32::NEG_INFINITY,
    };
    let moved = value + draw * size;
    if moved < floor { floor.min(value) } else { moved }
}
