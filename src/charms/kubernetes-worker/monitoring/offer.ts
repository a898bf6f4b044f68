import type { Worker } from "../declarations.ts";

export async function offerMonitoring(_: Worker): Promise<void> {}
