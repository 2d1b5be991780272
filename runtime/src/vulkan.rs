//! What Vulkan offers and wgpu leaves out: a queue that only computes, and the number of cores.

use ash::vk::{self, QueueFlags};
use std::error::Error;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::{Adapter, CreateDeviceCallbackArgs};

/// 0 if the driver does not say.
pub fn cores(adapter: &wgpu::Adapter) -> u32 {
    // SAFETY: the handle is only read.
    let Some(raw) = (unsafe { adapter.as_hal::<Vulkan>() }) else { return 0 };
    let instance = raw.shared_instance();
    let mut builtins = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    if instance.instance_api_version() >= vk::API_VERSION_1_1
        && raw.physical_device_capabilities().supports_extension(ash::nv::shader_sm_builtins::NAME)
    {
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut builtins);
        // SAFETY: the instance has this function, and its device this extension.
        unsafe {
            instance
                .raw_instance()
                .get_physical_device_properties2(raw.raw_physical_device(), &mut all);
        }
    }
    builtins.shader_sm_count
}

fn compute_family(adapter: &Adapter) -> Option<u32> {
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the physical device is that instance's.
    let families = unsafe {
        instance.get_physical_device_queue_family_properties(adapter.raw_physical_device())
    };
    let found = (0..).zip(&families).find(|(_, family)| {
        family.queue_flags & (QueueFlags::GRAPHICS | QueueFlags::COMPUTE) == QueueFlags::COMPUTE
            && family.timestamp_valid_bits >= families[0].timestamp_valid_bits
    });
    found.map(|(index, _)| index)
}

pub fn has_compute_queue(adapter: &wgpu::Adapter) -> bool {
    // SAFETY: the handle is only read.
    unsafe { adapter.as_hal::<Vulkan>() }.is_some_and(|raw| compute_family(&raw).is_some())
}

pub fn open_for_compute(
    adapter: &wgpu::Adapter,
    wanted: &wgpu::DeviceDescriptor,
) -> Result<(wgpu::Device, wgpu::Queue), Box<dyn Error>> {
    // SAFETY: the device is made from this adapter's handle, with the features of its descriptor.
    unsafe {
        let raw = adapter.as_hal::<Vulkan>().ok_or("the adapter is not Vulkan's")?;
        let family = compute_family(&raw).ok_or("the adapter has no compute queue")?;
        let choose = Box::new(move |args: CreateDeviceCallbackArgs| {
            args.queue_create_infos[0].queue_family_index = family;
        });
        let (features, limits) = (wanted.required_features, &wanted.required_limits);
        let opened =
            raw.open_with_callback(features, limits, &wanted.memory_hints, Some(choose))?;
        Ok(adapter.create_device_from_hal(opened, wanted)?)
    }
}
