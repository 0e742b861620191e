//! The command line: arguments, progress bars and exit codes.

mod calibrate;
mod doctor;
mod eddies;
mod forecast;
mod hindcast;
mod inspect;
mod merge;
mod mesh;
mod models;
mod prepare;
mod scoring;
mod serve;
mod settings;
mod submit;
mod summary;
mod terminal;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::{
    error::{Kind, Result},
    model::Provider,
};

/// Neural ocean forecasts from the files that you have
#[derive(Parser)]
#[command(name = "oceancast", version)]
enum Command {
    /// Serve forecasts over HTTP
    Serve(serve::Arguments),
    /// Send a server the day's files, and wait for its forecast
    Submit(submit::Arguments),
    /// Run one forecast
    Forecast(forecast::Arguments),
    /// Show what files hold, and which models can start from them
    Inspect(inspect::Arguments),
    /// Score forecasts against analyses and observations
    Verify(verify::Arguments),
    /// Run and score many starts from an archive
    Hindcast(Box<hindcast::Arguments>),
    /// Measure a model's errors, for its ensembles to draw on
    Calibrate(calibrate::Arguments),
    /// Report on the sums of several hindcasts or verifications together
    Merge(merge::Arguments),
    /// Find the eddies in maps of sea level
    Eddies(eddies::Arguments),
    /// List the models
    Models(models::Arguments),
    /// Check this machine: the runtime, the GPU, and each model's results and speed
    Doctor(doctor::Arguments),
    /// Write a training archive
    Prepare(prepare::Arguments),
    /// Build OceanLight's mesh from a climatology
    Mesh(mesh::Arguments),
    /// Print the API's OpenAPI description
    Openapi,
    /// What `serve` starts to execute runs
    #[command(hide = true)]
    Worker,
}

pub fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::from(match error.kind {
        Kind::Internal | Kind::Conflict | Kind::Full => 1,
        Kind::Invalid | Kind::NotFound | Kind::Unauthorized | Kind::Forbidden => 2,
        Kind::Unusable | Kind::TooLarge => 3,
        // EX_TEMPFAIL: the same command may work later.
        Kind::Late | Kind::Busy | Kind::Unavailable => 75,
        Kind::Cancelled => 130,
    })
}

fn run() -> Result<()> {
    let given = settings::with_settings(Command::command())?.get_matches();
    let command = Command::from_arg_matches(&given).unwrap_or_else(|wrong| wrong.exit());
    let provider = given.subcommand().and_then(|(_, own)| own.try_get_one("provider").ok()?);
    if provider == Some(&Provider::Tensorrt) {
        // SAFETY: no other thread exists yet. TensorRT uses TF32 unless this says not to, and workers inherit it.
        unsafe { std::env::set_var("NVIDIA_TF32_OVERRIDE", "0") };
    }
    if !matches!(command, Command::Serve(_)) {
        keep_freed_memory();
    }
    terminal::start_logging(if let Command::Serve(serve) = &command { Some(serve.log_format) } else { None });
    match command {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Submit(arguments) => submit::run(arguments),
        Command::Forecast(arguments) => forecast::run(arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Hindcast(arguments) => hindcast::run(*arguments),
        Command::Calibrate(arguments) => calibrate::run(arguments),
        Command::Merge(arguments) => merge::run(&arguments),
        Command::Eddies(arguments) => eddies::run(arguments),
        Command::Models(arguments) => models::run(&arguments),
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Prepare(arguments) => prepare::run(arguments),
        Command::Mesh(arguments) => mesh::run(arguments),
        Command::Openapi => crate::api::openapi().and_then(terminal::print),
        Command::Worker => crate::runs::serve_parent(),
    }
}

/// Each step needs again what the last one freed, and the system would have to clear it first. So only the server
/// itself gives memory back.
fn keep_freed_memory() {
    // SAFETY: no other thread exists yet.
    unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_purge_delay, -1) };
}
