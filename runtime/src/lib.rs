//! The `wgpu` crate as a `twi_runtime_ops`. src/gpu/driver/native/runtime.h says what each function
//! does and what its pointers must be. A handle is a `Box`.

mod device;
mod faults;
mod objects;
#[cfg(not(target_vendor = "apple"))]
mod vulkan;
mod work;

/// `TWI_RUNTIME_VERSION`.
const VERSION: u32 = 2;

#[repr(C)]
struct Table<const N: usize>([*const (); N]);

// SAFETY: it holds only the addresses of functions.
unsafe impl<const N: usize> Sync for Table<N> {}

macro_rules! table {
    ($($function:path),* $(,)?) => { Table([$($function as *const ()),*]) };
}

/// In the order of `twi_runtime_ops`.
static TABLE: Table<28> = table![
    device::create,
    device::describe,
    device::open,
    device::destroy,
    device::catch_errors,
    device::caught_errors,
    objects::create_buffer,
    objects::create_layout,
    objects::create_pipeline,
    objects::create_bindings,
    objects::create_query_set,
    objects::release,
    objects::open_cache,
    objects::read_cache,
    work::write,
    work::create_encoder,
    work::begin_pass,
    work::dispatch,
    work::end_pass,
    work::copy,
    work::resolve,
    work::finish,
    work::submit,
    work::tick_nanoseconds,
    work::map,
    work::unmap,
    work::when_idle,
    work::poll,
];

/// The table, or null if the caller was built for another version of it.
#[unsafe(no_mangle)]
extern "C" fn twi_runtime_table(version: u32) -> *const () {
    if version == VERSION { (&raw const TABLE).cast() } else { std::ptr::null() }
}
