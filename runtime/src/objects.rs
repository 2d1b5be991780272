//! Buffers, pipelines, bindings and queries.

use crate::device::{Runtime, now};
use std::ffi::{CStr, c_char, c_void};
use wgpu::{BindGroup, BindGroupLayout, Buffer, CompilationMessageType, ComputePipeline, QuerySet};

/// # Safety
/// Unless `count` is 0, `items` must point to that many.
pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

/// `twi_window`.
#[repr(C)]
pub struct Window<'a> {
    pub buffer: &'a Buffer,
    pub offset: u64,
    pub bytes: u64,
}

/// `twi_sink`.
pub type Sink = extern "C" fn(user: *mut c_void, data: *const u8, bytes: usize);

pub extern "C" fn create_buffer(runtime: &Runtime, usage: u32, size: u64) -> Option<Box<Buffer>> {
    let usage = wgpu::wgt::BufferUsagesWebGPU::from_bits_retain(usage).into();
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    runtime.make(|device| device.create_buffer(&descriptor))
}

fn layout_entry((binding, &kind): (u32, &u8)) -> wgpu::BindGroupLayoutEntry {
    const PARAMS: u8 = 0; // of `twi_binding_kind`
    const READ: u8 = 1;
    let ty = match kind {
        PARAMS => wgpu::BufferBindingType::Uniform,
        _ => wgpu::BufferBindingType::Storage { read_only: kind == READ },
    };
    let has_dynamic_offset = kind == PARAMS;
    wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None },
        count: None,
    }
}

pub unsafe extern "C" fn create_layout(
    runtime: &Runtime,
    kinds: *const u8,
    count: usize,
) -> Option<Box<BindGroupLayout>> {
    runtime.make(|device| {
        let entries: Vec<_> = (0..).zip(unsafe { slice(kinds, count) }).map(layout_entry).collect();
        let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
        device.create_bind_group_layout(&descriptor)
    })
}

pub unsafe extern "C" fn create_pipeline(
    runtime: &Runtime,
    layout: Option<&BindGroupLayout>,
    source: *const c_char,
    entry: *const c_char,
    trusted: bool,
) -> Option<Box<ComputePipeline>> {
    runtime.make(|device| {
        let source = wgpu::ShaderSource::Wgsl(unsafe { CStr::from_ptr(source) }.to_string_lossy());
        // What a division by zero gives is part of WGSL, and no check of a range.
        let checks = wgpu::ShaderRuntimeChecks {
            int_div_checks: true,
            ..wgpu::ShaderRuntimeChecks::all(!trusted)
        };
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        // The error itself says only that the shader is bad, and not where.
        let mut messages = now(module.get_compilation_info()).messages.into_iter();
        if let Some(first) = messages.find(|m| m.message_type == CompilationMessageType::Error) {
            runtime.faults.reword(first.message);
        }
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[layout],
            ..Default::default()
        });
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&layout),
            module: &module,
            entry_point: Some(&unsafe { CStr::from_ptr(entry) }.to_string_lossy()),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: !trusted,
                ..Default::default()
            },
            cache: runtime.cache.get(),
        })
    })
}

fn bindings_entry<'a>((binding, window): (u32, &Window<'a>)) -> wgpu::BindGroupEntry<'a> {
    let size = wgpu::BufferSize::new(window.bytes);
    let range = wgpu::BufferBinding { buffer: window.buffer, offset: window.offset, size };
    wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
}

pub unsafe extern "C" fn create_bindings(
    runtime: &Runtime,
    layout: &BindGroupLayout,
    windows: *const Window,
    count: usize,
) -> Option<Box<BindGroup>> {
    runtime.make(|device| {
        let windows = unsafe { slice(windows, count) };
        let entries: Vec<_> = (0..).zip(windows).map(bindings_entry).collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
        device.create_bind_group(&descriptor)
    })
}

pub extern "C" fn create_query_set(runtime: &Runtime, count: u32) -> Option<Box<QuerySet>> {
    let ty = wgpu::QueryType::Timestamp;
    let descriptor = wgpu::QuerySetDescriptor { label: None, ty, count };
    runtime.make(|device| device.create_query_set(&descriptor))
}

/// `twi_object_kind`.
#[repr(C)]
#[expect(dead_code, reason = "C makes these")]
pub enum Kind {
    Buffer,
    Layout,
    Pipeline,
    Bindings,
    QuerySet,
    Commands,
}

pub unsafe extern "C" fn release(runtime: &Runtime, kind: Kind, handle: *mut c_void) {
    runtime.faults.guard(|| unsafe {
        match kind {
            Kind::Buffer => drop(Box::<Buffer>::from_raw(handle.cast())),
            Kind::Layout => drop(Box::<BindGroupLayout>::from_raw(handle.cast())),
            Kind::Pipeline => drop(Box::<ComputePipeline>::from_raw(handle.cast())),
            Kind::Bindings => drop(Box::<BindGroup>::from_raw(handle.cast())),
            Kind::QuerySet => drop(Box::<QuerySet>::from_raw(handle.cast())),
            Kind::Commands => drop(Box::<wgpu::CommandBuffer>::from_raw(handle.cast())),
        }
    });
}

pub unsafe extern "C" fn open_cache(runtime: &Runtime, data: *const u8, bytes: usize) {
    runtime.faults.guard(|| {
        let data = (bytes != 0).then(|| unsafe { slice(data, bytes) });
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data, fallback: true };
        let cache = unsafe { runtime.device().create_pipeline_cache(&descriptor) };
        // An invalid cache would fail every pipeline.
        if cache.get_data().is_some() {
            runtime.cache.get_or_init(|| cache);
        }
    });
}

pub extern "C" fn read_cache(runtime: &Runtime, sink: Sink, user: *mut c_void) {
    if let Some(data) = runtime.faults.guard(|| runtime.cache.get()?.get_data()) {
        sink(user, data.as_ptr(), data.len());
    }
}
