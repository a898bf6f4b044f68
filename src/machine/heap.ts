import { setFlagsFromString } from "node:v8";

/**
 * Stops V8's young generation from growing, by up to 32 MiB, in a hook that handles much data. Code compiled under other
 * flags is refused from then on, even Node's own, so call it once the modules are loaded.
 */
export const keepHeapSmall = (): void => setFlagsFromString("--semi-space-growth-factor=1");

/** Call it before compiled code is saved for a later process. */
export const restoreHeapFlags = (): void => setFlagsFromString("--semi-space-growth-factor=2");
