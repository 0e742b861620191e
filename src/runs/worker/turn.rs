//! One turn of a run on a worker: until it ends, or has had its share while others wait.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::{
    Slot,
    process::Process,
    protocol::{Instruction, Job, Report},
};
use crate::{
    error::{Error, Kind, Result},
    runs::{
        Runs, Status, blocking,
        database::{Lease, Setback},
        metrics::METRICS,
    },
    tasks::forecast::{self, Outcome},
};

/// Also how soon a worker learns that another replica has dismissed its run.
const RENEW_EVERY: Duration = Duration::from_millis(500);
/// A turn lasts at least this long, and at least this many times as long as it took to set up.
const SHORTEST_TURN: (Duration, u32) = (Duration::from_secs(2), 5);
const AFTER_OUTAGE: Duration = Duration::from_secs(2);
/// In a row, with no step stored. A whole server may die for reasons of its own, so more of those are borne.
const MOST_CRASHES: u32 = 3;
const MOST_LAPSES: u32 = 10;

enum Ending {
    Ended(Result<Outcome>),
    Paused,
    Crashed(Error),
    /// It was dismissed or has gone to another worker, or the server cannot wait for its step.
    CutShort,
}

impl Runs {
    pub(super) async fn take_turn(
        self: &Arc<Self>,
        lease: &Lease,
        slot: &Slot,
        process: &mut Option<Process>,
    ) {
        METRICS.stages.with_label_values(&["queue"]).observe(lease.waited.as_secs_f64());
        self.changed.send_replace(());
        let ending = tokio::select! {
            ending = self.execute(lease, slot, process) => ending.unwrap_or_else(|error| Ending::Ended(Err(error))),
            () = self.hold(lease) => Ending::CutShort,
        };
        if let Some(process) = process.take_if(|_| matches!(ending, Ending::CutShort | Ending::Crashed(_))) {
            process.kill().await;
            self.persistently(|| self.database.mark_untidy(lease)).await;
        }
        match ending {
            // It is no fault of the run's, so that goes back to the queue.
            Ending::Ended(Err(error)) if error.is_outage() => {
                tracing::warn!("it will be tried again: {error}");
                self.persistently(|| self.database.release(lease, &Setback::None)).await;
                self.pause(AFTER_OUTAGE).await;
            }
            Ending::Ended(result) => self.end(lease, result).await,
            Ending::Crashed(error) => {
                tracing::error!("{error}");
                METRICS.crashes.inc();
                if lease.crashes + 1 >= MOST_CRASHES {
                    self.end(lease, Err(error!(Internal, "{error}, {MOST_CRASHES} times in a row"))).await;
                }
                self.persistently(|| self.database.release(lease, &Setback::Crash)).await;
            }
            Ending::Paused | Ending::CutShort => {
                _ = self.persistently(|| self.database.release(lease, &Setback::None)).await
            }
        }
        self.changed.send_replace(());
        self.ended.notify_one();
    }

    async fn execute(
        self: &Arc<Self>,
        lease: &Lease,
        slot: &Slot,
        place: &mut Option<Process>,
    ) -> Result<Ending> {
        ensure!(
            lease.lapses < MOST_LAPSES,
            Internal,
            "its server died or froze {MOST_LAPSES} times in a row"
        );
        let (plan, folder) = (&lease.run.plan, self.folders.of(lease.run.progress.id));
        let (mut recorded, mut began) = (lease.run.progress.steps_done, Instant::now());
        let job = Job::Run { plan: Box::new(plan.clone()), folder: folder.to_string(), done: recorded };
        let process =
            self.begin(slot, place, &*self.bundle(&plan.model_checksum).await?, lease.memory, job).await?;
        tracing::debug!("from step {recorded}");

        let (first, mut share) = (recorded, SHORTEST_TURN.0);
        let observe = |seconds: Vec<f64>| {
            seconds.into_iter().for_each(|step| METRICS.steps.with_label_values(&[&plan.model]).observe(step))
        };
        let stage = |name, began: Instant| {
            METRICS.stages.with_label_values(&[name]).observe(began.elapsed().as_secs_f64())
        };
        let ending = loop {
            match process.report().await {
                Ok(Report::Ready) => {
                    stage("load", began);
                    (share, began) = (share.max(began.elapsed() * SHORTEST_TURN.1), Instant::now());
                }
                Ok(Report::Stored { done, seconds }) => {
                    observe(seconds);
                    let pace = began.elapsed().as_secs_f64() / (done - first) as f64;
                    if !self.persistently(|| self.database.record_steps(lease, done, pace)).await {
                        break Ending::CutShort;
                    }
                    self.changed.send_replace(());
                    let pause = self.draining.is_cancelled()
                        || began.elapsed() >= share && self.is_wanted(slot).await;
                    process.tell(if pause { &Instruction::Pause } else { &Instruction::Continue }).await?;
                    // What is left of it goes when the run ends.
                    let stale = forecast::checkpoint_at(&folder, std::mem::replace(&mut recorded, done));
                    blocking(move || stale.remove(None)).await.ok();
                    if pause {
                        break Ending::Paused;
                    }
                }
                Ok(Report::Finished { outcome, seconds }) => {
                    observe(seconds);
                    break Ending::Ended(Ok(outcome));
                }
                Ok(Report::Failed(error)) => {
                    // After a fault on a GPU, CUDA fails every later call of that process.
                    place.take_if(|_| slot.gpu.is_some());
                    return Err(error);
                }
                Ok(Report::Passed { .. }) => unreachable!("a run is no trial"),
                Err(death) => break Ending::Crashed(death),
            }
        };
        stage("run", began);
        Ok(ending)
    }

    /// Renews the lease, and returns when the work must stop. An absent database is no reason to.
    async fn hold(&self, lease: &Lease) {
        let renewing = async {
            loop {
                tokio::time::timeout(RENEW_EVERY.min(self.settings.lease / 3), self.dismissed.notified())
                    .await
                    .ok();
                if let Ok(false) = self.database.renew(lease, self.settings.lease).await {
                    tracing::info!("it was dismissed, or has gone to another worker");
                    return;
                }
            }
        };
        tokio::select! {
            () = renewing => {}
            () = self.drained() => {}
        }
    }

    async fn is_wanted(&self, slot: &Slot) -> bool {
        slot.wanted.load(Relaxed) || self.database.waiting(self.room).await.is_ok_and(|waiting| waiting > 0)
    }

    async fn end(&self, lease: &Lease, result: Result<Outcome>) {
        let (status, folder) = (
            if result.is_ok() { Status::Successful } else { Status::Failed },
            self.folders.of(lease.run.progress.id),
        );
        let result = match result {
            // The database needs room to record it.
            Err(error) if error.kind == Kind::Full => {
                if !self.folders.is_shared() {
                    blocking(move || forecast::discard(&folder)).await.ok();
                }
                Err(error.within("the server's disk is full"))
            }
            other => other,
        };
        if self.persistently(|| self.database.finish(lease, &result)).await {
            METRICS.ended.with_label_values(&[status.name()]).inc();
            tracing::info!(error = result.err().map(|error| error.message), "{}", status.name());
        } else {
            self.persistently(|| self.database.release(lease, &Setback::None)).await;
        }
    }

    /// Tries a change until the database answers, or the server has drained.
    async fn persistently<F: Future<Output = Result<bool>>>(&self, change: impl Fn() -> F) -> bool {
        loop {
            match change().await {
                Ok(changed) => return changed,
                Err(error) => tracing::warn!("trying again: {error}"),
            }
            if !self.pause(RENEW_EVERY).await {
                return false;
            }
        }
    }
}
