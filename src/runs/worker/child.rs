//! The worker process. It computes and stores; the server decides, and alone writes to the database.

use std::{
    collections::HashMap,
    io::{self, Write},
    mem,
    ops::ControlFlow,
    path::PathBuf,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use super::protocol::{Instruction, Job, Report};
use crate::{
    error::{Context, Result},
    model::{Bundle, Cancel, Model, Provider, RuntimeSettings},
    store::Folder,
    tasks::forecast::{self, Event, Plan, Turn},
};

/// Steps that are quicker than this are recorded several at a time.
const RECORD_EVERY: Duration = Duration::from_millis(200);
const TALKING: &str = "talking to the server";

/// Does as standard input says, and ends with it.
pub fn serve_parent() -> Result<()> {
    // SAFETY: they take numbers. The server ends its workers itself, and its own work comes first.
    unsafe {
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
        libc::nice(5);
    }
    // Short of memory, the kernel should take this process and not the server.
    std::fs::write("/proc/self/oom_score_adj", "1000").ok();
    let (sender, instructions) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = io::stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
        lines.for_each(|instruction| drop(sender.send(instruction)));
        // SAFETY: it ends the process, even in the middle of a step.
        unsafe { libc::_exit(0) }
    });

    let mut models = HashMap::new();
    while let Ok(Instruction::Begin { bundle, runtime, job }) = instructions.recv() {
        let done = loaded(&mut models, bundle, &runtime).and_then(|model| match job {
            Job::Trial => trial(model),
            Job::Run { plan, folder, done } => run(model, &plan, &Folder::at(&folder)?, done, &instructions),
        });
        done.or_else(|error| tell(&Report::Failed(error)))?;
    }
    Ok(())
}

fn loaded<'a>(
    models: &'a mut HashMap<PathBuf, Model>,
    bundle: PathBuf,
    runtime: &RuntimeSettings,
) -> Result<&'a Model> {
    if !models.contains_key(&bundle) {
        // Its trial showed only that it fits on the GPU alone.
        models.retain(|_, model| model.provider == Provider::Cpu);
        models.insert(bundle.clone(), Model::load(Arc::new(Bundle::open(&bundle)?), runtime)?);
    }
    Ok(&models[&bundle])
}

fn trial(model: &Model) -> Result<()> {
    let step_seconds = model.trial(&[1], None, &Cancel::default())?.time.as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status").context("measuring memory")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok());
    tell(&Report::Passed {
        provider: model.provider,
        why_not_cuda: model.why_not_cuda.clone(),
        step_seconds,
        peak_bytes: peak.unwrap_or(0) << 10,
    })
}

fn run(
    model: &Model,
    plan: &Plan,
    folder: &Folder,
    done: usize,
    instructions: &mpsc::Receiver<Instruction>,
) -> Result<()> {
    let (mut last, mut seconds) = (Instant::now(), Vec::new());
    let turn = Turn { after: done, checkpoint_every: RECORD_EVERY };
    let outcome = forecast::run_turn(model, plan, folder, &turn, &Cancel::default(), |event| {
        let since = mem::replace(&mut last, Instant::now()).elapsed();
        let Event::Stored { done, checkpoint } = event else {
            return tell(&Report::Ready).map(ControlFlow::Continue);
        };
        seconds.push(since.as_secs_f64());
        if checkpoint {
            tell(&Report::Stored { done, seconds: mem::take(&mut seconds) })?;
            let Ok(Instruction::Continue) = instructions.recv() else { return Ok(ControlFlow::Break(())) };
        }
        Ok(ControlFlow::Continue(()))
    })?;
    outcome.map_or(Ok(()), |outcome| tell(&Report::Finished { outcome, seconds }))
}

fn tell(report: &Report) -> Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(report).context(TALKING)?).context(TALKING)
}
