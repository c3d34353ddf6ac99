//! The host's side of `breadth_first.comp`.

use std::collections::VecDeque;

use gridsync::{Buffer, Grid, GridLoop, LoopRun, Result, Source, Stream};

pub const UNREACHED: u32 = u32::MAX;

/// A directed graph in compressed sparse row form.
pub struct Graph {
    /// Where each vertex's edges start, and where the last one's end.
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    /// A square of vertices, each with an edge to those beside it that `is_open`.
    pub fn lattice(side: u32, is_open: impl Fn(u32) -> bool) -> Self {
        let mut graph = Self { starts: vec![0], targets: Vec::new() };
        for (x, y) in (0..side).flat_map(|y| (0..side).map(move |x| (x, y))) {
            let beside = [(x, y.wrapping_sub(1)), (x.wrapping_sub(1), y), (x + 1, y), (x, y + 1)];
            let beside = beside
                .into_iter()
                .filter(|at| at.0 < side && at.1 < side)
                .map(|at| at.1 * side + at.0);
            graph.targets.extend(beside.filter(|&vertex| is_open(vertex)));
            graph.starts.push(graph.targets.len() as u32);
        }
        graph
    }

    pub fn distances_on_cpu(&self, source: u32) -> Vec<u32> {
        let mut distances = vec![UNREACHED; self.starts.len() - 1];
        distances[source as usize] = 0;
        let mut queue = VecDeque::from([source as usize]);
        while let Some(vertex) = queue.pop_front() {
            for &target in
                &self.targets[self.starts[vertex] as usize..self.starts[vertex + 1] as usize]
            {
                if distances[target as usize] == UNREACHED {
                    distances[target as usize] = distances[vertex] + 1;
                    queue.push_back(target as usize);
                }
            }
        }
        distances
    }
}

pub struct Search {
    /// As the latest search left them.
    pub distances: Buffer<u32>,
    starts: Buffer<u32>,
    targets: Buffer<u32>,
    queue: Buffer<[u32; 2]>,
    queued: Buffer<u32>,
    levels: GridLoop,
}

impl Search {
    pub fn new(stream: &Stream, graph: &Graph) -> Result<Self> {
        let (device, vertices) = (stream.device(), graph.starts.len() - 1);
        let kernel = device
            .kernel(Source::glsl(include_str!("breadth_first.comp")).named("breadth_first"))?;
        Ok(Self {
            distances: stream.zeros(vertices)?,
            starts: stream.upload(&graph.starts)?,
            targets: stream.upload(&graph.targets)?,
            queue: stream.zeros(vertices)?,
            queued: stream.zeros(1)?,
            levels: stream.grid_loop(
                &kernel,
                Grid::groups(device.info().compute_units.unwrap_or(16) as usize),
            )?,
        })
    }

    /// Queues a search. The device decides how many steps it takes.
    pub fn start_from(&mut self, stream: &Stream, source: u32) -> Result<LoopRun> {
        self.levels.restart_at(0);
        let args = (
            &self.starts,
            &self.targets,
            &mut self.distances,
            &mut self.queue,
            &mut self.queued,
            source,
        );
        stream.run_loop(&mut self.levels, u64::MAX, args)
    }
}
