use itertools::Itertools;
use serde_json::json;

use super::terminal;
use crate::{
    error::Result,
    model::{Bundle, Library, LibrarySettings, Reduction},
    tasks::models::ModelSummary,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON, as the server gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    library: LibrarySettings,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let library = Library::open(&arguments.library)?;
    match library.all().collect_vec()[..] {
        ref all if arguments.json => terminal::print_json(
            &json!({"models": all.iter().map(|bundle| ModelSummary::of(bundle)).collect_vec()}),
        ),
        [] => terminal::print("no models; name a folder of bundles with --models"),
        ref all => terminal::print(all.iter().map(|bundle| describe(bundle)).join("\n\n")),
    }
}

fn describe(bundle: &Bundle) -> String {
    let model = ModelSummary::of(bundle);
    let (unit, [rows, columns]) = (model.cadence.unit(), model.shape);
    let levels = if model.levels.is_empty() {
        "at the surface".to_owned()
    } else {
        format!("on {} levels", model.levels.len())
    };
    let training =
        model.training.map_or("UNTRAINED: runs only with --allow-untrained".to_owned(), |training| {
            format!("{}, {} to {}", training.data, training.first, training.last)
        });
    let history = [model.least_history, model.history].iter().dedup().join(" to ");
    let sample = Some(bundle.folder.join("sample.nc")).filter(|sample| sample.exists());
    let lines = [
        Some(format!("{}: {}", model.name, model.description)),
        Some(format!("  fields    {} {levels}", model.variables.iter().join(", "))),
        (!model.optional.is_empty()).then(|| format!("  optional  {}", model.optional.iter().join(", "))),
        (!model.forcing.is_empty()).then(|| format!("  forcing   {}", model.forcing.iter().join(", "))),
        Some(format!("  grid      {rows} × {columns}, {}", model.area)),
        Some(format!("  steps     up to {} of a {unit}, from a history of {history}", model.horizon)),
        Some(format!("  training  {training}")),
        model.reduction.map(|Reduction { precision, rmse_ratio, measured_on }| {
            format!("  precision {precision}, with up to {rmse_ratio:.6} of float32's RMSE in {measured_on}")
        }),
        sample.map(|sample| format!("  sample    {}", sample.display())),
    ];
    lines.into_iter().flatten().join("\n")
}
