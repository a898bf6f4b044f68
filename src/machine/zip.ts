import * as v from "valibot";
import { checkMembers, type Limits } from "./archive.ts";
import { runTo } from "./command.ts";
import type { Host } from "./host.ts";
import { readJson } from "./json.ts";
import { withScratch } from "./scratch.ts";

// Ubuntu's images have Python but no unzip. Python unpacks every member as a plain file, of at most its stated size.
const LISTER = `
import json, sys, zipfile
try: json.dump([[each.filename, each.file_size] for each in zipfile.ZipFile(sys.argv[1]).infolist()], sys.stdout)
except zipfile.BadZipFile as error: sys.exit(str(error))
`;

/** Like `withUnpacked`, for a zip file that only root can change. */
export function withUnzipped<T>(host: Host, path: string, limits: Limits, read: (directory: string) => Promise<T>) {
  return withScratch(host, "unzipping", async (directory) => {
    const listing = await runTo(`read ${path}`, host, ["python3", "-I", "-", path], { input: LISTER });
    const members = readJson(v.array(v.tuple([v.string(), v.number()])), listing) ?? [];
    checkMembers(
      path,
      members.map(([name, size]) => ({ name, size, type: "-" })),
      limits,
    );
    await runTo(`unpack ${path}`, host, ["python3", "-I", "-m", "zipfile", "--extract", path, directory]);
    return read(directory);
  });
}
