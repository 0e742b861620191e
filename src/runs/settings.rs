//! What an operator chooses about runs.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use sysinfo::System;

use crate::{
    error::{Context, Kind, Result},
    model::{LibrarySettings, RuntimeSettings},
};

#[derive(Clone, clap::Args)]
#[group(id = "runs")]
#[command(next_help_heading = "Runs")]
pub struct Settings {
    /// Where runs are kept. In a cluster, only scratch files and copies of bundles
    #[arg(long, value_name = "DIR", default_value = "oceancast-data")]
    pub data_dir: PathBuf,
    /// A postgres:// address that replicas share
    #[arg(long, value_name = "ADDRESS")]
    pub database: Option<String>,
    /// An s3://BUCKET/PREFIX that replicas share, reached through AWS's usual variables
    #[arg(long, value_name = "ADDRESS")]
    pub storage: Option<String>,
    /// What this replica does
    #[arg(long, default_value = "all")]
    pub role: Role,
    /// Runs that execute at once. They share the cores and the memory equally [default: one for each GPU, or 1]
    #[arg(long, value_name = "N")]
    pub workers: Option<NonZeroUsize>,
    /// Memory for runs [default: the container's or the machine's, less the cache]
    #[arg(long, value_name = "MIB")]
    pub memory: Option<u32>,
    /// Memory for decoded tiles of runs' fields
    #[arg(long, value_name = "MIB", default_value_t = 512)]
    pub cache: u32,
    /// The most runs that may be unfinished
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub max_queue: u32,
    /// Delete the fields of runs that ended this long ago, as in 30d [default: never]
    #[arg(long, value_name = "TIME", value_parser = retention)]
    pub retention: Option<Duration>,
    /// How long a silent worker keeps its run
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    pub lease: Duration,
    /// How long requests and steps get to end after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = humantime::parse_duration)]
    pub drain: Duration,
    #[command(flatten)]
    pub library: LibrarySettings,
    #[command(flatten)]
    pub runtime: RuntimeSettings,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Role {
    All,
    /// Answers requests, and executes no run.
    Api,
    /// Checks models and executes runs. It answers only probes and /metrics.
    Worker,
}

impl Settings {
    /// The bytes that each of so many workers may use.
    pub fn room(&self, workers: usize) -> Result<u64> {
        let mut system = System::new().context("measuring memory")?;
        system.refresh_memory();
        let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
        let default = total.saturating_sub(u64::from(self.cache) << 20).max(total / 2);
        Ok(self.memory.map_or(default, |mebibytes| u64::from(mebibytes) << 20) / workers as u64)
    }
}

fn retention(text: &str) -> Result<Duration> {
    ensure!(!text.trim().ends_with('m'), Invalid, "m could be minutes or months; write min or months");
    humantime::parse_duration(text).or_fail(Kind::Invalid, "the retention, as in 30d")
}
