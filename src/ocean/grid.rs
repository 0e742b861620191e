//! Latitude-longitude grids, as models and archives use them.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Cell centres in degrees. Both axes ascend and have at least two points.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub latitude: Vec<f64>,
    pub longitude: Vec<f64>,
}

/// The outermost cell centres, in degrees.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Area {
    pub west: f64,
    pub east: f64,
    pub south: f64,
    pub north: f64,
}

impl Grid {
    pub const MAX_CELLS: usize = 1 << 26;

    pub fn regular(area: Area, step: f64) -> Result<Self> {
        let count = |from: f64, to: f64| ((to - from) / step + 1e-6).floor() + 1.0;
        let (rows, columns) = (count(area.south, area.north), count(area.west, area.east));
        ensure!(
            step > 0.0 && rows >= 2.0 && columns >= 2.0,
            Invalid,
            "a step of {step}° does not give two cells each way in {area}"
        );
        ensure!(
            rows * columns <= Self::MAX_CELLS as f64,
            TooLarge,
            "a step of {step}° gives {rows} × {columns} cells; the limit is {}",
            Self::MAX_CELLS
        );
        let axis = |from: f64, count: f64| (0..count as usize).map(|i| from + i as f64 * step).collect();
        Self { latitude: axis(area.south, rows), longitude: axis(area.west, columns) }.checked()
    }

    /// Cells of `step` degrees that tile the globe from 0°E.
    pub fn global(step: f64) -> Result<Self> {
        let half = step / 2.0;
        Self::regular(Area { west: half, east: 360.0 - half, south: half - 90.0, north: 90.0 - half }, step)
    }

    pub fn checked(self) -> Result<Self> {
        let ascends = |axis: &[f64]| axis.len() >= 2 && axis.is_sorted_by(|a, b| a < b);
        ensure!(
            ascends(&self.latitude) && ascends(&self.longitude),
            Invalid,
            "a grid needs two or more ascending latitudes and longitudes"
        );
        let area = self.area();
        ensure!(
            area.south >= -90.001 && area.north <= 90.001 && area.east - area.west < 360.0,
            Invalid,
            "{area} passes a pole or laps the globe"
        );
        Ok(self)
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.latitude.len(), self.longitude.len())
    }

    pub fn area(&self) -> Area {
        let (rows, columns) = self.shape();
        Area {
            west: self.longitude[0],
            east: self.longitude[columns - 1],
            south: self.latitude[0],
            north: self.latitude[rows - 1],
        }
    }

    /// The mean distance between rows, in degrees.
    pub fn spacing(&self) -> f64 {
        let area = self.area();
        (area.north - area.south) / (self.latitude.len() - 1) as f64
    }

    /// Whether the last column is next to the first.
    pub fn wraps(&self) -> bool {
        let area = self.area();
        360.0 - (area.east - area.west) < 1.5 * (self.longitude[1] - self.longitude[0])
    }

    /// The cell at an offset from another, across the seam if the grid wraps.
    pub fn shifted(&self, cell: (usize, usize), rows: isize, columns: isize) -> Option<(usize, usize)> {
        let (height, width) = self.shape();
        let row = cell.0.checked_add_signed(rows).filter(|row| *row < height)?;
        let column = cell.1 as isize + columns;
        ((0..width as isize).contains(&column) || self.wraps())
            .then(|| (row, column.rem_euclid(width as isize) as usize))
    }

    /// The cells exactly `radius` king's moves away.
    pub fn ring(&self, cell: (usize, usize), radius: isize) -> impl Iterator<Item = (usize, usize)> {
        (-radius..=radius)
            .cartesian_product(-radius..=radius)
            .filter(move |(rows, columns)| rows.abs().max(columns.abs()) == radius)
            .filter_map(move |(rows, columns)| self.shifted(cell, rows, columns))
    }

    /// A number for each row that is proportional to its cells' area.
    pub fn row_weights(&self) -> Vec<f64> {
        let edges = cell_edges(&self.latitude);
        let widths = edges.iter().tuple_windows().map(|(south, north)| north - south);
        self.latitude
            .iter()
            .zip(widths)
            .map(|(latitude, width)| latitude.to_radians().cos() * width)
            .collect()
    }

    /// The area-weighted mean of the cells that are not missing.
    pub fn area_mean(&self, field: ArrayView2<f32>) -> f64 {
        mean_by_rows(field, &self.row_weights())
    }

    /// The area-weighted root mean square of the cells that are not missing, about `centre`.
    pub fn area_rms(&self, field: ArrayView2<f32>, centre: f64) -> f64 {
        self.area_mean(field.mapv(|value| (value - centre as f32).powi(2)).view()).sqrt()
    }

    pub fn label(&self, (row, column): (usize, usize)) -> String {
        format!("{:.2}°N {:.2}°E", self.latitude[row], self.longitude[column])
    }
}

/// The mean of the cells that are not missing, with a weight for each row.
pub fn mean_by_rows(field: ArrayView2<f32>, weights: &[f64]) -> f64 {
    let (mut sum, mut area) = (0.0, 0.0);
    for (row, weight) in field.rows().into_iter().zip(weights) {
        // In lanes, so that no addition waits for the one before.
        let (row, mut lanes, mut count) = (row.as_standard_layout(), [0.0; 8], 0u32);
        for values in row.as_slice().expect("it is contiguous").chunks(lanes.len()) {
            for (lane, &value) in lanes.iter_mut().zip(values) {
                *lane += if value.is_nan() { 0.0 } else { f64::from(value) };
                count += u32::from(!value.is_nan());
            }
        }
        sum += weight * lanes.iter().sum::<f64>();
        area += weight * f64::from(count);
    }
    sum / area
}

/// The boundaries between ascending centres, and half a cell beyond each end.
pub fn cell_edges(centres: &[f64]) -> Vec<f64> {
    let last = centres.len() - 1;
    let mut edges = vec![1.5 * centres[0] - 0.5 * centres[1]];
    edges.extend(centres.windows(2).map(|pair| pair[0].midpoint(pair[1])));
    edges.push(1.5 * centres[last] - 0.5 * centres[last - 1]);
    edges
}

/// `STEP` for the globe, or `WEST,EAST,SOUTH,NORTH,STEP`.
impl FromStr for Grid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Option<Vec<f64>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[step]) => Self::global(step),
            Some(&[west, east, south, north, step]) => {
                let east = if east < west { east + 360.0 } else { east };
                Self::regular(Area { west, east, south, north }, step)
            }
            _ => bail!(Invalid, "{text:?} is not a grid; give STEP or WEST,EAST,SOUTH,NORTH,STEP in degrees"),
        }
    }
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} to {:.2}°E, {:.2} to {:.2}°N", self.west, self.east, self.south, self.north)
    }
}
