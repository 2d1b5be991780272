//! Recording work, submitting it, and waiting for it.
//!
//! An encoder or a pass is null if making it panicked, which has been reported.

use crate::device::Runtime;
use crate::faults::Fault;
use crate::objects::{Sink, Window, slice};
use std::ffi::c_void;
use wgpu::{BindGroup, Buffer, CommandBuffer, CommandEncoder, ComputePipeline, PollType, QuerySet};

type Pass = wgpu::ComputePass<'static>;

pub unsafe extern "C" fn write(runtime: &Runtime, to: &Window, data: *const u8) {
    let data = unsafe { slice(data, to.bytes as usize) };
    runtime.faults.guard(|| runtime.queue().write_buffer(to.buffer, to.offset, data));
}

pub extern "C" fn create_encoder(runtime: &Runtime) -> Option<Box<CommandEncoder>> {
    runtime.make(|device| device.create_command_encoder(&Default::default()))
}

pub extern "C" fn begin_pass(
    runtime: &Runtime,
    encoder: Option<&mut CommandEncoder>,
    stamps: Option<&QuerySet>,
    first: u32,
) -> Option<Box<Pass>> {
    let encoder = encoder?;
    let timestamp_writes = stamps.map(|query_set| wgpu::ComputePassTimestampWrites {
        query_set,
        beginning_of_pass_write_index: Some(first),
        end_of_pass_write_index: Some(first + 1),
    });
    let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
    runtime.make(|_| encoder.begin_compute_pass(&descriptor).forget_lifetime())
}

pub extern "C" fn dispatch(
    runtime: &Runtime,
    pass: Option<&mut Pass>,
    pipeline: &ComputePipeline,
    bindings: &BindGroup,
    params_offset: Option<&u32>,
    &[x, y, z]: &[u32; 3],
) {
    let Some(pass) = pass else { return };
    runtime.faults.guard(|| {
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, bindings, params_offset.copied().as_slice());
        pass.dispatch_workgroups(x, y, z);
    });
}

pub extern "C" fn end_pass(runtime: &Runtime, pass: Option<Box<Pass>>) {
    runtime.faults.guard(|| drop(pass));
}

pub extern "C" fn copy(
    runtime: &Runtime,
    encoder: Option<&mut CommandEncoder>,
    from: &Window,
    to: &Buffer,
    to_offset: u64,
) {
    let Some(encoder) = encoder else { return };
    runtime.faults.guard(|| {
        encoder.copy_buffer_to_buffer(from.buffer, from.offset, to, to_offset, from.bytes);
    });
}

pub extern "C" fn resolve(
    runtime: &Runtime,
    encoder: Option<&mut CommandEncoder>,
    stamps: &QuerySet,
    count: u32,
    to: &Buffer,
) {
    let Some(encoder) = encoder else { return };
    runtime.faults.guard(|| encoder.resolve_query_set(stamps, 0..count, to, 0));
}

pub extern "C" fn finish(
    runtime: &Runtime,
    encoder: Option<Box<CommandEncoder>>,
) -> Option<Box<CommandBuffer>> {
    let encoder = encoder?;
    runtime.make(|_| encoder.finish())
}

pub extern "C" fn submit(runtime: &Runtime, commands: Box<CommandBuffer>) -> u64 {
    runtime.faults.guard(|| {
        let Some(index) = runtime.queue().submit([*commands]) else {
            runtime.faults.lose("a submit failed");
            return 0;
        };
        let mut submits = runtime.submits.lock().unwrap();
        submits.pending.push_back(index);
        submits.count += 1;
        submits.count
    })
}

pub extern "C" fn tick_nanoseconds(runtime: &Runtime) -> f32 {
    runtime.faults.guard(|| runtime.queue().get_timestamp_period())
}

/// `twi_signal`.
#[repr(C)]
pub struct Signal {
    ready: bool,
    failed: bool,
}

/// A pointer is not `Send`, but wgpu calls back only inside a call of the owner's.
fn raiser(signal: *mut Signal) -> impl FnOnce(bool) + Send {
    let address = signal.expose_provenance();
    move |failed| unsafe {
        std::ptr::with_exposed_provenance_mut::<Signal>(address)
            .write(Signal { ready: true, failed });
    }
}

pub unsafe extern "C" fn map(runtime: &Runtime, buffer: &Buffer, bytes: u64, signal: *mut Signal) {
    let raise = raiser(signal);
    runtime.faults.guard(|| {
        buffer.map_async(wgpu::MapMode::Read, ..bytes, |result| raise(result.is_err()));
    });
}

pub extern "C" fn unmap(
    runtime: &Runtime,
    buffer: &Buffer,
    bytes: u64,
    sink: Sink,
    user: *mut c_void,
) {
    runtime.faults.guard(|| {
        match buffer.get_mapped_range(..bytes) {
            Ok(view) => sink(user, view.as_ptr(), view.len()),
            Err(error) => runtime.faults.report(Fault::Refusal, error.to_string()),
        }
        buffer.unmap();
    });
}

pub unsafe extern "C" fn when_idle(runtime: &Runtime, signal: *mut Signal) {
    let raise = raiser(signal);
    runtime.faults.guard(|| runtime.queue().on_submitted_work_done(|| raise(false)));
}

/// The wait for a submit, which is then forgotten, as are those before it.
fn wait_for(runtime: &Runtime, submit: u64) -> PollType {
    if submit == 0 {
        return PollType::wait_indefinitely();
    }
    let mut submits = runtime.submits.lock().unwrap();
    let through = submits.pending.len().saturating_sub((submits.count - submit) as usize);
    match submits.pending.drain(..through).next_back() {
        Some(index) => PollType::Wait { submission_index: Some(index), timeout: None },
        None => PollType::Poll,
    }
}

pub extern "C" fn poll(runtime: &Runtime, wait: bool, submit: u64) {
    runtime.faults.guard(|| {
        let how = if wait { wait_for(runtime, submit) } else { PollType::Poll };
        if let Err(error) = runtime.device().poll(how) {
            runtime.faults.lose(&error.to_string());
        }
    });
}
