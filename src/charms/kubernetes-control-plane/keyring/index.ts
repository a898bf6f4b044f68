import type { ControlPlane } from "../declarations.ts";

export const keyringActions = {};
export async function foundKeyring(_context: ControlPlane): Promise<void> {}
export async function advanceKeyring(_context: ControlPlane): Promise<void> {}
export async function retireKeyring(_context: ControlPlane): Promise<void> {}
