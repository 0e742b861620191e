//! Finds out what this machine can run, and whether its GPU gives the CPU's results.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Serialize;

use crate::{
    error::{Error, Kind, Result},
    model::{self, Bundle, Cancel, Card, Model, Precision, Provider, RuntimeSettings, Trial},
};

/// A router whose choice hangs on the last bit may fall either way. A wrong kernel fails from every start.
const STARTS_FOR_ROUTERS: u64 = 3;
/// A trial that is quicker than this is timed again, now that all is warm.
const WORTH_REPEATING: Duration = Duration::from_secs(10);

#[derive(Serialize)]
pub struct Machine {
    pub threads: usize,
    pub onnxruntime: Option<PathBuf>,
    pub version: Option<String>,
    pub gpus: Vec<Card>,
    /// Also where its driver fails.
    has_gpu: bool,
    pub providers: Vec<Availability>,
}

#[derive(Serialize)]
pub struct Availability {
    pub provider: Provider,
    /// Why it does not load.
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct Examination {
    pub model: String,
    pub leads: Vec<usize>,
    /// The CPU's comes first.
    pub runs: Vec<Timing>,
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct Timing {
    pub provider: Provider,
    pub precision: Precision,
    pub load_seconds: f64,
    pub seconds: f64,
    /// From the CPU's results: the largest, as a share of the increments' spread.
    pub difference: Option<f64>,
    pub operators_on_cpu: Vec<String>,
}

impl Machine {
    pub fn survey(settings: &RuntimeSettings) -> Self {
        let providers = [Provider::Cpu, Provider::Cuda, Provider::Tensorrt].map(|provider| Availability {
            provider,
            problem: settings.on(provider).check().err().map(|error| error.message),
        });
        let cards = model::cards();
        Self {
            threads: settings.threads(),
            onnxruntime: settings.library(),
            version: settings.version(),
            has_gpu: !matches!(cards, Err(Error { kind: Kind::NotFound, .. })),
            gpus: cards.unwrap_or_default(),
            providers: providers.into(),
        }
    }

    pub fn problem_of(&self, provider: Provider) -> Option<&String> {
        self.providers.iter().find(|own| own.provider == provider)?.problem.as_ref()
    }

    /// What `asked` comes to here. With a GPU at hand, the CPU is no answer to `auto`.
    pub fn provider_for(&self, asked: Provider) -> Provider {
        match asked {
            Provider::Auto if self.has_gpu => Provider::Cuda,
            Provider::Auto => Provider::Cpu,
            named => named,
        }
    }
}

impl Examination {
    /// On the CPU, and then on the settings' provider if that is another.
    pub fn of(bundle: &Arc<Bundle>, settings: &RuntimeSettings, cancel: &Cancel) -> Result<Self> {
        let (model, leads) = (bundle.manifest.name.clone(), bundle.telling_leads());
        let mut examination = Self { model, leads, runs: Vec::new(), problem: None };
        match examination.compare(bundle, settings, cancel) {
            Err(error @ Error { kind: Kind::Cancelled, .. }) => Err(error),
            result => Ok(Self { problem: result.err().map(|error| error.message), ..examination }),
        }
    }

    fn compare(&mut self, bundle: &Arc<Bundle>, settings: &RuntimeSettings, cancel: &Cancel) -> Result<()> {
        bundle.wet()?;
        let (cpu, expected) = self.time(bundle, &settings.on(Provider::Cpu), cancel)?;
        if settings.provider == Provider::Cpu {
            return Ok(());
        }
        let (gpu, trial) = self.time(bundle, settings, cancel)?;
        let (mut difference, tolerance) =
            (trial.difference_from(&expected, &self.leads), tolerance(gpu.precision()));
        let starts = if bundle.manifest.experts.is_some() { STARTS_FOR_ROUTERS } else { 1 };
        for seed in 1..starts {
            if difference > tolerance {
                let [own, expected] = [&gpu, &cpu].map(|model| model.trial(&self.leads, Some(seed), cancel));
                difference = difference.min(own?.difference_from(&expected?, &self.leads));
            }
        }
        self.runs[1].difference = Some(difference);
        ensure!(
            difference <= tolerance,
            Internal,
            "on {} it differs from the CPU by {difference:.1e} of the increments' spread; the limit is {tolerance:.0e}",
            gpu.provider
        );
        Ok(())
    }

    fn time(
        &mut self,
        bundle: &Arc<Bundle>,
        settings: &RuntimeSettings,
        cancel: &Cancel,
    ) -> Result<(Model, Trial)> {
        let began = Instant::now();
        let (model, load_seconds) = (Model::load(bundle.clone(), settings)?, began.elapsed().as_secs_f64());
        let mut trial = model.trial(&self.leads, Some(0), cancel)?;
        if trial.time < WORTH_REPEATING || model.provider != Provider::Cpu {
            trial = model.trial(&self.leads, Some(0), cancel)?;
        }
        self.runs.push(Timing {
            provider: model.provider,
            precision: model.precision(),
            load_seconds,
            seconds: trial.time.as_secs_f64(),
            difference: None,
            operators_on_cpu: model.fallbacks(),
        });
        Ok((model, trial))
    }
}

/// The first is an export's own. The others have ten bits of mantissa.
fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::Float32 => 1e-4,
        Precision::Tf32 | Precision::Float16 => 1e-1,
    }
}
