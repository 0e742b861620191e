use std::{
    fs,
    path::{Path, PathBuf},
};

use chrono::Datelike;
use itertools::{Itertools, chain};
use serde::Serialize;

use super::{summary, terminal};
use crate::{
    error::{Context, Kind, Result},
    model::{Library, LibrarySettings, Model, RuntimeSettings},
    ocean::{Date, Region},
    read::ReadOptions,
    store::Folder,
    tasks::{
        forecast::{self, Outcome, Plan, Request, Wishes},
        routing::{self, Product},
        timed,
    },
    verify::{Index, Metric},
    write::Staging,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files that hold the initial state, its history and any forcing, in any order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A model's name, or a bundle's folder
    #[arg(long, value_name = "NAME")]
    model: String,
    /// The date of the initial state [default: the latest in the files that is not in the future]
    #[arg(long, value_name = "DATE", value_parser = forecast::parse_start)]
    start: Option<Date>,
    #[command(flatten)]
    wishes: Wishes,
    /// Write the routing diagnostics of a mixture of experts into this folder
    #[arg(long = "routing", value_name = "DIR")]
    routing_folder: Option<PathBuf>,
    /// A file to score against; may be repeated [default: the input files, for the dates that they cover]
    #[arg(long, value_name = "FILE")]
    reference: Vec<PathBuf>,
    /// A .nc, .parquet, .arrow, .csv, .json or .covjson file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Print the run as JSON, as the server gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: ReadOptions,
    #[command(flatten)]
    library: LibrarySettings,
    #[command(flatten)]
    runtime: RuntimeSettings,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    plan: Plan,
    outcome: Outcome,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { files, reference, start, wishes, routing_folder, options, output, .. } = arguments;
    let format = terminal::output_format(&output, files.iter().chain(&reference))?;
    let bundle = Library::open(&arguments.library)?.get_or_open(&arguments.model)?;
    let (cancel, staging) = (terminal::cancel_on_signal()?, Staging::beside(&output)?);
    let folder = Folder::scratch(staging.scratch());

    let request = Request {
        start,
        wishes: Wishes { routing: routing_folder.is_some(), ..wishes },
        files: terminal::inputs(&files)?,
        reference: terminal::inputs(&reference)?,
        options,
        operational: false,
    };
    let plan = timed("reading", || forecast::stage(&bundle, request, &folder))?;
    if let Some(folder) = &routing_folder {
        fs::create_dir_all(folder).or_fail(Kind::Invalid, format!("cannot write {}", folder.display()))?;
    }
    let outcome = {
        let model = timed("loading", || Model::load(bundle, &arguments.runtime))?;
        let bar = terminal::progress_bar(plan.outputs.all_steps(), "steps");
        forecast::run(&model, &plan, &folder, &cancel, |done| bar.set_position(done as u64))?
    };
    routing_folder.iter().try_for_each(|destination| write_routing(&folder, destination))?;
    timed("writing", || staging.commit(|path| forecast::save(&folder, format, path)))?;

    if arguments.json {
        return terminal::print_json(&Report { plan, outcome });
    }
    terminal::print_notes(&plan.notes);
    terminal::print(format_args!(
        "wrote {}: {} steps of {} from {}, on {}; {} cells filled",
        output.display(),
        plan.outputs.leads.len(),
        plan.model,
        plan.start,
        outcome.provider,
        plan.filled_cells
    ))?;
    [index_table(&outcome.indices), summary::table(&outcome.scores, Metric::Rmse, Region::GLOBAL)]
        .into_iter()
        .flatten()
        .try_for_each(terminal::print)
}

fn write_routing(run: &Folder, destination: &Path) -> Result<()> {
    let maps = routing::load(run)?;
    Product::ALL.into_iter().try_for_each(|product| {
        let path = destination.join(product.file_name());
        fs::write(&path, product.render(&maps)?).context(path.display())
    })
}

/// A year to a line. Of an ensemble, its mean.
fn index_table(indices: &[Index]) -> Option<String> {
    let title = format!("\nNiño 3.4 (°C, from the mean of {})", indices.first()?.base_period);
    let months = (1..=12)
        .filter_map(|month| Date::from_ymd_opt(2000, month, 1))
        .map(|date| format!("{:>6}", date.format("%b")));
    let indices = indices.iter().sorted_by_key(|index| index.date).collect_vec();
    let years = indices.chunk_by(|a, b| a.date.year() == b.date.year()).map(|year| {
        let cell = |month| {
            let members = year
                .iter()
                .filter(|index| index.date.month() == month)
                .map(|index| index.value)
                .collect_vec();
            (!members.is_empty())
                .then(|| format!("{:+.2}", members.iter().sum::<f64>() / members.len() as f64))
        };
        format!(
            "{}{}",
            year[0].date.year(),
            (1..=12).map(|month| format!("{:>6}", cell(month).unwrap_or_default())).join("")
        )
    });
    Some(chain!([title, format!("    {}", months.format(""))], years).join("\n"))
}
