//! One ONNX graph that any number of threads can run, with its inputs found by name.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    sync::{Arc, Mutex},
};

use itertools::Itertools;
use ort::{
    memory::MemoryInfo,
    session::{Session, builder::PrepackedWeights},
    value::{DynValue, Tensor},
};

use super::{
    Bundle, gpu,
    manifest::{GraphFile, Weight},
    runtime::Runtime,
    tensors::Tensors,
};
use crate::error::{Context, Result};

type Opener = Box<dyn Fn() -> ort::Result<Session> + Send + Sync>;
/// Where a GPU leaves a graph's outputs.
type Destination = fn() -> ort::Result<MemoryInfo<'static>>;

pub struct Graph {
    pub name: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// The last axis of its first input.
    pub width: Option<usize>,
    /// The one lead that it is for.
    pub lead: Option<usize>,
    /// The operators that a GPU leaves to the CPU.
    pub fallbacks: Vec<String>,
    /// A session runs one call at a time. A CPU comes to have one for each thread, and a GPU keeps to one.
    idle: Mutex<Vec<Session>>,
    open: Opener,
    on_gpu: bool,
}

impl Graph {
    /// Each call will run on `threads` threads.
    pub fn load(bundle: &Bundle, file: &GraphFile, runtime: &Runtime, threads: usize) -> Result<Self> {
        let shared = file.shared_weights.iter().filter(|_| !runtime.on_gpu);
        let shared: Vec<_> = shared
            .map(|weight| read_weight(bundle, weight).map(|values| (weight.name.clone(), values)))
            .try_collect()?;
        let (path, own, prepacked) = (bundle.path_of(&file.file)?, runtime.clone(), PrepackedWeights::new());
        let open = move || {
            let mut builder = own.session(threads)?.with_prepacked_weights(&prepacked)?;
            for (name, weight) in &shared {
                builder = builder.with_initializer(name, weight.clone())?;
            }
            builder.commit_from_file(&path)
        };
        Ok(Self { lead: file.lead, ..Self::new(&file.file, runtime, Box::new(open))? })
    }

    pub fn new(name: &str, runtime: &Runtime, open: Opener) -> Result<Self> {
        let session = open().map_err(gpu::explain).context(name)?;
        let fallbacks = runtime.on_gpu.then(|| gpu::operators_on_cpu(&session)).transpose().context(name)?;
        Ok(Self {
            name: name.to_owned(),
            inputs: session.inputs().iter().map(|input| input.name().to_owned()).collect(),
            outputs: session.outputs().iter().map(|output| output.name().to_owned()).collect(),
            width: session
                .inputs()
                .first()
                .and_then(|input| (*input.dtype().tensor_shape()?.last()?).try_into().ok()),
            lead: None,
            fallbacks: fallbacks.unwrap_or_default(),
            idle: Mutex::new(vec![session]),
            open,
            on_gpu: runtime.on_gpu,
        })
    }

    /// Takes each input from the first of `scopes` that has it. The outputs stay on the device.
    pub fn run(&self, scopes: &[&Tensors]) -> Result<Tensors> {
        self.run_into(gpu::device_memory, scopes)
    }

    pub fn run_into(&self, destination: Destination, scopes: &[&Tensors]) -> Result<Tensors> {
        let find = |name: &String| {
            let value = scopes.iter().find_map(|scope| scope.0.get(name)).map(Arc::as_ref);
            value.ok_or_else(|| error!(Internal, "{} wants an unknown input, {name}", self.name))
        };
        let values: Vec<_> = self.inputs.iter().map(find).try_collect()?;
        let inputs = self.inputs.iter().map(String::as_str).zip(values).collect_vec();
        let mut idle = self.idle.lock().context("taking a session")?;
        let outputs = if self.on_gpu {
            self.run_bound(&mut idle[0], inputs, destination)
        } else {
            let session = idle.pop().map_or_else(&self.open, Ok);
            drop(idle);
            session.and_then(|session| self.run_on_cpu(session, inputs))
        };
        outputs.map_err(gpu::explain).context(format_args!("running {}", self.name))
    }

    fn run_bound(
        &self,
        session: &mut Session,
        inputs: Vec<(&str, &DynValue)>,
        destination: Destination,
    ) -> ort::Result<Tensors> {
        let (mut binding, memory) = (session.create_binding()?, destination()?);
        inputs.into_iter().try_for_each(|(name, value)| binding.bind_input(name, value))?;
        self.outputs.iter().try_for_each(|name| binding.bind_output_to_device(name, &memory))?;
        session.run_binding(&binding).map(Tensors::from)
    }

    fn run_on_cpu(&self, mut session: Session, inputs: Vec<(&str, &DynValue)>) -> ort::Result<Tensors> {
        let outputs = session.run(inputs)?.into();
        if let Ok(mut idle) = self.idle.lock() {
            idle.push(session);
        }
        Ok(outputs)
    }
}

fn read_weight(bundle: &Bundle, weight: &Weight) -> Result<Arc<DynValue>> {
    let mut bytes = vec![0; weight.shape.iter().product::<usize>() * size_of::<f32>()];
    File::open(bundle.path_of(&weight.file)?)
        .and_then(|file| file.read_exact_at(&mut bytes, weight.offset))
        .context(&weight.file)?;
    let values: Vec<_> = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    Ok(Arc::new(Tensor::from_array((weight.shape.clone(), values)).context(&weight.name)?.into_dyn()))
}
