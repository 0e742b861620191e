//! A bundle's `manifest.json`. The format is described in `docs/bundles.md`.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Component, Path},
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    error::{Context, Kind, Result},
    ocean::{Date, Layout, Statistics, Variable},
};

const FORMAT_VERSION: u64 = 1;

/// Unknown entries are refused: a bundle that needs more than we know must not run without it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(rename = "format_version")]
    _format_version: u64,
    pub name: String,
    pub description: String,
    pub layout: Layout,
    /// How many states a forecast starts from, the initial one included.
    pub history: usize,
    /// How many of those it cannot do without. By default, all.
    least_history: Option<usize>,
    /// Variables that a start may lack.
    #[serde(default)]
    pub optional: Vec<Variable>,
    /// Surface variables that it takes for each step, and does not forecast.
    #[serde(default)]
    pub forcing: Vec<Variable>,
    #[serde(default)]
    forcing_at: ForcingAt,
    /// Whether it takes sea level as it comes, instead of on its training data's datum.
    #[serde(default)]
    pub(super) any_datum: bool,
    /// The most steps that it may take.
    pub horizon: usize,
    pub rollout: Rollout,
    /// The steps in a block, for that rollout.
    block: Option<usize>,
    /// What each variable's climatology is the mean of. Empty without one.
    #[serde(default)]
    pub base_periods: BTreeMap<Variable, String>,
    /// How many it has, if it tells its routing.
    pub experts: Option<usize>,
    pub(super) execution: Graphs,
    /// Of the training data, for each channel.
    pub(super) statistics: Vec<Statistics>,
    /// `None` for untrained weights.
    pub training: Option<Training>,
    /// `None` for single precision throughout.
    pub reduction: Option<Reduction>,
    /// The SHA-256 of each of the bundle's other files.
    pub(super) checksums: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Rollout {
    /// Each step starts from the one before.
    Stepwise,
    /// Each lead comes straight from the initial state.
    Direct,
    /// Blocks of direct leads, each from the end of the block before.
    Blocks,
}

/// Of a network's matrix products. All else is in single precision.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Float32,
    Tf32,
    Float16,
}

/// A choice of less precision, and what it was measured to cost.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reduction {
    pub precision: Precision,
    /// Its RMSE over that in single precision, for the worst variable, depth and lead.
    pub rmse_ratio: f64,
    /// The hindcast that gave that ratio.
    pub measured_on: String,
}

/// The date whose forcing a step takes.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ForcingAt {
    #[default]
    Target,
    /// That of the newest state in its history.
    Start,
}

/// What the weights were fitted to.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Training {
    /// The data, with its producer's credit.
    pub data: String,
    #[schema(value_type = String, format = Date)]
    pub first: Date,
    #[schema(value_type = String, format = Date)]
    pub last: Date,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Graphs {
    Whole { graphs: Vec<GraphGroup> },
    Tiled(Box<TiledGraphs>),
}

/// A graph, or several that need nothing from each other.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum GraphGroup {
    Several(Vec<GraphFile>),
    One(GraphFile),
}

#[derive(Debug, Deserialize)]
pub struct TiledGraphs {
    pub fold_encoder: GraphFile,
    pub fold_decoder: GraphFile,
    pub encode: GraphFile,
    pub mesh: GraphFile,
    pub decode: GraphFile,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GraphFile {
    pub file: String,
    /// The one lead that a whole graph is for.
    pub lead: Option<usize>,
    /// Weights that the graph's sessions hold once between them.
    #[serde(default)]
    pub shared_weights: Vec<Weight>,
}

/// An initializer of 32-bit floats in one of the graph's external data files.
#[derive(Debug, Deserialize)]
pub struct Weight {
    pub name: String,
    pub shape: Vec<usize>,
    pub file: String,
    pub offset: u64,
}

impl GraphGroup {
    pub fn files(&self) -> &[GraphFile] {
        match self {
            Self::Several(files) => files,
            Self::One(file) => std::slice::from_ref(file),
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Manifest {
    pub fn precision(&self) -> Precision {
        self.reduction.as_ref().map_or(Precision::Float32, |reduction| reduction.precision)
    }

    /// Whether a step may start from what an earlier one gave.
    pub(super) fn feeds_back(&self) -> bool {
        self.block_length() < self.horizon
    }

    pub fn least_history(&self) -> usize {
        self.least_history.unwrap_or(self.history)
    }

    /// The steps after the initial state of the forcing that `step` takes.
    pub fn forcing_lead(&self, step: usize) -> usize {
        match self.forcing_at {
            ForcingAt::Target => step,
            ForcingAt::Start => step - 1 - (step - 1) % self.block_length(),
        }
    }

    /// The most states that a forecast holds between two steps.
    pub fn most_states(&self) -> usize {
        let kept = if matches!(self.rollout, Rollout::Blocks) {
            self.history.min(self.block_length()) - 1
        } else {
            0
        };
        self.history + kept
    }

    pub fn forcing_layout(&self) -> Layout {
        Layout { variables: self.forcing.clone(), levels: Vec::new(), ..self.layout.clone() }
    }

    /// How many leads come from one history.
    pub(super) fn block_length(&self) -> usize {
        match self.rollout {
            Rollout::Stepwise => 1,
            Rollout::Direct => self.horizon,
            Rollout::Blocks => self.block.unwrap_or(0),
        }
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let entries: serde_json::Value =
            serde_json::from_slice(bytes).or_fail(Kind::Invalid, "manifest.json")?;
        let version = &entries["format_version"];
        ensure!(
            version == FORMAT_VERSION,
            Invalid,
            "it has format {version}, and this version of Oceancast reads {FORMAT_VERSION}"
        );
        let manifest: Self = serde_json::from_value(entries).or_fail(Kind::Invalid, "manifest.json")?;

        let layout = &manifest.layout;
        layout.grid.clone().checked()?;
        let plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        ensure!(
            !manifest.name.is_empty() && manifest.name.chars().all(plain),
            Invalid,
            "its name {:?} may hold only letters, digits, '-', '_' and '.'",
            manifest.name
        );
        ensure!(
            [manifest.history, manifest.horizon, manifest.block_length()]
                .iter()
                .all(|steps| (1..=10_000).contains(steps))
                && (1..=manifest.history).contains(&manifest.least_history()),
            Invalid,
            "its history, horizon and block must be from 1 to 10000, and its least_history within its history"
        );
        ensure!(
            !layout.variables.is_empty()
                && layout.variables.iter().all_unique()
                && manifest.statistics.len() == layout.channels().len(),
            Invalid,
            "it must list each variable once, and statistics for each of its {} channels",
            layout.channels().len()
        );
        ensure!(
            layout.variables.iter().any(|variable| !manifest.optional.contains(variable)),
            Invalid,
            "it must require at least one variable"
        );
        ensure!(
            manifest.base_periods.is_empty()
                || layout
                    .variables
                    .iter()
                    .chain(&manifest.forcing)
                    .all(|variable| manifest.base_periods.contains_key(variable)),
            Invalid,
            "a climatology needs a base period for each variable and forcing"
        );
        let within =
            |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(manifest.checksums.keys().all(within), Invalid, "its files must lie inside its folder");
        let plain = manifest.block.or(manifest.experts).is_none() && manifest.forcing.is_empty();
        ensure!(
            plain || matches!(manifest.execution, Graphs::Whole { .. }),
            Invalid,
            "blocks, forcing and routing need whole graphs"
        );
        Ok(manifest)
    }
}
