//! Queues, each with a timeline semaphore that counts its finished commands.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use smallvec::SmallVec;

use super::descriptors::DescriptorArena;
use super::{Exchange, Gpu, RawSemaphore, Recorder, failed};
use crate::Result;
use crate::schedule::{Frontier, Position};

const NAP: Duration = Duration::from_micros(50);

/// The timelines of all lanes. Any thread may read them or wait for them.
pub struct Timelines {
    gpu: Arc<Gpu>,
    semaphores: Vec<RawSemaphore>,
}

impl Timelines {
    fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let lanes = 0..gpu.families().map(|family| family.queues).sum();
        let semaphores = lanes.map(|lane: u32| {
            RawSemaphore::new(gpu, false, format_args!("gridsync timeline {lane}"))
        });
        Ok(Self { gpu: gpu.clone(), semaphores: semaphores.collect::<Result<_>>()? })
    }

    pub fn value(&self, lane: usize) -> Result<u64> {
        self.semaphores[lane].value()
    }

    /// Sleeps until the frontier is complete or the time is up. It may return sooner.
    pub fn block(&self, frontier: &Frontier, timeout: Duration) -> Result<()> {
        if self.gpu.takes_turns() {
            std::thread::sleep(timeout.min(NAP));
            return Ok(());
        }
        let (semaphores, values): (SmallVec<_, 4>, SmallVec<_, 4>) = frontier
            .iter()
            .map(|position| (self.semaphores[position.lane].raw, position.seq))
            .unzip();
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphores are timelines of this device.
        match unsafe {
            self.gpu.raw.wait_semaphores(&info, timeout.as_nanos().try_into().unwrap_or(u64::MAX))
        } {
            Err(vk::Result::TIMEOUT) => Ok(()),
            other => other.map_err(failed("vkWaitSemaphores")),
        }
    }
}

struct CommandBuffer {
    raw: vk::CommandBuffer,
    descriptors: DescriptorArena,
}

/// A queue. `K` is what a submission keeps alive.
pub struct Queue<K> {
    timelines: Arc<Timelines>,
    lane: usize,
    family: u32,
    raw: vk::Queue,
    /// Made on first use, since most programs never reach most queues.
    pool: vk::CommandPool,
    /// Begun in advance, while the device is busy with the last submission.
    next: Option<CommandBuffer>,
    spare: Vec<CommandBuffer>,
    in_flight: VecDeque<(u64, CommandBuffer, K)>,
}

impl<K> Queue<K> {
    /// All of a device's queues in the order of their lanes.
    ///
    /// # Safety
    ///
    /// Call it once for a device: a queue may have only one user.
    pub unsafe fn all(gpu: &Arc<Gpu>) -> Result<(Vec<Self>, Arc<Timelines>)> {
        let timelines = Arc::new(Timelines::new(gpu)?);
        let places = gpu.families().flat_map(|family| {
            (0..family.queues).map(move |index| (family.index, family.first_queue + index))
        });
        let queues = places.enumerate().map(|(lane, (family, index))| Self {
            timelines: timelines.clone(),
            lane,
            family,
            // SAFETY: the device was made with this queue.
            raw: unsafe { gpu.raw.get_device_queue(family, index) },
            pool: vk::CommandPool::null(),
            next: None,
            spare: Vec::new(),
            in_flight: VecDeque::new(),
        });
        let queues: Vec<Self> = queues.collect();
        queues
            .iter()
            .for_each(|queue| gpu.name(queue.raw, format_args!("gridsync queue {}", queue.lane)));
        Ok((queues, timelines))
    }

    pub fn is_busy(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// What each submission that is not retired is keeping.
    pub fn in_flight(&self) -> impl Iterator<Item = &K> {
        self.in_flight.iter().map(|(.., kept)| kept)
    }

    /// Records and submits a command buffer, and holds `kept` until it has run.
    ///
    /// # Safety
    ///
    /// `kept` must keep alive all that `record` uses. `signal` must exceed any earlier one on this
    /// queue, and each of `waits` must already be submitted. It must keep the exchange's semaphore too.
    pub unsafe fn submit(
        &mut self,
        waits: &[Position],
        signal: u64,
        exchange: Option<&Exchange>,
        kept: K,
        record: impl FnOnce(&mut Recorder<'_>, &K) -> Result<()>,
    ) -> Result<()> {
        let mut commands = self.next.take().map_or_else(|| self.begin(), Ok)?;
        let Timelines { gpu, semaphores, .. } = &*self.timelines;
        let computes = self.family == gpu.adapter.compute.index;
        // SAFETY: the buffer was begun, is reached only through `&mut self`, and stays with its arena.
        let mut recorder =
            unsafe { Recorder::new(gpu, commands.raw, &mut commands.descriptors, computes) };
        record(&mut recorder, &kept)?;

        let mut waits: SmallVec<_, 2> =
            waits.iter().map(|wait| semaphores[wait.lane].at(wait.seq)).collect();
        let mut signals = SmallVec::<_, 2>::new();
        if let Some(Exchange { semaphore, value, is_signal }) = exchange {
            if *is_signal { &mut signals } else { &mut waits }.push(semaphore.at(*value));
        }
        signals.push(semaphores[self.lane].at(signal));
        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(commands.raw)];
        let info = vk::SubmitInfo2::default()
            .wait_semaphore_infos(&waits)
            .command_buffer_infos(&buffers)
            .signal_semaphore_infos(&signals);
        // SAFETY: the guard keeps other users off the queue, and the caller vouches for the timeline values.
        let submitted = unsafe {
            gpu.raw.end_command_buffer(commands.raw).map_err(failed("vkEndCommandBuffer"))?;
            let _guard = gpu.queue_guard.lock();
            gpu.raw.queue_submit2(self.raw, &[info], vk::Fence::null())
        };
        // Even a failed submission may have reached a lost device.
        self.in_flight.push_back((signal, commands, kept));
        submitted.map_err(failed("vkQueueSubmit2"))?;
        // If this fails, the next submission tries again and reports it.
        self.next = self.begin().ok();
        Ok(())
    }

    /// Hands `finished` what each submission that has ended was keeping.
    pub fn retire(&mut self, mut finished: impl FnMut(K)) -> Result<()> {
        let reached = self.timelines.value(self.lane)?;
        let ended = self.in_flight.partition_point(|&(signal, ..)| signal <= reached);
        for (_, commands, kept) in self.in_flight.drain(..ended) {
            self.spare.push(commands);
            finished(kept);
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<CommandBuffer> {
        let mut commands = self.spare.pop().map_or_else(|| self.allocate(), Ok)?;
        let info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: a spare buffer has finished running, and its pool lets beginning reset it.
        unsafe {
            commands.descriptors.reset()?;
            self.timelines
                .gpu
                .raw
                .begin_command_buffer(commands.raw, &info)
                .map_err(failed("vkBeginCommandBuffer"))?;
        }
        Ok(commands)
    }

    fn allocate(&mut self) -> Result<CommandBuffer> {
        let gpu = &self.timelines.gpu;
        if self.pool == vk::CommandPool::null() {
            let info = vk::CommandPoolCreateInfo::default()
                .queue_family_index(self.family)
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            // SAFETY: the device has this family.
            self.pool = unsafe { gpu.raw.create_command_pool(&info, None) }
                .map_err(failed("vkCreateCommandPool"))?;
        }
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        // SAFETY: the pool is reached only through `&mut self`.
        let raw = unsafe { gpu.raw.allocate_command_buffers(&info) }
            .map_err(failed("vkAllocateCommandBuffers"))?[0];
        gpu.name(raw, format_args!("gridsync commands for queue {}", self.lane));
        Ok(CommandBuffer { raw, descriptors: DescriptorArena::new(gpu) })
    }
}

impl<K> Drop for Queue<K> {
    fn drop(&mut self) {
        let device = &self.timelines.gpu.raw;
        // SAFETY: once the queue is idle, or lost, nothing uses its command buffers or what they keep.
        unsafe {
            if self.pool != vk::CommandPool::null() {
                let _guard = self.timelines.gpu.queue_guard.lock();
                let _ = device.queue_wait_idle(self.raw);
            }
            device.destroy_command_pool(self.pool, None);
        }
    }
}
