import * as v from "valibot";

/** A packed snap, as the store knows it. */
export const Release = v.object({
  name: v.string(),
  version: v.string(),
  summary: v.string(),
  confinement: v.picklist(["classic", "strict"]),
  date: v.string(),
  bytes: v.number(),
  file: v.string(),
});
export type Release = v.InferOutput<typeof Release>;

const RISKS = ["stable", "candidate", "beta", "edge"];

/** Grows with the version, as the store's do: 1.34.3 is revision 13403. */
export function revisionOf(version: string): number {
  return version.split(".").reduce((revision, part) => revision * 100 + Number(part), 0);
}

/** The table that the machines' `snap` reads. Each release fills its own track, and a snap's newest also `latest`. */
export function renderCatalogue(releases: readonly Release[]): string {
  const newestFirst = releases.toSorted((a, b) => revisionOf(b.version) - revisionOf(a.version));
  return newestFirst
    .flatMap((release) => {
      const { name, version, confinement, date, bytes, file, summary } = release;
      const isNewest = newestFirst.find((other) => other.name === name) === release;
      const tracks = [...(isNewest ? ["latest"] : []), version.split(".", 2).join(".")];
      const facts = [version, revisionOf(version), confinement, date, `${Math.ceil(bytes / 1e6)}MB`, file, summary];
      return tracks.flatMap((track) => RISKS.map((risk) => `${name} ${track}/${risk} ${facts.join(" ")}\n`));
    })
    .join("");
}
