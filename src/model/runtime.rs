//! Chooses a provider, and sets up ONNX Runtime's sessions for it.

use std::{fmt, num::NonZeroUsize, path::PathBuf};

use ort::{
    environment::Environment,
    ep::{self, ExecutionProviderDispatch},
    logging::LogLevel,
    session::{Session, builder::SessionBuilder},
};
use serde::{Deserialize, Serialize};

use super::{
    Bundle, Precision,
    environment::environment,
    gpu::{self, Card, GpuSettings},
    installation,
};
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// CUDA if it loads, or else the CPU.
    Auto,
    Cpu,
    Cuda,
    Tensorrt,
}

#[derive(Debug, Clone, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Running")]
pub struct RuntimeSettings {
    /// Where the network runs. One that is named loads, or the command fails
    #[arg(long, default_value = "auto", env = "OCEANCAST_PROVIDER")]
    pub provider: Provider,
    /// Threads for the network [default: every core that the process may use]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory for a tiled model's folded terms. What does not fit is computed again at each step
    #[arg(long, value_name = "MIB", default_value_t = 4096)]
    fold_cache: u32,
    #[command(flatten)]
    gpu: GpuSettings,
    /// ONNX Runtime's shared library [default: that of the onnxruntime package installed with Oceancast]
    #[arg(long, value_name = "FILE", env = "ORT_DYLIB_PATH")]
    onnxruntime: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Runtime {
    environment: Environment,
    providers: Vec<ExecutionProviderDispatch>,
    pub on_gpu: bool,
    pub threads: usize,
    pub fold_cache_bytes: usize,
}

impl RuntimeSettings {
    /// For one of `count` processes that share this one's cores, and may not find what was installed with it.
    pub fn shared_by(&self, count: usize) -> Self {
        let threads = self.threads.or(NonZeroUsize::new((self.threads() / count).max(1)));
        Self { threads, onnxruntime: self.library(), ..self.clone() }
    }

    pub fn on(&self, provider: Provider) -> Self {
        Self { provider, ..self.clone() }
    }

    /// By default, as many as the process's affinity and its container's quota allow.
    pub fn threads(&self) -> usize {
        self.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    pub fn library(&self) -> Option<PathBuf> {
        self.onnxruntime.clone().or_else(|| installation::find("onnxruntime/capi/libonnxruntime.*").pop())
    }

    /// The library's, as in 1.32.
    pub fn version(&self) -> Option<String> {
        ort::util::probe(self.library()?).map(|minor| format!("1.{minor}"))
    }

    /// Those that a network would run on.
    pub fn gpus(&self) -> Vec<Card> {
        let wanted =
            self.provider != Provider::Cpu && self.library().is_some_and(|path| gpu::is_supported_by(&path));
        wanted.then(gpu::cards).and_then(Result::ok).unwrap_or_default()
    }

    /// Whether the provider loads, or why not.
    pub fn check(&self) -> Result<()> {
        Runtime::new(self, None).map(drop)
    }
}

impl Runtime {
    pub fn new(settings: &RuntimeSettings, bundle: Option<&Bundle>) -> Result<Self> {
        let on_cpu = Self {
            environment: environment(settings.library())?,
            providers: vec![ep::CPU::default().with_arena_allocator(false).build()],
            on_gpu: false,
            threads: settings.threads(),
            fold_cache_bytes: (settings.fold_cache as usize) << 20,
        };
        match settings.provider {
            Provider::Auto | Provider::Cpu => Ok(on_cpu),
            provider => on_cpu
                .moved_to_gpu(settings, bundle)
                .map_err(|error| error.within(format!("the {provider} provider does not load"))),
        }
    }

    fn moved_to_gpu(self, settings: &RuntimeSettings, bundle: Option<&Bundle>) -> Result<Self> {
        let library = settings.library().unwrap_or_default();
        ensure!(
            gpu::is_supported_by(&library),
            Internal,
            "this ONNX Runtime is for the CPU alone; install onnxruntime-gpu in place of onnxruntime"
        );
        gpu::cards().map_err(|error| error!(Internal, "{error}"))?;
        gpu::load_installed_libraries();
        let precision = bundle.map_or(Precision::Float32, |bundle| bundle.manifest.precision());
        let mut providers = vec![gpu::cuda(precision)];
        if settings.provider == Provider::Tensorrt {
            // It would choose for itself which operators to round, and the cost that was measured would not hold.
            ensure!(precision == Precision::Float32, Invalid, "a {precision} bundle needs --provider cuda");
            let engines = bundle.map(|bundle| settings.gpu.engine_folder(bundle, &library)).transpose()?;
            providers.insert(0, settings.gpu.tensorrt(engines.as_deref()));
        }
        let runtime = Self { providers, on_gpu: true, ..self };
        runtime.session(1).map_err(gpu::explain)?;
        settings.gpu.share_arena(&runtime.environment).map(|()| runtime)
    }

    /// A CPU tile's activations stay in cache, and come in the twelves that its kernels take. A GPU wants large ones.
    pub fn tile_cells(&self, width: usize) -> usize {
        if self.on_gpu { 65_536 } else { 12 * (10_240 / width.max(1)).clamp(20, 80) }
    }

    /// For graphs that only move values, which are not worth an engine.
    pub fn for_copying(&self) -> Self {
        let mut runtime = self.clone();
        runtime.providers.drain(..runtime.providers.len() - 1);
        runtime
    }

    pub fn session(&self, threads: usize) -> ort::Result<SessionBuilder> {
        let builder = Session::builder(&self.environment)?
            .with_execution_providers(&self.providers)?
            .with_env_allocators()?
            .with_intra_threads(if self.on_gpu { 1 } else { threads })?
            // Threads spin between the operators of a run, and sleep between runs.
            .with_config_entry("session.force_spinning_stop", "1")?
            // A pattern is a second block, planned after the first run, beside the memory that that run took.
            .with_memory_pattern(false)?
            .with_log_level(LogLevel::Error)?;
        Ok(match self.on_gpu {
            true => builder
                // A run that resumes must give the same bits.
                .with_deterministic_compute(true)?
                .with_config_entry(gpu::RECORD_PLACEMENT, "1")?,
            false => builder,
        })
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
