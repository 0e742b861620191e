//! A forecast has two halves. [`stage`] reads and checks the user's files into a folder, and can be
//! refused; [`run`] needs only that folder and the model.

mod checkpoint;
mod coast;
mod forcing;
mod initial;
mod live;
mod outputs;
mod provenance;
mod record;
mod reference;
mod run;
mod steps;

use std::{path::Path, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::reference::Need;
pub use self::{
    checkpoint::checkpoint_at,
    live::score_against,
    outputs::{Leads, Outputs, Wishes},
    run::{Event, Outcome, Turn, run, run_turn},
};
use crate::{
    error::Result,
    model::Bundle,
    ocean::{Date, Layout, Variable},
    read::{Catalog, Input, ReadOptions},
    store::{self, FieldStore, Folder},
    tasks::query::{Extract, Results},
    write::Format,
};

const INITIAL: &str = "initial.zarr";
const FORCING: &str = "forcing.zarr";
const REFERENCE: &str = "reference.zarr";
const ANALYSIS: &str = "analysis.zarr";
const FIELDS: &str = "fields.zarr";

#[derive(Debug, Default)]
pub struct Request {
    pub start: Option<Date>,
    pub wishes: Wishes,
    pub files: Vec<Input>,
    /// What to score against. Without any, `files` serve for the dates that they cover.
    pub reference: Vec<Input>,
    pub options: ReadOptions,
    pub operational: bool,
}

/// What will be run, and what was done to the inputs.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub model: String,
    /// The SHA-256 of the bundle's manifest.
    pub model_checksum: String,
    /// The date of the initial state.
    #[schema(value_type = String, format = Date)]
    pub start: Date,
    #[serde(flatten)]
    pub outputs: Outputs,
    pub inputs: Vec<String>,
    /// The model's optional variables that the initial state lacked.
    pub absent: Vec<Variable>,
    /// The first month for which the model's climatology stood in for the forcing.
    #[schema(value_type = Option<String>, format = Date)]
    pub climatological_forcing_from: Option<Date>,
    /// What the forecast knew that a real one would not: `training period`, `given forcing`.
    pub hindsight: Vec<String>,
    /// Whether it counts in live skill, and its initial state as the analysis that scores earlier such runs.
    #[serde(default)]
    pub operational: bool,
    /// Sea cells that the files lacked and that were filled from neighbours, over the history and the forcing.
    pub filled_cells: usize,
    /// Metres taken off `zos` going in and put back coming out, to meet the training data's datum.
    pub sea_level_offset: Option<f32>,
    /// What was assumed, and reasons for caution.
    pub notes: Vec<String>,
}

/// Reads `YYYY-MM-DD`, or `YYYY-MM` for the first of a month.
pub fn parse_start(text: &str) -> Result<Date> {
    let full = if text.len() == "YYYY-MM".len() { format!("{text}-01") } else { text.to_owned() };
    let date = full.parse().ok().filter(|date: &Date| date.to_string() == full);
    date.ok_or_else(|| error!(Invalid, "the start {text:?} is not a date of the form 2005-06-10"))
}

pub fn stage(bundle: &Bundle, request: Request, folder: &Folder) -> Result<Plan> {
    ensure!(!request.files.is_empty(), Invalid, "no file was given to start from");
    let catalog = Catalog::open(request.files, &request.options)?;
    let mut plan = stage_start(bundle, &catalog, request.start, request.wishes, true, folder)?;
    let layout = bundle.manifest.layout.only(&plan.outputs.variables);
    let (dates, path) = (plan.valid_dates(&layout), folder.join(REFERENCE));
    if !request.reference.is_empty() {
        let stage = |reference| reference::stage(&layout, &reference, &dates, &path, Need::Required);
        Catalog::open(request.reference, &request.options)
            .and_then(stage)
            .map_err(|error| error.within("the reference"))?;
    } else if let Err(error) = reference::stage(&layout, &catalog, &dates, &path, Need::IfPresent) {
        // Nobody asked for scores, so a flaw in the later days must not cost the forecast.
        path.remove(None)?;
        plan.notes.push(format!("the forecast was not scored: {error}"));
    }
    if request.operational {
        ensure!(
            !plan.outputs.anomalies && layout == bundle.manifest.layout,
            Invalid,
            "an operational run keeps full fields of all variables, so that it can be scored; queries can pick from them"
        );
        reference::stage(&layout, &catalog, &[plan.start], &folder.join(ANALYSIS), Need::Required)?;
        plan.operational = true;
    }
    plan.notes.extend(reference::other_datum(&path, &folder.join(INITIAL))?);
    Ok(plan)
}

/// As [`stage`], with nothing to score against. Without `use_forcing`, the files' forcing is passed over.
pub fn stage_start(
    bundle: &Bundle,
    catalog: &Catalog,
    start: Option<Date>,
    wishes: Wishes,
    use_forcing: bool,
    folder: &Folder,
) -> Result<Plan> {
    let mut plan = initial::stage(bundle, catalog, start, wishes.of(bundle)?, Some(&folder.join(INITIAL)))?;
    let use_forcing = use_forcing || bundle.manifest.forcing_lead(plan.outputs.steps) == 0;
    forcing::stage(bundle, use_forcing.then_some(catalog), &mut plan, Some(&folder.join(FORCING)))
        .map(|()| plan)
}

/// The plan that [`stage`] would make, or its refusal. Nothing is stored.
pub fn rehearse(bundle: &Bundle, catalog: &Catalog, start: Option<Date>) -> Result<Plan> {
    let mut plan = initial::stage(bundle, catalog, start, Wishes::default().of(bundle)?, None)?;
    forcing::stage(bundle, Some(catalog), &mut plan, None).map(|()| plan)
}

/// The forecast that [`run`] left in `folder`.
pub fn fields(folder: &Folder) -> Result<FieldStore> {
    FieldStore::open(&folder.join(FIELDS))
}

/// Writes all of it to `path`.
pub fn save(folder: &Folder, format: Format, path: &Path) -> Result<()> {
    format.save(Arc::new(Extract::whole(Results::plain(fields(folder)?))?), path)
}

/// The same, as an input like any other.
pub fn as_input(name: &str, folder: &Folder) -> Result<Input> {
    Input::stored(name, &folder.join(FIELDS))
}

/// Removes what only [`run`] needs. An operational run's persistence is still to be scored.
pub fn discard_inputs(folder: &Folder, plan: &Plan) -> Result<()> {
    let initial = (!plan.operational).then_some(INITIAL);
    [FORCING, REFERENCE, checkpoint::CHECKPOINTS]
        .into_iter()
        .chain(initial)
        .try_for_each(|name| folder.join(name).remove(None))
}

/// Removes all of it, in such a way that a reader can tell.
pub fn discard(folder: &Folder) -> Result<()> {
    folder.remove(Some(&format!("{FIELDS}/{}", store::ROOT)))
}

impl Plan {
    pub fn date_at(&self, layout: &Layout, lead: usize) -> Date {
        layout.cadence.advance(self.start, lead as i32)
    }

    fn valid_dates(&self, layout: &Layout) -> Vec<Date> {
        self.outputs.leads.iter().map(|&lead| self.date_at(layout, lead)).collect()
    }
}
