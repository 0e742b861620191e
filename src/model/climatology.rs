//! A monthly bundle's normal state: the mean of its training data for each calendar month.

use chrono::Datelike;
use ndarray::{Array3, Axis, Ix4, s};

use super::Bundle;
use crate::{
    error::Result,
    ocean::{Date, State, Variable},
};

impl Bundle {
    pub fn has_climatology(&self) -> bool {
        !self.manifest.base_periods.is_empty()
    }

    /// The normal state for `date`'s month, with sea level on the training data's datum.
    pub fn normal_state(&self, date: Date) -> Result<State> {
        Ok(State { date, values: self.normal(date, 0..self.manifest.layout.shape().0)? })
    }

    /// Without a climatology, a stand-in for a trial: the middle of what is plausible, over the sea.
    pub fn normal_forcing(&self, date: Date) -> Result<Array3<f32>> {
        if !self.has_climatology() {
            let (sea, shape) =
                (self.wet()?.index_axis_move(Axis(0), 0), self.manifest.forcing_layout().shape());
            return Ok(Array3::from_shape_fn(shape, |(channel, row, column)| {
                let plausible = &self.manifest.forcing[channel].definition().plausible;
                if sea[(row, column)] { plausible.start().midpoint(*plausible.end()) } else { f32::NAN }
            }));
        }
        let first = self.manifest.layout.shape().0;
        self.normal(date, first..first + self.manifest.forcing_layout().shape().0)
    }

    /// How far the mean sea level lies above the training data's. Products differ in their datum, so
    /// this comes off going in and goes back coming out. `None` without sea level.
    pub fn sea_level_offset(&self, initial: &State) -> Result<Option<f32>> {
        let layout = &self.manifest.layout;
        let Some(channel) = layout.channels_of(Variable::Zos).next() else { return Ok(None) };
        let height = initial.values.index_axis(Axis(0), channel);
        let offset = if self.manifest.any_datum {
            0.0 * layout.grid.area_mean(height)
        } else if self.has_climatology() {
            let normal = self.normal(initial.date, channel..channel + 1)?;
            layout.grid.area_mean((&height - &normal.slice(s![0, .., ..])).view())
        } else {
            layout.grid.area_mean(height) - self.manifest.statistics[channel].mean
        };
        Ok((!offset.is_nan()).then_some(offset as f32))
    }

    pub fn normal(&self, date: Date, channels: std::ops::Range<usize>) -> Result<Array3<f32>> {
        let month = date.month0() as usize;
        let cached = &self.normals[month];
        if cached.get().is_none() {
            let (own, rows, columns) = self.manifest.layout.shape();
            let part =
                [month..month + 1, 0..own + self.manifest.forcing_layout().shape().0, 0..rows, 0..columns];
            // Outside the lock, for a thread that waits for its share of the reading may take up another caller's work.
            let normal = self.statics()?.read_part::<_, Ix4>("mean", &part, |value| value as f32)?;
            cached.get_or_init(|| normal.remove_axis(Axis(0)));
        }
        Ok(cached.wait().slice(s![channels, .., ..]).to_owned())
    }
}
