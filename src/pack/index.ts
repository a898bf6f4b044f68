export { Packer, type PackerOptions } from "./archive.ts";
export { PackError } from "./errors.ts";
export { localRuntime, type NodeRuntime, pinnedRuntime } from "./runtime.ts";
export { readCharm, type UnpackedCharm, unpackCharm } from "./unpack.ts";
