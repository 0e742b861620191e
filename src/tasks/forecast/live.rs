//! Scores an operational forecast against the analysis that a later one started from.

use super::{ANALYSIS, Plan, fields, record::normal, reference::Scorer};
use crate::{
    error::Result,
    model::Bundle,
    store::{FieldStore, Folder},
    verify::Score,
};

/// None, if the forecast left that date out or the model has since changed its grid or channels.
pub fn score_against(bundle: &Bundle, plan: &Plan, folder: &Folder, later: &Folder) -> Result<Vec<Score>> {
    let (fields, analysis) = (fields(folder)?, FieldStore::open(&later.join(ANALYSIS))?);
    let (date, given) = (analysis.frame.dates[0], &analysis.frame.layout);
    let time = fields.frame.dates.binary_search(&date).ok();
    let Some(time) = time.filter(|_| fields.frame.layout.only(&given.variables) == *given) else {
        return Ok(Vec::new());
    };
    let scorer = Scorer::new(bundle, plan, folder, analysis)?;
    scorer.score(&fields.read(time)?, plan.outputs.leads[time], normal(bundle, plan, date)?.as_ref())
}
