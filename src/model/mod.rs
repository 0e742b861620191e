//! Bundles, ONNX Runtime and rollouts. The only module that names `ort`.

mod bundle;
mod climatology;
mod device;
mod ensemble;
mod envelope;
mod environment;
mod glue;
mod gpu;
mod graph;
mod installation;
mod library;
mod manifest;
mod rollout;
mod runtime;
mod tensors;
mod tiled;
mod trial;
mod whole;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

pub use bundle::{Bundle, checksum};
pub use ensemble::{Calibration, ERRORS, Perturbations};
pub use gpu::{Card, cards};
use itertools::Itertools;
pub use library::{Library, LibrarySettings};
pub use manifest::{Manifest, Precision, Reduction, Rollout, Training};
use ndarray::Array3;
use rayon::prelude::*;
pub use rollout::{Forecast, Lead, Order, Routing, Snapshot};
pub use runtime::{Provider, RuntimeSettings};
pub use trial::Trial;

use self::{graph::Graph, manifest::Graphs, runtime::Runtime, tiled::Tiled, whole::Whole};
use crate::{
    error::{Context, Result},
    ocean::{Date, State, Variable},
};

/// A way to run a network's graphs.
trait Execution: Send + Sync {
    /// `history` runs from the oldest state to the initial one. `kept` is for a block that was under way.
    fn begin(
        &self,
        history: Vec<Array3<f32>>,
        kept: Vec<Array3<f32>>,
    ) -> Result<Box<dyn Trajectory + Send + '_>>;
    /// Those of the bundle.
    fn graphs(&self) -> Vec<&Graph>;
}

/// One forecast under way. It holds its states in the form, and on the device, that suit it.
trait Trajectory {
    fn predict(&mut self, step: Step, cancel: &Cancel) -> Result<(Array3<f32>, Option<Routing>)>;
    /// Sets the last prediction aside for the next history.
    fn keep(&mut self) -> Result<()>;
    /// Makes the predictions that were kept the newest states.
    fn advance(&mut self) -> Result<()>;
    /// Copies of the history, and of the predictions that were kept since.
    fn states(&self) -> Result<[Vec<Array3<f32>>; 2]>;
}

/// One call of a network.
struct Step<'a> {
    /// Steps after the newest state, which is for the date `from`.
    lead: usize,
    from: Date,
    date: Date,
    forcing: Option<Array3<f32>>,
    /// The others need not be computed.
    variables: &'a [Variable],
    routing: bool,
}

/// A state of NaN. It is filled by all threads, for a GPU waits meanwhile.
fn missing(shape: (usize, usize, usize)) -> Array3<f32> {
    let values = rayon::iter::repeat_n(f32::NAN, shape.0 * shape.1 * shape.2).with_min_len(1 << 18).collect();
    Array3::from_shape_vec(shape, values).expect("the sizes agree")
}

/// Asks a forecast to stop, from any thread.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl From<Arc<AtomicBool>> for Cancel {
    fn from(requested: Arc<AtomicBool>) -> Self {
        Self(requested)
    }
}

impl Cancel {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.0.load(Ordering::Relaxed), Cancelled, "interrupted");
        Ok(())
    }
}

/// A bundle that is loaded and ready to run.
pub struct Model {
    pub bundle: Arc<Bundle>,
    /// The one in use: never `auto`.
    pub provider: Provider,
    /// Why `auto` did not choose CUDA.
    pub why_not_cuda: Option<String>,
    execution: Box<dyn Execution>,
    /// Its own, so that a long step never holds up the reading of another request's files.
    threads: rayon::ThreadPool,
}

impl Model {
    pub fn load(bundle: Arc<Bundle>, settings: &RuntimeSettings) -> Result<Self> {
        let name = &bundle.manifest.name;
        bundle.wet()?;
        let load_on = |provider| -> Result<Self> {
            let runtime = Runtime::new(&settings.on(provider), Some(&bundle))?;
            let threads = rayon::ThreadPoolBuilder::new()
                .num_threads(runtime.threads)
                .build()
                .context("starting threads")?;
            let execution: Box<dyn Execution> = match &bundle.manifest.execution {
                Graphs::Whole { graphs } => {
                    Box::new(threads.install(|| Whole::load(&bundle, graphs, &runtime))?)
                }
                Graphs::Tiled(graphs) => {
                    Box::new(threads.install(|| Tiled::load(&bundle, graphs, &runtime))?)
                }
            };
            Ok(Self { bundle: bundle.clone(), provider, why_not_cuda: None, execution, threads })
        };
        let loaded = match settings.provider {
            Provider::Auto => match load_on(Provider::Cuda) {
                Err(reason) => load_on(Provider::Cpu).map(|model| {
                    tracing::info!("{name}: auto chose cpu ({reason})");
                    Self { why_not_cuda: Some(reason.message), ..model }
                }),
                on_gpu => on_gpu.inspect(|_| tracing::info!("{name}: auto chose cuda")),
            },
            named => load_on(named),
        };
        loaded.map_err(|error| error.within(format!("loading {name}")))
    }

    /// That of its matrix products. Only a GPU has TF32.
    pub fn precision(&self) -> Precision {
        match self.bundle.manifest.precision() {
            Precision::Tf32 if self.provider == Provider::Cpu => Precision::Float32,
            chosen => chosen,
        }
    }

    /// The operators that a GPU leaves to the CPU, as in `Mod in begin.onnx`.
    pub fn fallbacks(&self) -> Vec<String> {
        let graphs = self.execution.graphs().into_iter().filter(|graph| !graph.fallbacks.is_empty());
        graphs
            .map(|graph| format!("{} in {}", graph.fallbacks.iter().unique().join(", "), graph.name))
            .collect()
    }

    /// `history` runs from the oldest state to the initial one.
    pub fn forecast<'a>(&'a self, history: Vec<State>, order: Order<'a>) -> Result<Forecast<'a>> {
        Forecast::resume(self, Snapshot::initial(&self.bundle, history)?, order)
    }
}
