export { Packer } from "./archive.ts";
export { localRuntime, pinnedRuntime } from "./runtime.ts";
export { readCharm, unpackCharm } from "./unpack.ts";
