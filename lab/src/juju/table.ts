export type Row = readonly string[];

export function table(header: Row, rows: readonly Row[]): string[] {
  if (rows.length === 0) return [];
  const all = [header, ...rows];
  const widths = header.map((_, column) => Math.max(...all.map((row) => row[column]?.length ?? 0)));
  const lines = all.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  "));
  return [lines.map((line) => `${line.trimEnd()}\n`).join("")];
}

export function inOrder<Item extends { readonly id: string }>(items: readonly Item[]): Item[] {
  return items.toSorted((left, right) => left.id.localeCompare(right.id, "en", { numeric: true }));
}
