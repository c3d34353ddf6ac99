//! Rows in wgpu, with its debugging and validation layers off.

use anyhow::{Context, Result, ensure};
use gridsync::DeviceInfo;
use wgpu::BufferUsages;
use wgpu::util::DeviceExt;

use crate::languages::{Sample, WORKGROUP};
use crate::results::Timing;
use crate::session::{Job, noise};

pub struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

pub fn adapter(ours: &DeviceInfo) -> Result<wgpu::Adapter> {
    crate::bridge::adapter_named(&ours.name).context("it does not see this device")
}

/// A kernel with its buffers, the last of which is its result.
struct Launch<'a> {
    wgpu: &'a Wgpu,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    result: wgpu::Buffer,
    staging: wgpu::Buffer,
}

impl Wgpu {
    pub fn open(ours: &DeviceInfo) -> Result<Self> {
        let (device, queue) =
            pollster::block_on(adapter(ours)?.request_device(&Default::default()))?;
        Ok(Self { device, queue })
    }

    fn prepare(&self, wgsl: &str, contents: &[&[u32]]) -> Launch<'_> {
        let module = wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(wgsl.into()),
        };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &self.device.create_shader_module(module),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let buffer = |words: &[u32], usage| {
            self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents: bytemuck::cast_slice(words),
                usage,
            })
        };
        let buffers: Vec<_> = contents
            .iter()
            .map(|words| buffer(words, BufferUsages::STORAGE | BufferUsages::COPY_SRC))
            .collect();
        let entries = (0..).zip(&buffers).map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        });
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        let last = contents.len() - 1;
        let staging = buffer(contents[last], BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        Launch { wgpu: self, pipeline, bindings, result: buffers[last].clone(), staging }
    }

    pub fn run(&self, job: Job) -> Result<Timing> {
        let (launch, mut launched) =
            (self.prepare(include_str!("shaders/increment.wgsl"), &[&[0]]), 0);
        let mut batch = |launches: usize, reads_back: bool| {
            launched += launches as u32;
            let count = launch.run(launches, 1, reads_back)?;
            ensure!(!reads_back || count == [launched], "the count is wrong");
            Ok(())
        };
        let time = job.time(|| batch(job.count, job.kind == "read-back"))?;
        batch(0, true).map(|()| time)
    }

    /// With all of naga's checks, as wgpu applies them.
    pub fn run_sample(&self, sample: &Sample, job: Job) -> Result<Timing> {
        let source = noise(job.size);
        let launch = self.prepare(sample.wgsl, &[&source, &source]);
        let time = job.time(|| launch.run(job.count, (job.size / WORKGROUP) as u32, false))?;
        sample.check(&source, &launch.run(0, 0, true)?).map(|()| time)
    }
}

impl Launch<'_> {
    /// Waits for the launches, and gives the result if it is read back.
    fn run(&self, launches: usize, workgroups: u32, reads_back: bool) -> Result<Vec<u32>> {
        let Wgpu { device, queue } = self.wgpu;
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        (0..launches).for_each(|_| pass.dispatch_workgroups(workgroups, 1, 1));
        drop(pass);
        if reads_back {
            encoder.copy_buffer_to_buffer(&self.result, 0, &self.staging, 0, None);
            encoder.map_buffer_on_submit(&self.staging, wgpu::MapMode::Read, .., drop);
        }
        queue.submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely())?;
        if !reads_back {
            return Ok(Vec::new());
        }
        let result = bytemuck::pod_collect_to_vec(&self.staging.get_mapped_range(..)?);
        self.staging.unmap();
        Ok(result)
    }
}
