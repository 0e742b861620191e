//! Tensors by name, wherever the provider keeps them.

use std::{collections::HashMap, fmt::Debug, sync::Arc};

use ndarray::{Array, ArrayView, Dimension};
use ort::{
    session::SessionOutputs,
    value::{DynValue, PrimitiveTensorElementType, Tensor},
};

use crate::error::{Context, Result};

/// Clones share their values, which never change.
#[derive(Default, Clone)]
pub struct Tensors(pub HashMap<String, Arc<DynValue>>);

impl Tensors {
    pub fn with<T, D>(mut self, name: &str, values: Array<T, D>) -> Result<Self>
    where
        T: PrimitiveTensorElementType + Clone + Debug + 'static,
        D: Dimension + 'static,
    {
        self.0.insert(name.to_owned(), Arc::new(Tensor::from_array(values).context(name)?.into_dyn()));
        Ok(self)
    }

    pub fn with_number(self, name: &str, number: usize) -> Result<Self> {
        self.with(name, ndarray::arr1(&[number as i64]))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// One of them alone, under another name.
    pub fn renamed(&self, name: &str, to: &str) -> Result<Self> {
        Ok(Self(HashMap::from([(to.to_owned(), self.get(name)?.clone())])))
    }

    /// The one of that name from each, named by its place in the list.
    pub fn numbered<'a>(list: impl IntoIterator<Item = &'a Self>, name: &str) -> Result<Self> {
        list.into_iter().enumerate().map(|(number, own)| own.renamed(name, &number.to_string())).collect()
    }

    /// It must be in the host's memory.
    pub fn view<D: Dimension>(&self, name: &str) -> Result<ArrayView<'_, f32, D>> {
        let values = self.get(name)?.try_extract_array().context(name)?;
        values.into_dimensionality().context(format_args!("the shape of {name}"))
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// As if all were 32-bit.
    pub fn bytes(&self) -> usize {
        let shapes = self.0.values().filter_map(|value| value.dtype().tensor_shape());
        shapes.map(|shape| shape.num_elements() * size_of::<f32>()).sum()
    }

    fn get(&self, name: &str) -> Result<&Arc<DynValue>> {
        self.0.get(name).ok_or_else(|| error!(Internal, "the model gave no output named {name}"))
    }
}

impl FromIterator<Self> for Tensors {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

impl From<SessionOutputs<'_>> for Tensors {
    fn from(outputs: SessionOutputs) -> Self {
        Self(outputs.into_iter().map(|(name, value)| (name.to_owned(), Arc::new(value))).collect())
    }
}
