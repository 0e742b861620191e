//! Small graphs of our own, which rearrange states on the device that holds them.

use ort::{
    editor::{self, Node, ONNX_DOMAIN, Opset},
    operator::Attribute,
    value::{Outlet, Shape, SymbolicDimensions, TensorElementType, ValueType},
};

use super::{graph::Graph, runtime::Runtime};
use crate::error::Result;

/// The last in which axes and sizes are attributes.
const OPSET: u32 = 12;

/// Its methods take and give the names of values.
#[derive(Default)]
pub struct Glue {
    /// With their types and ranks.
    inputs: Vec<(String, TensorElementType, usize)>,
    operations: Vec<Operation>,
}

struct Operation {
    operator: &'static str,
    inputs: Vec<String>,
    outputs: Vec<String>,
    axis: Option<usize>,
    list: Option<(&'static str, Vec<usize>)>,
}

impl Glue {
    pub fn input(&mut self, name: &str, rank: usize) -> String {
        self.input_of(TensorElementType::Float32, name, rank)
    }

    /// A rank of 0 takes any.
    pub fn input_of(&mut self, kind: TensorElementType, name: &str, rank: usize) -> String {
        self.inputs.push((name.to_owned(), kind, rank));
        name.to_owned()
    }

    pub fn apply(&mut self, operator: &'static str, inputs: Vec<String>) -> String {
        self.add(operator, inputs, None, None)
    }

    pub fn concat(&mut self, parts: Vec<String>, axis: usize) -> String {
        self.add("Concat", parts, Some(axis), None)
    }

    pub fn with_axis(&mut self, values: String, axis: usize) -> String {
        self.add("Unsqueeze", vec![values], None, Some(("axes", vec![axis])))
    }

    /// Of `length` entries along the axis.
    pub fn without_first(&mut self, count: usize, values: String, axis: usize, length: usize) -> String {
        let rest = self.add("Split", vec![values], Some(axis), Some(("split", vec![count, length - count])));
        self.last().outputs.insert(0, format!("before {rest}"));
        rest
    }

    /// Its one output is the last value, which has the first input's type.
    pub fn finish(mut self, output: &str, rank: usize, runtime: &Runtime) -> Result<Graph> {
        self.last().outputs = vec![output.to_owned()];
        let (own, name) = (runtime.for_copying(), output.to_owned());
        let open = move || self.model(&name, rank)?.into_session(&own.session(1)?);
        Graph::new(&format!("the built-in graph for {output}"), &runtime.for_copying(), Box::new(open))
    }

    fn add(
        &mut self,
        operator: &'static str,
        inputs: Vec<String>,
        axis: Option<usize>,
        list: Option<(&'static str, Vec<usize>)>,
    ) -> String {
        let output = format!("value {}", self.operations.len());
        self.operations.push(Operation { operator, inputs, outputs: vec![output.clone()], axis, list });
        output
    }

    fn last(&mut self) -> &mut Operation {
        self.operations.last_mut().expect("a graph has an operation")
    }

    fn model(&self, output: &str, rank: usize) -> ort::Result<editor::Model> {
        let of_any_shape = |name: &str, ty, rank| {
            let (shape, dimension_symbols) = (Shape::new(vec![-1; rank]), SymbolicDimensions::empty(rank));
            Outlet::new(name, ValueType::Tensor { ty, shape, dimension_symbols })
        };
        let mut graph = editor::Graph::new()?;
        graph.set_inputs(self.inputs.iter().map(|(name, kind, rank)| of_any_shape(name, *kind, *rank)))?;
        graph.set_outputs([of_any_shape(output, self.inputs[0].1, rank)])?;
        for Operation { operator, inputs, outputs, axis, list } in &self.operations {
            let axis = axis.map(|axis| Attribute::new("axis", axis as i64));
            let list = list.as_ref().map(|(name, list)| {
                Attribute::new(name, list.iter().map(|&entry| entry as i64).collect::<Vec<_>>())
            });
            let attributes = axis.into_iter().chain(list).collect::<ort::Result<Vec<_>>>()?;
            graph.add_node(Node::new(operator, ONNX_DOMAIN, &outputs[0], inputs, outputs, attributes)?)?;
        }
        let mut model = editor::Model::new([Opset::new(ONNX_DOMAIN, OPSET)?])?;
        model.set_graph(graph).map(|()| model)
    }
}
