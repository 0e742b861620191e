//! A task's life on a server: the queue, its workers and what is kept. The only module that names SQL.

mod at_once;
mod bundles;
mod database;
mod export;
mod folders;
mod housekeeping;
mod metrics;
mod releases;
mod results;
mod settings;
mod submission;
mod worker;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tempfile::TempDir;
use tokio::{
    sync::{Mutex, Notify, watch},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::{
    at_once::Turns, database::Database, folders::Folders, releases::Releases, results::Shelf, worker::Slot,
};
pub use self::{
    at_once::Uploads,
    database::{Admitted, Filter, MeanSkill, Progress, Run, Skill, Status},
    export::Export,
    metrics::METRICS,
    results::{Choice, Opened},
    settings::{Role, Settings},
    worker::serve_parent,
};
use crate::{
    error::{Context, Result},
    model::{Bundle, RuntimeSettings},
    tasks::query::Dates,
};

/// Live skill is over this many of the last dates that have scores, unless others are asked for.
const RECENT_DATES: u32 = 30;
/// For changes that another replica makes.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct Runs {
    pub settings: Settings,
    /// Cancelled when the server is told to stop.
    pub draining: CancellationToken,
    /// A worker's share of the cores, and of the memory.
    runtime: RuntimeSettings,
    room: u64,
    database: Database,
    folders: Folders,
    bundles: moka::sync::Cache<String, Arc<Bundle>>,
    shelf: Shelf,
    turns: Turns,
    slots: Vec<Slot>,
    tidying: Mutex<()>,
    /// What this replica does to runs, so that it need not wait to find that in the database.
    changed: watch::Sender<()>,
    dismissed: Notify,
    ended: Notify,
}

/// Runs work that blocks away from the async threads. A panic in it is an error like any other.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("a task broke off")?
}

impl Runs {
    pub async fn open(settings: Settings) -> Result<Arc<Self>> {
        let shared = settings.database.is_some();
        ensure!(
            shared == settings.storage.is_some(),
            Invalid,
            "a cluster needs both --database and --storage"
        );
        ensure!(
            shared || settings.role == Role::All,
            Invalid,
            "--role is for a cluster, which needs --database and --storage"
        );
        ensure!(settings.lease >= Duration::from_secs(1), Invalid, "--lease must be 1s or more");
        let (root, storage) = (settings.data_dir.clone(), settings.storage.clone());
        let folders = blocking(move || Folders::open(&root, storage.as_deref())).await?;
        let database = match &settings.database {
            Some(address) => Database::postgresql(address).await?,
            None => Database::sqlite(&folders.database).await?,
        };
        if !shared {
            database.end_leases().await?;
        }
        let slots = Slot::all(&settings);
        Ok(Arc::new(Self {
            draining: CancellationToken::new(),
            runtime: settings.runtime.shared_by(slots.len()),
            room: settings.room(slots.len())?,
            database,
            folders,
            bundles: moka::sync::Cache::new(bundles::BUNDLES_KEPT_OPEN),
            shelf: Shelf::new(u64::from(settings.cache) << 20),
            turns: Turns::default(),
            slots,
            tidying: Mutex::default(),
            changed: watch::Sender::default(),
            dismissed: Notify::new(),
            ended: Notify::new(),
            settings,
        }))
    }

    /// Tries every model, and then starts the work that goes on until the server drains.
    pub async fn start_work(self: &Arc<Self>) -> Result<JoinSet<()>> {
        let mut tasks = JoinSet::new();
        if self.settings.role != Role::Api {
            tasks.spawn(Releases::first(self).await?.watch(self.clone()));
            tasks.spawn(self.clone().keep_house());
            (0..self.slots.len()).for_each(|number| _ = tasks.spawn(self.clone().work(number)));
        }
        Ok(tasks)
    }

    /// Returns when the time for draining is up.
    pub async fn drained(&self) {
        self.draining.cancelled().await;
        tokio::time::sleep(self.settings.drain).await;
    }

    pub async fn ensure_ready(&self) -> Result<()> {
        self.database.count(Status::Running).await.map(drop)
    }

    pub fn scratch(&self) -> Result<TempDir> {
        self.folders.scratch()
    }

    pub fn free_disk(&self) -> Result<u64> {
        self.folders.free()
    }

    /// The run once it has ended, or as it is after `patience`.
    pub async fn get(&self, id: Uuid, patience: Duration) -> Result<Run> {
        let deadline = Instant::now() + patience;
        self.progress_until(id, |progress| progress.status.is_final() || Instant::now() >= deadline).await?;
        self.database.get(id).await
    }

    /// The first progress that is `enough`, or the last before the server drains.
    pub async fn progress_until(&self, id: Uuid, enough: impl Fn(&Progress) -> bool) -> Result<Progress> {
        let mut changed = self.changed.subscribe();
        loop {
            let progress = self.database.progress(id).await?;
            if enough(&progress) || self.draining.is_cancelled() {
                return Ok(progress);
            }
            tokio::time::timeout(LOOK_EVERY, changed.changed()).await.ok();
        }
    }

    /// Newest first, and what to give as `before` for the next page if there is one.
    pub async fn list(&self, filter: &Filter, limit: u32) -> Result<(Vec<Run>, Option<Uuid>)> {
        let mut runs = self.database.list(filter, limit + 1).await?;
        let more = runs.len() > limit as usize;
        runs.truncate(limit as usize);
        let next = runs.last().map(|run| run.progress.id).filter(|_| more);
        Ok((runs, next))
    }

    pub async fn models_with_results(&self) -> Result<Vec<String>> {
        Ok(self.database.newest().await?.into_iter().map(|newest| newest.model).collect())
    }

    /// The means over the `valid` dates, and the newest `limit` of the scores in them.
    pub async fn skill(
        &self,
        model: &str,
        valid: Option<Dates>,
        limit: u32,
    ) -> Result<(Vec<MeanSkill>, Vec<Skill>)> {
        let valid = match valid {
            Some(valid) => valid,
            None => self.database.last_scored(model, RECENT_DATES).await?,
        };
        Ok((self.database.mean_skill(model, &valid).await?, self.database.skill(model, &valid, limit).await?))
    }

    /// Cancels the run if it has not ended, and removes its fields.
    pub async fn dismiss(&self, id: Uuid) -> Result<Run> {
        self.database.dismiss(id).await?;
        self.dismissed.notify_waiters();
        self.changed.send_replace(());
        self.tidy().await.unwrap_or_else(|error| tracing::warn!("tidying will be tried again: {error}"));
        self.database.get(id).await
    }

    /// Sleeps, and returns false if the server began to drain meanwhile.
    async fn pause(&self, time: Duration) -> bool {
        tokio::time::timeout(time, self.draining.cancelled()).await.is_err()
    }
}
