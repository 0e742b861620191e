//! What NVIDIA's driver says of the GPUs that this process may use.

use std::ffi::{CStr, c_char, c_int};

use libloading::Library;
use serde::Serialize;

use crate::error::{Context, Result};

const DRIVER: &str = "NVIDIA's driver";
const NO_DEVICE: c_int = 100;

#[derive(Serialize)]
pub struct Card {
    pub name: String,
    pub bytes: usize,
    /// The newest CUDA that its driver runs.
    pub cuda: String,
    /// What `CUDA_VISIBLE_DEVICES` must say for a process to see it alone.
    #[serde(skip)]
    pub alone: String,
}

/// At least one. The error is `NotFound` where there is none, and another where the driver fails.
pub fn cards() -> Result<Vec<Card>> {
    // SAFETY: loading the driver starts nothing. It must stay loaded once it is initialised.
    let driver = &*Box::leak(Box::new(unsafe { Library::new("libcuda.so.1") }.map_err(|_| {
        error!(NotFound, "{DRIVER} is not installed, or this container was given no GPU (libcuda.so.1)")
    })?));
    macro_rules! call {
        ($function:literal, $($argument:expr => $kind:ty),+) => {
            // SAFETY: the types are those of cuda.h, and the pointers outlive the call.
            match unsafe { driver.get::<unsafe extern "C" fn($($kind),+) -> c_int>($function).context(DRIVER)?($($argument),+) } {
                0 => {}
                NO_DEVICE => bail!(NotFound, "{DRIVER} sees no GPU; check CUDA_VISIBLE_DEVICES and nvidia-smi"),
                status => bail!(Internal, "{DRIVER} failed with status {status}; check nvidia-smi"),
            }
        };
    }
    let (mut count, mut version) = (0, 0);
    call!("cuInit", 0 => u32);
    call!("cuDeviceGetCount", &mut count => *mut c_int);
    call!("cuDriverGetVersion", &mut version => *mut c_int);
    ensure!(count > 0, NotFound, "{DRIVER} sees no GPU");
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").ok();
    let card = |number: c_int| {
        let (mut device, mut name, mut bytes) = (0, [0u8; 256], 0);
        call!("cuDeviceGet", &mut device => *mut c_int, number => c_int);
        call!("cuDeviceGetName", name.as_mut_ptr().cast() => *mut c_char, 255 => c_int, device => c_int);
        call!("cuDeviceTotalMem_v2", &mut bytes => *mut usize, device => c_int);
        let listed = visible.as_ref().and_then(|list| list.split(',').nth(number as usize));
        Ok(Card {
            name: CStr::from_bytes_until_nul(&name).context(DRIVER)?.to_string_lossy().into_owned(),
            bytes,
            cuda: format!("{}.{}", version / 1000, version % 1000 / 10),
            alone: listed.map_or(number.to_string(), str::to_owned),
        })
    };
    (0..count).map(card).collect()
}
