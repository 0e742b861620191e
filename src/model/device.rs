//! Moves tensors to and from the device, and a history on through time. A CPU needs no copies.

use ort::value::TensorElementType::{self, Bool, Float32, Int64};

use super::{Manifest, glue::Glue, gpu, graph::Graph, runtime::Runtime, tensors::Tensors};
use crate::error::Result;

pub const HISTORY: &str = "history";
/// One state, with a time axis of 1.
pub const NEWEST: &str = "newest";

pub struct Device {
    copiers: Vec<(TensorElementType, Graph)>,
    /// `None` for a history of one state, which is just replaced.
    shift: Option<Graph>,
}

impl Device {
    /// The history has `rank` axes.
    pub fn new(runtime: &Runtime, manifest: &Manifest, time_axis: usize, rank: usize) -> Result<Self> {
        let (states, added) = (manifest.history, manifest.history.min(manifest.block_length()));
        let copier = |kind| {
            let mut glue = Glue::default();
            let original = glue.input_of(kind, "original", 0);
            glue.apply("Identity", vec![original]);
            Ok((kind, glue.finish("copy", 0, runtime)?))
        };
        let shift = || {
            let mut glue = Glue::default();
            let mut parts = Vec::new();
            if added < states {
                let earlier = glue.input("earlier", rank);
                parts.push(glue.without_first(added, earlier, time_axis, states));
            }
            parts.extend((0..added).map(|number| glue.input(&number.to_string(), rank)));
            glue.concat(parts, time_axis);
            glue.finish(HISTORY, rank, runtime)
        };
        Ok(Self {
            copiers: [Float32, Int64, Bool]
                .into_iter()
                .filter(|_| runtime.on_gpu)
                .map(copier)
                .collect::<Result<_>>()?,
            shift: (states > 1 && manifest.feeds_back()).then(shift).transpose()?,
        })
    }

    pub fn upload(&self, tensors: &Tensors) -> Result<Tensors> {
        tensors.0.keys().map(|name| self.copy(tensors, name, |copier, one| copier.run(&[one]))).collect()
    }

    /// One of them, in the host's memory.
    pub fn download(&self, tensors: &Tensors, name: &str) -> Result<Tensors> {
        self.copy(tensors, name, |copier, one| copier.run_into(gpu::pinned_memory, &[one]))
    }

    /// Drops the oldest states of a history, to make room for the `newest`.
    pub fn push(&self, history: &Tensors, newest: &[Tensors]) -> Result<Tensors> {
        match &self.shift {
            Some(shift) => {
                shift.run(&[&history.renamed(HISTORY, "earlier")?, &Tensors::numbered(newest, NEWEST)?])
            }
            None => newest[0].renamed(NEWEST, HISTORY),
        }
    }

    fn copy(
        &self,
        tensors: &Tensors,
        name: &str,
        run: impl Fn(&Graph, &Tensors) -> Result<Tensors>,
    ) -> Result<Tensors> {
        let original = tensors.renamed(name, "original")?;
        let kind = original.0["original"].dtype().tensor_type();
        match self.copiers.iter().find(|(own, _)| Some(*own) == kind) {
            Some((_, copier)) => run(copier, &original)?.renamed("copy", name),
            None => tensors.renamed(name, name),
        }
    }
}
