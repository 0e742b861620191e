//! CUDA and TensorRT. A process uses the first GPU that it sees.

mod driver;
mod placement;

use std::{
    path::{Path, PathBuf},
    ptr,
    sync::OnceLock,
};

use ort::{
    AsPointer,
    environment::Environment,
    ep::{self, ExecutionProviderDispatch},
    memory::{AllocationDevice, AllocatorType, MemoryInfo, MemoryType},
};
use serde::{Deserialize, Serialize};

pub use self::{
    driver::{Card, cards},
    placement::{RECORD_PLACEMENT, operators_on_cpu},
};
use super::{Bundle, Precision, installation};
use crate::error::{Context, Error, Result};

const CUDA_PACKAGES: &str = "'onnxruntime-gpu[cuda,cudnn]'";

#[derive(Debug, Clone, clap::Args, Serialize, Deserialize)]
pub struct GpuSettings {
    /// The most GPU memory for one process's weights and tensors [default: all]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    gpu_memory: Option<u32>,
    /// Where TensorRT keeps the engines that it builds [default: ~/.cache/oceancast/engines]
    #[arg(long, value_name = "DIR")]
    engine_cache: Option<PathBuf>,
}

/// Whether this build of ONNX Runtime is one for GPUs.
pub fn is_supported_by(library: &Path) -> bool {
    library.with_file_name("libonnxruntime_providers_cuda.so").exists()
}

/// pip puts NVIDIA's libraries where the system does not look. One that fails here is missed by name later.
pub fn load_installed_libraries() {
    // Each comes after those that it needs.
    for name in
        ["cudart", "cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudnn", "nvinfer", "nvonnxparser"]
    {
        let places = ["nvidia/cu13/lib", "nvidia/*/lib", "tensorrt_libs"];
        let mut found =
            places.iter().flat_map(|place| installation::find(&format!("{place}/lib{name}.so.*")));
        found.next().map(ort::util::preload_dylib);
    }
}

pub fn cuda(precision: Precision) -> ExecutionProviderDispatch {
    // TF32 is CUDA's default, and has ten bits of mantissa.
    ep::CUDA::default().with_tf32(precision == Precision::Tf32).build().error_on_failure()
}

pub fn device_memory() -> ort::Result<MemoryInfo<'static>> {
    MemoryInfo::new(AllocationDevice::CUDA, 0, AllocatorType::Device, MemoryType::Default)
}

/// The GPU copies straight into it.
pub fn pinned_memory() -> ort::Result<MemoryInfo<'static>> {
    MemoryInfo::new(AllocationDevice::CUDA_PINNED, 0, AllocatorType::Device, MemoryType::CPUOutput)
}

impl GpuSettings {
    fn cap(&self) -> Option<usize> {
        self.gpu_memory.map(|mebibytes| (mebibytes as usize) << 20)
    }

    /// An engine holds its weights, and fits only the runtime and the card that built it.
    pub fn engine_folder(&self, bundle: &Bundle, library: &Path) -> Result<PathBuf> {
        let default = || std::env::home_dir().map(|home| home.join(".cache/oceancast/engines"));
        let cache = self.engine_cache.clone().or_else(default);
        let folder = cache
            .ok_or_else(|| {
                error!(Invalid, "there is no home folder for TensorRT's engines; give --engine-cache")
            })?
            .join(library.file_name().unwrap_or_default())
            .join(cards()?.remove(0).name)
            .join(&bundle.checksum);
        std::fs::create_dir_all(&folder).context(format_args!("--engine-cache {}", folder.display()))?;
        Ok(folder)
    }

    pub fn tensorrt(&self, engines: Option<&Path>) -> ExecutionProviderDispatch {
        let mut provider = ep::TensorRT::default().with_fp16(false).with_context_memory_sharing(true);
        if let Some(folder) = engines.map(Path::display) {
            provider = provider.with_engine_cache(true).with_engine_cache_path(&folder);
            provider = provider.with_timing_cache(true).with_timing_cache_path(&folder);
        }
        if let Some(bytes) = self.cap() {
            provider = provider.with_max_workspace_size(bytes);
        }
        provider.build().error_on_failure()
    }

    /// One arena for all sessions. The provider's own `gpu_mem_limit` would hold for each graph apart.
    pub fn share_arena(&self, environment: &Environment) -> Result<()> {
        static SHARED: OnceLock<Result<()>> = OnceLock::new();
        let register = || {
            let (api, mut arena) = (ort::api(), ptr::null_mut());
            let memory =
                MemoryInfo::new(AllocationDevice::CUDA, 0, AllocatorType::Arena, MemoryType::Default)?;
            let (keys, values) = ([c"max_mem".as_ptr()], [self.cap().unwrap_or(usize::MAX)]);
            // SAFETY: there is one key and one value, and the runtime copies what it keeps.
            unsafe {
                ort::Error::result_from_status((api.CreateArenaCfgV2)(
                    keys.as_ptr(),
                    values.as_ptr(),
                    1,
                    &mut arena,
                ))?;
                let status = (api.CreateAndRegisterAllocatorV2)(
                    environment.ptr().cast_mut(),
                    c"CUDAExecutionProvider".as_ptr(),
                    memory.ptr(),
                    arena,
                    ptr::null(),
                    ptr::null(),
                    0,
                );
                (api.ReleaseArenaCfg)(arena);
                ort::Error::result_from_status(status)
            }
        };
        SHARED.get_or_init(|| register().context("reserving GPU memory")).clone()
    }
}

/// The runtime's own messages bury the cause in its source lines, and give no cure.
pub fn explain(error: ort::Error) -> Error {
    let message = error.message();
    if let Some((before, _)) = message.split_once(": cannot open shared object file") {
        let library = before.rsplit(' ').next().unwrap_or_default();
        let package = if library.starts_with("libnv") { "'tensorrt-cu13-libs<11'" } else { CUDA_PACKAGES };
        error!(Internal, "{library} is missing; put it on the library path, or run `pip install {package}`")
    } else if ["is smaller than requested bytes", "Failed to allocate memory"]
        .iter()
        .any(|sign| message.contains(sign))
    {
        error!(Internal, "there is too little memory; on a GPU, raise --gpu-memory or lower --fold-cache")
    } else {
        error!(Internal, "{}", message.trim())
    }
}
