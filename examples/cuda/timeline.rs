//! A semaphore of gridsync's as CUDA sees it. cudarc has no safe wrapper for one.

use std::os::fd::IntoRawFd;

use anyhow::Result;
use cudarc::driver::{CudaStream, sys};

pub struct Timeline<'a> {
    raw: sys::CUexternalSemaphore,
    stream: &'a CudaStream,
}

impl<'a> Timeline<'a> {
    pub fn import(
        semaphore: &gridsync::interop::Semaphore,
        stream: &'a CudaStream,
    ) -> Result<Self> {
        stream.context().bind_to_thread()?;
        let description = sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
            type_: sys::CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
            handle: sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st__bindgen_ty_1 { fd: semaphore.export()?.into_raw_fd() },
            flags: 0,
            reserved: [0; _],
        };
        let mut raw = std::ptr::null_mut();
        // SAFETY: the descriptor is of a timeline semaphore, and CUDA takes it over.
        unsafe { sys::cuImportExternalSemaphore(&mut raw, &description) }.result()?;
        Ok(Self { raw, stream })
    }

    pub fn wait(&self, value: u64) -> Result<()> {
        // SAFETY: the parameters are plain data, whose default is zero. The semaphore outlives the stream's work.
        unsafe {
            let mut wait: sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = std::mem::zeroed();
            wait.params.fence.value = value;
            Ok(sys::cuWaitExternalSemaphoresAsync(&self.raw, &wait, 1, self.stream.cu_stream())
                .result()?)
        }
    }

    pub fn signal(&self, value: u64) -> Result<()> {
        // SAFETY: as above.
        unsafe {
            let mut signal: sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = std::mem::zeroed();
            signal.params.fence.value = value;
            Ok(sys::cuSignalExternalSemaphoresAsync(&self.raw, &signal, 1, self.stream.cu_stream())
                .result()?)
        }
    }
}

impl Drop for Timeline<'_> {
    fn drop(&mut self) {
        let _ = self.stream.synchronize();
        // SAFETY: the only stream that used it is idle.
        unsafe { sys::cuDestroyExternalSemaphore(self.raw) };
    }
}
