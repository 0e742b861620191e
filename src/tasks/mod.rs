//! What a user can ask for, each once. The command line and the server both come here.

pub mod calibrate;
pub mod doctor;
pub mod eddies;
pub mod forecast;
pub mod hindcast;
pub mod inspect;
pub mod mesh;
pub mod models;
pub mod prepare;
pub mod query;
pub mod report;
pub mod routing;
mod selection;
pub mod starts;
pub mod verification;

pub use selection::Selection;

/// Logs how long a stage of a task took.
pub fn timed<T>(stage: &str, work: impl FnOnce() -> T) -> T {
    let (began, result) = (std::time::Instant::now(), work());
    tracing::debug!("{stage} took {:.4} s", began.elapsed().as_secs_f64());
    result
}
