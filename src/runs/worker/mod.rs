//! Takes runs from the queue, and sees each through a worker process under a lease.

mod child;
mod process;
mod protocol;
mod turn;

use std::{
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::sync::Mutex;
use tracing::Instrument;

pub use self::child::serve_parent;
use self::{
    process::Process,
    protocol::{Instruction, Job, Report},
};
use super::{Runs, Settings, database::Offer, settings::Role};
use crate::{error::Result, model::Bundle};

/// For runs that another replica has queued or let go.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// The place of one worker process, which is started when it is needed.
#[derive(Default)]
pub struct Slot {
    /// The one that its process sees, as `CUDA_VISIBLE_DEVICES` names it.
    gpu: Option<String>,
    process: Mutex<Option<Process>>,
    /// The process's id, or 0.
    id: AtomicU32,
    /// Whether a trial waits for the slot.
    wanted: AtomicBool,
}

impl Slot {
    /// By default one for each GPU, or one for the CPU. More than that take the GPUs in turn.
    pub fn all(settings: &Settings) -> Vec<Self> {
        let gpus = if settings.role == Role::Api { Vec::new() } else { settings.runtime.gpus() };
        let mut turns = gpus.iter().map(|card| card.alone.clone()).cycle();
        let count = settings.workers.map_or(gpus.len().max(1), NonZeroUsize::get);
        (0..count).map(|_| Self { gpu: turns.next(), ..Self::default() }).collect()
    }
}

impl Runs {
    /// Until the server drains.
    pub(super) async fn work(self: Arc<Self>, number: usize) {
        let (slot, mut changed) = (&self.slots[number], self.changed.subscribe());
        while !self.draining.is_cancelled() {
            changed.mark_unchanged();
            let mut process = slot.process.lock().await;
            match self.database.claim(self.room, self.settings.lease).await {
                Ok(Some(lease)) => {
                    let span = tracing::info_span!("run", run = %lease.run.progress.id, model = lease.run.plan.model);
                    self.take_turn(&lease, slot, &mut process).instrument(span).await;
                    continue;
                }
                Ok(None) => drop(process),
                Err(error) => {
                    drop(process);
                    tracing::warn!("the queue cannot be read: {error}");
                }
            }
            tokio::select! {
                _ = changed.changed() => {}
                _ = self.pause(LOOK_EVERY) => {}
            }
        }
    }

    /// In a new process and in a run's stead, so that its memory is both measured and there.
    pub(super) async fn trial(&self, bundle: &Bundle) -> Result<Offer> {
        let slot = &self.slots[0];
        slot.wanted.store(true, Relaxed);
        let mut place = slot.process.lock().await;
        slot.wanted.store(false, Relaxed);
        *place = None;
        let process = self.begin(slot, &mut place, bundle, 0, Job::Trial).await?;
        let (provider, step_seconds, peak_bytes) = match process.report().await {
            Ok(Report::Passed { provider, why_not_cuda, step_seconds, peak_bytes }) => {
                if let Some(reason) = why_not_cuda {
                    tracing::info!("{}: auto chose cpu ({reason})", bundle.manifest.name);
                }
                (provider, step_seconds, peak_bytes)
            }
            Ok(Report::Failed(error)) | Err(error) => {
                *place = None;
                return Err(error.within(&bundle.manifest.name));
            }
            Ok(_) => unreachable!("a trial passes or fails"),
        };
        // A run also holds its climatology, and two steps with their checkpoints: one being stored, and the next.
        let (channels, rows, columns) = bundle.manifest.layout.shape();
        let normals = if bundle.has_climatology() { 13 } else { 0 };
        let states = (2 * (bundle.manifest.most_states() + 1) + normals)
            * channels
            * rows
            * columns
            * size_of::<f32>();
        let (name, checksum, memory) =
            (bundle.manifest.name.clone(), bundle.checksum.clone(), peak_bytes + states as u64);
        process.models.insert(checksum.clone(), memory);
        Ok(Offer { name, checksum, provider, step_seconds, memory, room: self.room })
    }

    pub(super) fn worker_processes(&self) -> Vec<u32> {
        self.slots.iter().map(|slot| slot.id.load(Relaxed)).filter(|id| *id > 0).collect()
    }

    /// Gives `job` to the slot's process, or to a new one if that is dead or has no room for the model.
    async fn begin<'a>(
        &self,
        slot: &Slot,
        place: &'a mut Option<Process>,
        bundle: &Bundle,
        memory: u64,
        job: Job,
    ) -> Result<&'a mut Process> {
        /// Versions that were replaced would otherwise pile up.
        const MOST_LOADED: usize = 4;
        place.take_if(|process| {
            let others: Vec<_> = process
                .models
                .iter()
                .filter(|(own, _)| **own != bundle.checksum)
                .map(|(_, bytes)| bytes)
                .collect();
            let crowded = others.len() >= MOST_LOADED || others.into_iter().sum::<u64>() + memory > self.room;
            crowded || process.id().is_none()
        });
        let process = match place {
            Some(process) => process,
            empty => empty.insert(Process::start(slot.gpu.as_deref())?),
        };
        slot.id.store(process.id().unwrap_or(0), Relaxed);
        process.models.insert(bundle.checksum.clone(), memory);
        process
            .tell(&Instruction::Begin { bundle: bundle.folder.clone(), runtime: self.runtime.clone(), job })
            .await?;
        Ok(process)
    }
}
