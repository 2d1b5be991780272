//! Where errors and panics go, so that none aborts the process or prints.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// `twi_fault`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Fault {
    Memory,
    Refusal,
}

/// `twi_listener`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Listener {
    hear: extern "C" fn(*mut c_void, Fault, *const u8, usize),
    user: *mut c_void,
}

// SAFETY: the table lets a listener be called on any thread that is in one of its functions.
unsafe impl Send for Listener {}
unsafe impl Sync for Listener {}

impl Listener {
    pub fn tell(&self, fault: Fault, text: &str) {
        (self.hear)(self.user, fault, text.as_ptr(), text.len());
    }
}

enum Scope {
    Closed,
    Open,
    Caught(Fault, String),
}

/// Unlike wgpu's error scopes, this one spans threads, and catches panics too.
pub struct Faults {
    scope: Mutex<Scope>,
    on_loss: Listener,
    loss: Once,
}

impl Faults {
    pub fn new(on_loss: Listener) -> Self {
        // This library has its own copy of std, so the hook is no other code's.
        static SILENCE: Once = Once::new();
        SILENCE.call_once(|| std::panic::set_hook(Box::new(|_| {})));
        Self { scope: Mutex::new(Scope::Closed), on_loss, loss: Once::new() }
    }

    fn scope(&self) -> MutexGuard<'_, Scope> {
        self.scope.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open_scope(&self) {
        *self.scope() = Scope::Open;
    }

    pub fn close_scope(&self, listener: Listener) {
        if let Scope::Caught(fault, text) = std::mem::replace(&mut *self.scope(), Scope::Closed) {
            listener.tell(fault, &text);
        }
    }

    pub fn lose(&self, text: &str) {
        self.loss.call_once(|| self.on_loss.tell(Fault::Refusal, text));
    }

    /// A scope keeps its first fault, which is the cause of the rest.
    pub fn report(&self, fault: Fault, text: String) {
        let mut scope = self.scope();
        match *scope {
            Scope::Closed => self.lose(&text),
            Scope::Open => *scope = Scope::Caught(fault, text),
            Scope::Caught(..) => {}
        }
    }

    /// Gives the refusal that was caught a better text.
    pub fn reword(&self, better: String) {
        if let Scope::Caught(Fault::Refusal, text) = &mut *self.scope() {
            *text = better;
        }
    }

    pub fn report_error(&self, error: &wgpu::Error) {
        let is_memory = matches!(error, wgpu::Error::OutOfMemory { .. });
        self.report(if is_memory { Fault::Memory } else { Fault::Refusal }, error.to_string());
    }

    /// Runs `work`; a panic in it is a fault, and gives zero, false or null.
    pub fn guard<T: Default>(&self, work: impl FnOnce() -> T) -> T {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            self.report(Fault::Refusal, format!("wgpu failed: {}", text_of(&*panic)));
            T::default()
        })
    }
}

fn text_of(panic: &dyn Any) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it gave no reason")
}
