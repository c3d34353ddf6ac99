//! Sparse matrices on the host.

use std::ops::Range;

use gridsync::Pod;

/// `f32` or `f64`.
pub trait Real: Pod + Into<f64> {
    const GLSL: &str;
    fn from_f64(value: f64) -> Self;
}

impl Real for f32 {
    const GLSL: &str = "float";
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const GLSL: &str = "double";
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// A square matrix in compressed sparse row form.
pub struct Csr<T> {
    /// Where each row's entries start, and where the last row's end.
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<T>,
}

impl<T> Csr<T> {
    pub fn entries(&self, row: u32) -> Range<usize> {
        self.starts[row as usize] as usize..self.starts[row as usize + 1] as usize
    }
}

impl<T: Real> Csr<T> {
    /// The five-point Laplacian of a square.
    pub fn poisson(side: u32) -> Self {
        let mut matrix = Self { starts: vec![0], columns: Vec::new(), values: Vec::new() };
        for (x, y) in (0..side).flat_map(|y| (0..side).map(move |x| (x, y))) {
            let stencil =
                [(x, y.wrapping_sub(1)), (x.wrapping_sub(1), y), (x, y), (x + 1, y), (x, y + 1)];
            for at in stencil.into_iter().filter(|at| at.0 < side && at.1 < side) {
                matrix.columns.push(at.1 * side + at.0);
                matrix.values.push(T::from_f64(if at == (x, y) { 4.0 } else { -1.0 }));
            }
            matrix.starts.push(matrix.columns.len() as u32);
        }
        matrix
    }

    /// b - A x, on the CPU.
    pub fn residual(&self, x: &[T], b: &[T]) -> Vec<f64> {
        let product = |at: usize| self.values[at].into() * x[self.columns[at] as usize].into();
        (0..)
            .zip(b)
            .map(|(row, &b)| b.into() - self.entries(row).map(product).sum::<f64>())
            .collect()
    }
}

pub fn norm(vector: &[impl Real]) -> f64 {
    vector.iter().map(|&element| element.into().powi(2)).sum::<f64>().sqrt()
}
