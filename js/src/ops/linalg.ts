// Norms, diagonals and products, as in the array API standard's `linalg`.
export * from "../generated/linalg.js";
export { matmul, tensordot, transpose, vecdot } from "./ops.js";
