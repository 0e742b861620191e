//! Loads ONNX Runtime, once for the process.

use std::{path::PathBuf, sync::OnceLock};

use ort::environment::Environment;

use crate::error::{Context, Result};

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
    ort::init_from(path).context(&loading)?.with_telemetry(false).build().context(&loading)
}
