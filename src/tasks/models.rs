//! What a user needs to know of a model.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    model::{Bundle, Reduction, Rollout, Training},
    ocean::{Area, Cadence, Variable},
};

#[derive(Serialize, utoipa::ToSchema)]
pub struct ModelSummary {
    pub name: String,
    pub description: String,
    /// The SHA-256 of the bundle's manifest.
    checksum: String,
    pub cadence: Cadence,
    pub variables: Vec<Variable>,
    /// Those of the variables that a start may lack.
    pub optional: Vec<Variable>,
    /// What it takes for each step, from the files or else from its climatology.
    pub forcing: Vec<Variable>,
    /// Depths in metres. Empty for the surface alone.
    pub levels: Vec<f64>,
    pub area: Area,
    /// Latitudes and longitudes.
    pub shape: [usize; 2],
    /// The days or months that a forecast starts from, the initial one included.
    pub history: usize,
    /// How many of those it cannot do without.
    pub least_history: usize,
    /// The base period of each variable's climatology. Empty if it cannot give anomalies.
    base_periods: BTreeMap<Variable, String>,
    /// Null if it has no routing to tell.
    experts: Option<usize>,
    /// The most steps.
    pub horizon: usize,
    rollout: Rollout,
    trained: bool,
    /// Whether its ensembles draw on its measured errors.
    calibrated: bool,
    pub training: Option<Training>,
    /// Null for single precision throughout.
    pub reduction: Option<Reduction>,
}

impl ModelSummary {
    pub fn of(bundle: &Bundle) -> Self {
        let (manifest, layout) = (&bundle.manifest, &bundle.manifest.layout);
        Self {
            name: manifest.name.clone(),
            description: manifest.description.clone(),
            checksum: bundle.checksum.clone(),
            cadence: layout.cadence,
            variables: layout.variables.clone(),
            levels: layout.levels.clone(),
            area: layout.grid.area(),
            shape: layout.grid.shape().into(),
            history: manifest.history,
            least_history: manifest.least_history(),
            optional: manifest.optional.clone(),
            forcing: manifest.forcing.clone(),
            base_periods: manifest.base_periods.clone(),
            experts: manifest.experts,
            horizon: manifest.horizon,
            rollout: manifest.rollout,
            trained: manifest.training.is_some(),
            calibrated: bundle.knows_its_errors(),
            training: manifest.training.clone(),
            reduction: manifest.reduction.clone(),
        }
    }
}
