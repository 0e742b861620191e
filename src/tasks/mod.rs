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
