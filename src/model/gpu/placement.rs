//! Which of a graph's operators ONNX Runtime left to the CPU.

use std::{
    ffi::{CStr, c_char},
    ptr, slice,
};

use ort::{AsPointer, Error, session::Session, sys::OrtStatusPtr};

/// The session's setting that [`operators_on_cpu`] needs.
pub const RECORD_PLACEMENT: &str = "session.record_ep_graph_assignment_info";

/// The type of each.
pub fn operators_on_cpu(session: &Session) -> ort::Result<Vec<String>> {
    let (api, mut operators) = (ort::api(), Vec::new());
    // SAFETY: the session owns all that these calls point to.
    unsafe {
        for part in list(|parts, count| (api.Session_GetEpGraphAssignmentInfo)(session.ptr(), parts, count))?
        {
            if text(|name| (api.EpAssignedSubgraph_GetEpName)(part, name))? == "CPUExecutionProvider" {
                for node in list(|nodes, count| (api.EpAssignedSubgraph_GetNodes)(part, nodes, count))? {
                    operators.push(text(|kind| (api.EpAssignedNode_GetOperatorType)(node, kind))?);
                }
            }
        }
    }
    Ok(operators)
}

unsafe fn list<T: Copy>(get: impl FnOnce(*mut *const T, *mut usize) -> OrtStatusPtr) -> ort::Result<Vec<T>> {
    let (mut first, mut count) = (ptr::null(), 0);
    // SAFETY: `get` gives a status, and an array of `count` items.
    unsafe {
        Error::result_from_status(get(&mut first, &mut count))?;
        Ok(if count == 0 { Vec::new() } else { slice::from_raw_parts(first, count).to_vec() })
    }
}

unsafe fn text(get: impl FnOnce(*mut *const c_char) -> OrtStatusPtr) -> ort::Result<String> {
    let mut text = ptr::null();
    // SAFETY: `get` gives a status, and a C string.
    unsafe {
        Error::result_from_status(get(&mut text))?;
        Ok(CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}
