//! Loads ONNX Runtime, once for the process, and lends it our allocator.

use std::{ffi::c_void, path::PathBuf, sync::OnceLock};

use ort::{
    AsPointer,
    environment::Environment,
    memory::MemoryInfo,
    sys::{OrtAllocator, OrtMemoryInfo},
};

use crate::error::{Context, Result};

/// A cache line. The runtime's kernels may also read this far past a tensor's end.
const ALIGNMENT: usize = 64;

#[repr(C)]
struct Allocator {
    functions: OrtAllocator,
    memory: MemoryInfo<'static>,
}

pub fn environment(library: Option<PathBuf>) -> Result<Environment> {
    static ENVIRONMENT: OnceLock<Result<Environment>> = OnceLock::new();
    ENVIRONMENT.get_or_init(|| load(library)).clone()
}

fn load(library: Option<PathBuf>) -> Result<Environment> {
    let Some(path) = library else {
        bail!(
            Internal,
            "ONNX Runtime is not installed beside this program; run `pip install onnxruntime` in its \
             environment, or name the library with --onnxruntime"
        );
    };
    let loading = format!("loading ONNX Runtime from {}", path.display());
    let environment =
        ort::init_from(path).context(&loading)?.with_telemetry(false).build().context(&loading)?;
    lend_allocator(&environment).context(&loading).map(|()| environment)
}

/// The runtime's own arenas only grow, one for each session, and the system's allocator has no huge pages.
fn lend_allocator(environment: &Environment) -> ort::Result<()> {
    unsafe extern "system" fn allocate(_: *mut OrtAllocator, bytes: usize) -> *mut c_void {
        // SAFETY: the alignment is a power of two.
        let block = unsafe { libmimalloc_sys::mi_malloc_aligned(bytes.saturating_add(ALIGNMENT), ALIGNMENT) };
        // The runtime would write to it unchecked.
        assert!(!block.is_null(), "there is no memory for a tensor of {bytes} bytes");
        block
    }
    unsafe extern "system" fn free(_: *mut OrtAllocator, block: *mut c_void) {
        // SAFETY: it came from `allocate`.
        unsafe { libmimalloc_sys::mi_free(block) }
    }
    unsafe extern "system" fn memory(this: *const OrtAllocator) -> *const OrtMemoryInfo {
        // SAFETY: `this` is the first field of an allocator that is never dropped.
        unsafe { (*this.cast::<Allocator>()).memory.ptr() }
    }
    // SAFETY: the functions that stay unset are optional. The allocator outlives the environment.
    unsafe {
        let functions = OrtAllocator {
            Alloc: Some(allocate),
            Free: Some(free),
            Info: Some(memory),
            ..OrtAllocator::default()
        };
        let allocator = Box::into_raw(Box::new(Allocator { functions, memory: MemoryInfo::default() }));
        ort::Error::result_from_status((ort::api().RegisterAllocator)(
            environment.ptr().cast_mut(),
            allocator.cast(),
        ))
    }
}
