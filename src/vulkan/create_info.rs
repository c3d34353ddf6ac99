//! Adds gridsync's extensions and features to a `VkDeviceCreateInfo`, whoever filled in the rest.

use std::ffi::CStr;

use ash::vk;

use super::Adapter;
use super::wanted::Place;

/// Room for any struct of features: a type, a link and up to 60 switches.
#[repr(C)]
struct Blank<'a> {
    header: vk::BaseOutStructure<'a>,
    switches: [vk::Bool32; 60],
}

impl Adapter {
    pub fn extensions(&self) -> &[&'static CStr] {
        &self.features.extensions
    }

    pub fn feature_names(&self) -> Vec<&'static str> {
        self.features.switches().iter().map(|switch| switch.name).collect()
    }

    /// Calls `create` with `info` and all that gridsync needs. A feature goes in whichever struct of the chain has it.
    ///
    /// # Safety
    ///
    /// `info` must be valid, and the structs of its chain must be writable.
    pub unsafe fn complete<R>(
        &self,
        info: vk::DeviceCreateInfo<'_>,
        create: impl FnOnce(&vk::DeviceCreateInfo<'_>) -> R,
    ) -> R {
        // SAFETY: the caller vouches for the pointers and the count.
        let stated = (0..info.enabled_extension_count as usize)
            .map(|at| unsafe { CStr::from_ptr(*info.pp_enabled_extension_names.add(at)) });
        let mut extensions: Vec<&CStr> = stated.collect();
        extensions.extend(self.extensions());
        extensions.sort_unstable();
        extensions.dedup();
        let extensions: Vec<_> = extensions.into_iter().map(CStr::as_ptr).collect();
        let mut info = info.enabled_extension_names(&extensions);

        let switches = self.features.switches();
        let blank = || Blank { header: Default::default(), switches: [vk::FALSE; _] };
        let mut blanks: Vec<Blank<'_>> =
            std::iter::repeat_with(blank).take(switches.len()).collect();
        let mut blanks = blanks
            .iter_mut()
            .map(|blank| std::ptr::from_mut(blank).cast::<vk::BaseOutStructure<'_>>());
        // SAFETY: every struct of the chain starts with that header, is writable, and outlives `create`. A place is within
        // a struct of its type, and within a blank.
        unsafe {
            let mut core = vk::PhysicalDeviceFeatures2::default();
            if let Some(&stated) = info.p_enabled_features.as_ref() {
                (core.features, core.p_next) = (stated, info.p_next.cast_mut());
                (info.p_next, info.p_enabled_features) =
                    ((&raw mut core).cast_const().cast(), std::ptr::null());
            }
            for switch in switches {
                let first = info.p_next.cast::<vk::BaseOutStructure<'_>>().cast_mut();
                let chain = || {
                    std::iter::successors(Some(first), |&link| {
                        link.as_ref().map(|link| link.p_next)
                    })
                    .take_while(|link| !link.is_null())
                };
                let find = |place: Place| {
                    chain()
                        .find(|&link| (*link).s_type == place.structure)
                        .map(|link| (link, place))
                };
                // A version's struct may not be added to a chain that has any of the older ones.
                let (link, place) =
                    find(switch.place).or_else(|| find(switch.older_place)).unwrap_or_else(|| {
                        let link = blanks.next().expect("there is one for each switch");
                        ((*link).s_type, (*link).p_next) = (switch.older_place.structure, first);
                        info.p_next = link.cast_const().cast();
                        (link, switch.older_place)
                    });
                link.byte_add(place.offset).cast::<vk::Bool32>().write(vk::TRUE);
            }
            create(&info)
        }
    }
}
