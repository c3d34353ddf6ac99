//! What is known of each driver beyond what it reports. Other code asks about the quirk, not the vendor.

use ash::vk::DriverId;

/// Whether a workgroup may wait for another. Vulkan itself promises nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// A workgroup that has started keeps running while others wait for it.
    Fair,
    /// No promise, so no shader of gridsync's waits for another workgroup.
    None,
}

/// How long a shader waits, in polls of one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patience {
    /// Before it gives up: about a second.
    pub budget: u32,
    /// Before it decides that no more workgroups are about to start.
    pub lull: u32,
}

impl Patience {
    /// Measured on an H100, where a poll is a trip to the shared cache.
    const GPU: Self = Self { budget: 3_000_000, lull: 32 };
    /// A poll is a few instructions, and a workgroup starts only once its thread has woken.
    const SOFTWARE: Self = Self { budget: 60_000_000, lull: 200_000 };
    /// Its polls take about ten times as long as lavapipe's.
    const SWIFTSHADER: Self = Self { budget: 6_000_000, ..Self::SOFTWARE };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quirks {
    pub patience: Patience,
    pub progress: Progress,
    /// Workgroups start roughly in the order of their ids. Only speed rests on this.
    pub starts_in_order: bool,
    /// All loops of an invocation share 65,535 iterations, and then end without a word.
    pub cuts_long_loops: bool,
    /// Every fence suspends its subgroup as `barrier()` does, even where others do not reach it.
    pub fences_are_barriers: bool,
    /// Unless each row of a workgroup is whole subgroups, their number and ids are wrong.
    pub miscounts_partial_subgroups: bool,
    /// What an invocation loaded in a loop turns to zero if others of its subgroup go round again.
    pub loses_early_lanes: bool,
    /// Its compiler's time grows much faster than the code, to minutes for a few unrolled all-reduces.
    pub is_slow_to_compile: bool,
    /// A load through a pointer can run with no invocation active, and crash on a null address.
    pub loads_with_no_lanes: bool,
    /// An atomic minimum or maximum can undo another workgroup's atomic of any other kind.
    pub extrema_are_not_atomic: bool,
    /// A compare-and-swap past the edge of an image is not discarded, and crashes.
    pub swaps_past_images: bool,
}

impl Quirks {
    pub fn describe(&self) -> Vec<&'static str> {
        let all = [
            (self.starts_in_order, "Workgroups start in order, so scans draw no tickets."),
            (
                self.cuts_long_loops,
                "An invocation's loops end after 65,535 iterations in all; such a launch fails.",
            ),
            (self.fences_are_barriers, "Every fence acts as barrier(), so fences are removed."),
            (
                self.miscounts_partial_subgroups,
                "Partial subgroups are miscounted, so a grid loop's totals avoid them.",
            ),
            (
                self.loses_early_lanes,
                "Lanes that leave a loop early lose what they loaded, so a subgroup polls together.",
            ),
            (self.is_slow_to_compile, "Long code is slow to compile, so loops are left rolled up."),
            (
                self.loads_with_no_lanes,
                "A pointer can be followed with no lane active, so grid loops use none.",
            ),
            (
                self.extrema_are_not_atomic,
                "Minima and maxima are not atomic, so they become loops of compare-and-swap.",
            ),
            (
                self.swaps_past_images,
                "A compare-and-swap can pass an image's edge, so atomics on images are guarded.",
            ),
        ];
        all.into_iter().filter(|(has, _)| *has).map(|(_, description)| description).collect()
    }

    pub fn of(driver: DriverId, driver_info: &str) -> Self {
        let is_software = matches!(driver, DriverId::MESA_LLVMPIPE | DriverId::GOOGLE_SWIFTSHADER);
        let patience = if is_software { Patience::SOFTWARE } else { Patience::GPU };
        let fair = Self {
            patience,
            progress: Progress::Fair,
            starts_in_order: driver == DriverId::NVIDIA_PROPRIETARY,
            cuts_long_loops: false,
            fences_are_barriers: false,
            miscounts_partial_subgroups: false,
            loses_early_lanes: false,
            is_slow_to_compile: false,
            extrema_are_not_atomic: false,
            swaps_past_images: false,
            // Seen on 26.2, in a loop of polls.
            loads_with_no_lanes: driver == DriverId::MESA_LLVMPIPE,
        };
        let unknown = Self { progress: Progress::None, ..fair };
        match driver {
            // Passed every test of Sorensen et al., "Specifying and Testing GPU Workgroup Progress
            // Models" (OOPSLA 2021), in which Apple's and Arm's GPUs starved workgroups. AMD's were not measured.
            DriverId::NVIDIA_PROPRIETARY
            | DriverId::INTEL_OPEN_SOURCE_MESA
            | DriverId::INTEL_PROPRIETARY_WINDOWS => fair,
            // A started workgroup has a thread of the operating system.
            DriverId::GOOGLE_SWIFTSHADER => Self {
                patience: Patience::SWIFTSHADER,
                loses_early_lanes: true,
                is_slow_to_compile: true,
                // Both are plain in its source: `atomicMin` in Reactor, and `EmitAtomicCompareExchange`.
                extrema_are_not_atomic: true,
                swaps_past_images: true,
                ..fair
            },
            DriverId::MESA_LLVMPIPE if mesa_major(driver_info).is_some_and(|major| major >= 25) => {
                fair
            }
            // Seen on 22.3.6, where a wait would fall through. The cures are harmless on later versions.
            DriverId::MESA_LLVMPIPE => Self {
                cuts_long_loops: true,
                fences_are_barriers: true,
                miscounts_partial_subgroups: true,
                ..unknown
            },
            _ => unknown,
        }
    }
}

/// Lavapipe gives its version as 0.0.1, so the real one comes from text such as "Mesa 22.3.6 (LLVM 15.0.6)".
fn mesa_major(driver_info: &str) -> Option<u32> {
    driver_info.strip_prefix("Mesa ")?.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lavapipe_is_trusted_only_from_mesa_25() {
        let lavapipe = |info| {
            let quirks = Quirks::of(DriverId::MESA_LLVMPIPE, info);
            (quirks.progress, quirks.cuts_long_loops, quirks.fences_are_barriers)
        };
        assert_eq!(lavapipe("Mesa 22.3.6 (LLVM 15.0.6)"), (Progress::None, true, true));
        assert_eq!(lavapipe("a vendor's build"), (Progress::None, true, true));
        assert_eq!(lavapipe("Mesa 25.0.7-2~bpo12+1"), (Progress::Fair, false, false));
    }

    #[test]
    fn drivers_without_evidence_get_no_progress_promise() {
        for driver in [DriverId::MOLTENVK, DriverId::ARM_PROPRIETARY, DriverId::from_raw(9999)] {
            assert_eq!(Quirks::of(driver, "").progress, Progress::None);
        }
    }
}
