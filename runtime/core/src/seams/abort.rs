//! Gets a word in before V8 aborts over an array or string that is too large.
//!
//! V8 passes its fatal error handler by for those. All it calls is the platform's function for printing a stack
//! trace, which the `v8` crate offers no way to set, so the C++ setter is linked by name.

unsafe extern "C" {
    /// `v8::base::SetPrintStackTrace`.
    ///
    /// # Safety
    /// No other thread may be initialising V8.
    #[link_name = "_ZN2v84base18SetPrintStackTraceEPFvvE"]
    pub fn call_before_abort(callback: extern "C" fn());
}
