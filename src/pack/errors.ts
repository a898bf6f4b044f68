/** A failure that the user can mend. Its message says all there is to say, so it is shown without a stack. */
export class PackError extends Error {
  override readonly name = "PackError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
