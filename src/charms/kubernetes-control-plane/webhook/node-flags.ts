/** Left alone, V8 trades memory for speed, and the webhook grows to twice the size. */
const SMALL_HEAP = ["--max-semi-space-size=1", "--optimize-for-size", "--single-threaded"];

/**
 * This V8 lets its young generation grow past the limit while it marks the old one, and its second compiler is fast
 * enough without the third. Node will not start with a flag that it has dropped, so no other release is given these.
 */
const NODE_24 = ["--no-separate-gc-phases", "--max-opt=2"];

/** What the webhook is run with, for a version as `node --version` prints it. */
export function nodeFlags(version: string): string[] {
  return [...SMALL_HEAP, ...(version.startsWith("v24.") ? NODE_24 : [])];
}
