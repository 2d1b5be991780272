//! Finding adapters, and opening one.

use crate::faults::{Fault, Faults, Listener};
use std::collections::VecDeque;
use std::error::Error;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};
use wgpu::{Backend, CooperativeScalarType, DeviceType, Features};

/// `twi_runtime`.
pub struct Runtime {
    pub faults: Arc<Faults>,
    adapters: Vec<wgpu::Adapter>,
    opened: OnceLock<(wgpu::Device, wgpu::Queue)>,
    pub cache: OnceLock<wgpu::PipelineCache>,
    pub submits: Mutex<Submits>,
}

/// wgpu's indices are opaque, so C gets a count. `pending` ends with submit number `count`.
#[derive(Default)]
pub struct Submits {
    pub count: u64,
    pub pending: VecDeque<wgpu::SubmissionIndex>,
}

impl Runtime {
    pub fn device(&self) -> &wgpu::Device {
        &self.opened.get().expect("the device is open").0
    }

    pub fn queue(&self) -> &wgpu::Queue {
        &self.opened.get().expect("the device is open").1
    }

    /// A new handle, which is null after a panic.
    pub fn make<T>(&self, work: impl FnOnce(&wgpu::Device) -> T) -> Option<Box<T>> {
        self.faults.guard(|| Some(Box::new(work(self.device()))))
    }
}

/// `twi_abilities`.
#[repr(C)]
pub struct Abilities {
    max_buffer_bytes: u64,
    max_binding_bytes: u64,
    max_workgroups: u32,
    max_invocations: u32,
    max_workgroup_bytes: u32,
    max_storage_buffers: u32,
    features: u32,
}

/// By their bits in `twi_feature`.
const FEATURES: [Features; 5] = [
    Features::SHADER_F16,
    Features::SUBGROUP,
    Features::TIMESTAMP_QUERY,
    Features::EXPERIMENTAL_COOPERATIVE_MATRIX,
    Features::PIPELINE_CACHE,
];
#[cfg(not(target_vendor = "apple"))]
const COMPUTE_QUEUE: u32 = 1 << FEATURES.len();

/// `twi_adapter_facts`, which starts zeroed.
#[repr(C)]
pub struct Facts {
    name: [u8; 256],
    driver: [u8; 256],
    api: u32,
    kind: u32,
    abilities: Abilities,
    min_subgroup_size: u32,
    max_subgroup_size: u32,
    matrix_shapes: [[u32; 3]; 16],
    cores: u32,
}

/// Natively, wgpu's futures are ready at once.
pub fn now<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("a request is pending"),
    }
}

fn new_instance() -> wgpu::Instance {
    wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        flags: wgpu::InstanceFlags::DISCARD_HAL_LABELS,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    })
}

/// NVIDIA's driver is no longer found once it has been unloaded often. So from the second call on,
/// an idle instance keeps the drivers loaded. It lists no adapters, and so starts no threads.
fn keep_drivers_loaded() {
    static CALLED: AtomicBool = AtomicBool::new(false);
    static IDLE: OnceLock<wgpu::Instance> = OnceLock::new();
    if CALLED.swap(true, Ordering::Relaxed) {
        IDLE.get_or_init(new_instance);
    }
}

pub extern "C" fn create(on_loss: Listener) -> Option<Box<Runtime>> {
    let faults = Arc::new(Faults::new(on_loss));
    let adapters = faults.guard(|| {
        keep_drivers_loaded();
        Some(now(new_instance().enumerate_adapters(wgpu::Backends::PRIMARY)))
    })?;
    let (opened, cache, submits) = Default::default();
    Some(Box::new(Runtime { faults, adapters, opened, cache, submits }))
}

fn copy_text(to: &mut [u8; 256], text: &str) {
    let length = text.len().min(to.len() - 1);
    to[..length].copy_from_slice(&text.as_bytes()[..length]);
}

fn abilities_of(adapter: &wgpu::Adapter) -> Abilities {
    let (limits, features) = (adapter.limits(), adapter.features());
    let bits = FEATURES.iter().enumerate().map(|(i, &f)| u32::from(features.contains(f)) << i);
    Abilities {
        max_buffer_bytes: limits.max_buffer_size,
        max_binding_bytes: limits.max_storage_buffer_binding_size,
        max_workgroups: limits.max_compute_workgroups_per_dimension,
        max_invocations: limits
            .max_compute_invocations_per_workgroup
            .min(limits.max_compute_workgroup_size_x),
        max_workgroup_bytes: limits.max_compute_workgroup_storage_size,
        max_storage_buffers: limits.max_storage_buffers_per_shader_stage,
        features: bits.sum(),
    }
}

fn fill(facts: &mut Facts, adapter: &wgpu::Adapter) {
    let info = adapter.get_info();
    copy_text(&mut facts.name, &info.name);
    copy_text(&mut facts.driver, &format!("{} {}", info.driver, info.driver_info));
    facts.api = match info.backend {
        Backend::Vulkan => 1,
        Backend::Metal => 2,
        Backend::Dx12 => 3,
        _ => 0,
    };
    facts.kind = match info.device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::Other | DeviceType::VirtualGpu => 2,
        DeviceType::Cpu => 3,
    };
    facts.abilities = abilities_of(adapter);
    #[cfg(not(target_vendor = "apple"))]
    {
        facts.cores = crate::vulkan::cores(adapter);
        if crate::vulkan::has_compute_queue(adapter) {
            facts.abilities.features |= COMPUTE_QUEUE;
        }
    }
    facts.min_subgroup_size = info.subgroup_min_size;
    facts.max_subgroup_size = info.subgroup_max_size;
    let shapes = adapter.cooperative_matrix_properties().into_iter().filter(|shape| {
        (shape.ab_type, shape.cr_type) == (CooperativeScalarType::F16, CooperativeScalarType::F32)
    });
    for (to, shape) in facts.matrix_shapes.iter_mut().zip(shapes) {
        *to = [shape.m_size, shape.n_size, shape.k_size];
    }
}

pub extern "C" fn describe(runtime: &Runtime, index: u32, facts: &mut Facts) -> bool {
    let adapter = runtime.adapters.get(index as usize);
    runtime.faults.guard(|| adapter.map(|adapter| fill(facts, adapter)).is_some())
}

fn descriptor(adapter: &wgpu::Adapter, wanted: &Abilities) -> wgpu::DeviceDescriptor<'static> {
    let features = FEATURES.iter().enumerate().filter(|(i, _)| wanted.features >> i & 1 != 0);
    wgpu::DeviceDescriptor {
        required_features: features.fold(Features::empty(), |all, (_, &feature)| all | feature),
        required_limits: wgpu::Limits {
            max_buffer_size: wanted.max_buffer_bytes,
            max_storage_buffer_binding_size: wanted.max_binding_bytes,
            max_compute_workgroups_per_dimension: wanted.max_workgroups,
            max_compute_invocations_per_workgroup: wanted.max_invocations,
            max_compute_workgroup_storage_size: wanted.max_workgroup_bytes,
            max_storage_buffers_per_shader_stage: wanted.max_storage_buffers,
            ..adapter.limits()
        },
        // SAFETY: this only allows asking for matrix units, which wgpu calls experimental.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    }
}

fn request_device(
    adapter: &wgpu::Adapter,
    wanted: &Abilities,
) -> Result<(wgpu::Device, wgpu::Queue), Box<dyn Error>> {
    let descriptor = descriptor(adapter, wanted);
    #[cfg(not(target_vendor = "apple"))]
    if wanted.features & COMPUTE_QUEUE != 0 {
        return crate::vulkan::open_for_compute(adapter, &descriptor);
    }
    Ok(now(adapter.request_device(&descriptor))?)
}

pub extern "C" fn open(runtime: &Runtime, index: u32, wanted: &Abilities, refusal: Listener) {
    runtime.faults.guard(|| {
        let adapter = &runtime.adapters[index as usize];
        match request_device(adapter, wanted) {
            Ok((device, queue)) => {
                let faults = runtime.faults.clone();
                device.on_uncaptured_error(Arc::new(move |error| faults.report_error(&error)));
                let faults = runtime.faults.clone();
                device.set_device_lost_callback(move |_, text| faults.lose(&text));
                runtime.opened.get_or_init(|| (device, queue));
            }
            Err(error) => refusal.tell(Fault::Refusal, &error.to_string()),
        }
    });
}

pub extern "C" fn destroy(runtime: Box<Runtime>) {
    let faults = runtime.faults.clone();
    let wait = |device: &wgpu::Device| device.poll(wgpu::PollType::wait_indefinitely()).is_ok();
    // Dropping a queue that cannot be waited for may abort, so such a one is leaked.
    if faults.guard(|| runtime.opened.get().is_none_or(|(device, _)| wait(device))) {
        faults.guard(|| drop(runtime));
    } else {
        std::mem::forget(runtime);
    }
}

pub extern "C" fn catch_errors(runtime: &Runtime) {
    runtime.faults.open_scope();
}

pub extern "C" fn caught_errors(runtime: &Runtime, listener: Listener) {
    runtime.faults.close_scope(listener);
}
