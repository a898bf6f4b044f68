/** A failure that the user can mend. Its message says all there is to say, so it is shown without a stack. */
export class PackError extends Error {
  override readonly name = "PackError";
}

/** Ends a command. A path that the system refuses is the user's to mend too, and its error names the path. */
export function reportFailure(error: unknown): void {
  if (!(error instanceof PackError || (error instanceof Error && "syscall" in error))) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
