// Fourier transforms of any length. A complex number is a pair on a last axis of 2.
export * from "../generated/signal.js";
