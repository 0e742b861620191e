use itertools::{Itertools, chain};
use serde_json::json;

use super::terminal;
use crate::{
    error::Result,
    model::{Library, LibrarySettings, Provider, RuntimeSettings},
    tasks::doctor::{Examination, Machine, Timing},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A model's name, or a bundle's folder; may be repeated [default: every model]
    #[arg(long, value_name = "NAME")]
    model: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    library: LibrarySettings,
    #[command(flatten)]
    runtime: RuntimeSettings,
}

pub fn run(Arguments { model, json, library, runtime }: Arguments) -> Result<()> {
    let (library, cancel) = (Library::open(&library)?, terminal::cancel_on_signal()?);
    let bundles: Vec<_> = match model.is_empty() {
        true => library.offered().cloned().collect(),
        false => model.iter().map(|name| library.get_or_open(name)).try_collect()?,
    };
    let say = |text: String| if json { Ok(()) } else { terminal::print(text) };
    let machine = Machine::survey(&runtime);
    say(describe_machine(&machine))?;

    let wanted = machine.provider_for(runtime.provider);
    let usable = [wanted, Provider::Cpu].into_iter().find(|&provider| machine.problem_of(provider).is_none());
    let mut models = Vec::new();
    for (provider, bundle) in usable.into_iter().cartesian_product(&bundles) {
        let examination = Examination::of(bundle, &runtime.on(provider), &cancel)?;
        say(describe(&examination))?;
        models.push(examination);
    }

    let failures = models.iter().filter_map(|own| Some(format!("{}: {}", own.model, own.problem.as_ref()?)));
    let problems = chain(machine.problem_of(wanted).cloned(), failures).collect_vec();
    match json {
        true => terminal::print_json(&json!({"machine": machine, "models": models, "problems": problems}))?,
        false if problems.is_empty() => say(format!("\nready to run on {wanted}"))?,
        false => {}
    }
    ensure!(problems.is_empty(), Internal, "{}", problems.join(". Also, "));
    Ok(())
}

fn describe_machine(machine: &Machine) -> String {
    let program = format!("Oceancast {}, {} threads", env!("CARGO_PKG_VERSION"), machine.threads);
    let runtime = machine.version.as_ref().zip(machine.onnxruntime.as_ref());
    let runtime = runtime.map(|(version, path)| format!("ONNX Runtime {version}, {}", path.display()));
    let gpus = machine.gpus.iter().enumerate().map(|(number, card)| {
        format!("GPU {number}: {}, {} MiB, a driver for CUDA {}", card.name, card.bytes >> 20, card.cuda)
    });
    let providers = machine.providers.iter().map(|own| match &own.problem {
        Some(problem) => problem.clone(),
        None => format!("the {} provider loads", own.provider),
    });
    chain!([program], runtime, gpus, providers).dedup().join("\n")
}

fn describe(examination: &Examination) -> String {
    let title = format!("\n{}, at the leads {}", examination.model, examination.leads.iter().join(" and "));
    let runs = examination.runs.iter().flat_map(|run| {
        let Timing { provider, precision, load_seconds, seconds, .. } = run;
        let speed = examination.runs[0].seconds / seconds;
        let against =
            run.difference.map(|difference| format!("  {speed:.1}× the CPU; differs by {difference:.0e}"));
        let line =
            format!("  {provider:8} {precision:7}  loads in {load_seconds:.2} s, runs in {seconds:.3} s");
        let fallbacks =
            run.operators_on_cpu.iter().map(|operators| format!("    left to the CPU: {operators}"));
        chain([line + &against.unwrap_or_default()], fallbacks)
    });
    chain!([title], runs, examination.problem.iter().map(|_| "  failed".to_owned())).join("\n")
}
