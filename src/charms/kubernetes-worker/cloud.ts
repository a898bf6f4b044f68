import type { Worker } from "./declarations.ts";

export async function integrateWithCloud(_: Worker): Promise<void> {}
