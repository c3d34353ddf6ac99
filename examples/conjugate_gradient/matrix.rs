//! Sparse matrices on the host, and how they are cut into tiles.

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
        let product = |entry: u32| {
            self.values[entry as usize].into() * x[self.columns[entry as usize] as usize].into()
        };
        self.starts
            .windows(2)
            .zip(b)
            .map(|(row, &b)| b.into() - (row[0]..row[1]).map(product).sum::<f64>())
            .collect()
    }
}

pub fn norm(vector: &[impl Real]) -> f64 {
    vector.iter().map(|&element| element.into().powi(2)).sum::<f64>().sqrt()
}

/// What tiles of consecutive rows need from each other.
pub struct Halos {
    /// For each tile, the other tiles' rows that it reads, in order.
    pub imports: Vec<Vec<u32>>,
    /// For each entry, its place among its tile's own rows and then its imports.
    pub columns: Vec<u32>,
}

impl Halos {
    pub fn of<T>(matrix: &Csr<T>, tile_rows: usize) -> Self {
        let rows = matrix.starts.len() - 1;
        let mut halos = Self { imports: Vec::new(), columns: Vec::new() };
        for first in (0..rows).step_by(tile_rows) {
            let own = first as u32..(first + tile_rows) as u32;
            let columns = &matrix.columns[matrix.starts[first] as usize
                ..matrix.starts[rows.min(first + tile_rows)] as usize];
            let mut imports: Vec<u32> =
                columns.iter().copied().filter(|column| !own.contains(column)).collect();
            imports.sort_unstable();
            imports.dedup();
            let place = |column: &u32| {
                imports
                    .binary_search(column)
                    .map_or_else(|_| column - own.start, |at| (tile_rows + at) as u32)
            };
            halos.columns.extend(columns.iter().map(place));
            halos.imports.push(imports);
        }
        halos
    }

    pub fn most_imports(&self) -> usize {
        self.imports.iter().map(Vec::len).max().unwrap_or(0)
    }
}
