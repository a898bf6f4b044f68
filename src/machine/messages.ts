/** Pieces of statuses and errors. */

export const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Fits a program's output into a status message. */
export function oneLine(text: string): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length > 300 ? `${line.slice(0, 300)}…` : line;
}

/** Keeps a message to one line, however many names it concerns. */
export function some(names: readonly string[], most = 5): string {
  const more = names.length - most;
  return names.slice(0, most).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
