//! The host's side of `conjugate_gradient.comp`.

use gridsync::{Buffer, Grid, GridLoop, LoopRun, Pod, Result, Source, Stream};

/// Past these, a tile's part of the matrix no longer fits its registers.
const MOST_THREADS: usize = 512;
const MOST_ROWS_EACH: usize = 4;
const MOST_ENTRIES_KEPT: usize = 8;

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

pub struct ConjugateGradient<T> {
    /// As the latest solve left it.
    pub x: Buffer<T>,
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<T>,
    iterations: GridLoop,
}

impl<T: Real> ConjugateGradient<T> {
    /// The matrix must be symmetric and positive definite.
    pub fn new(stream: &Stream, matrix: &Csr<T>) -> Result<Self> {
        let (device, rows) = (stream.device().info(), matrix.starts.len() - 1);
        let rows_in_unit =
            rows.div_ceil(device.compute_units.unwrap_or(64) as usize).next_power_of_two();
        let threads =
            rows_in_unit.clamp(64, MOST_THREADS).min(device.limits.workgroup_size[0] as usize);
        let rows_each = rows_in_unit.div_ceil(threads).min(MOST_ROWS_EACH);
        let kept = matrix.values.len().div_ceil(rows.max(1)).clamp(1, MOST_ENTRIES_KEPT);
        let source = Source::glsl(include_str!("conjugate_gradient.comp"))
            .named("conjugate_gradient")
            .define("Real", T::GLSL)
            .define("WORDS_IN_REAL", size_of::<T>() / 4)
            .define("peek_real", format!("gs_peek_{}", T::GLSL))
            .define("THREADS", threads)
            .define("ROWS", rows_each)
            .define("KEPT", kept);
        let tiles = Grid::groups(rows.div_ceil(threads * rows_each));
        Ok(Self {
            x: stream.zeros(rows)?,
            starts: stream.upload(&matrix.starts)?,
            columns: stream.upload(&matrix.columns)?,
            values: stream.upload(&matrix.values)?,
            iterations: stream.grid_loop(&stream.device().kernel(source)?, tiles)?,
        })
    }

    /// Queues a solve from x = 0, which stops once the residual's norm is `goal` at most. The run
    /// takes a step for each iteration, and one more.
    pub fn solve(
        &mut self,
        stream: &Stream,
        b: &Buffer<T>,
        goal: f64,
        most_iterations: u64,
    ) -> Result<LoopRun> {
        let goal = gridsync::Value(T::from_f64(goal * goal));
        self.iterations.restart_at(0);
        let args = (&self.starts, &self.columns, &self.values, b, &mut self.x, goal);
        stream.run_loop(&mut self.iterations, most_iterations + 1, args)
    }
}
