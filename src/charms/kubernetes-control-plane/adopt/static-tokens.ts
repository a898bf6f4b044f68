import { words } from "../../../juju/index.ts";
import { CDK } from "../../../kubernetes/paths.ts";
import { ensureFile, PRIVATE } from "../../../machine/files.ts";
import type { Files } from "../../../machine/host.ts";
import { plainText } from "../../../machine/text.ts";
import type { WebhookSettings } from "../webhook/access.ts";

const PATH = `${CDK}/known_tokens.csv`;

/** Token, user, id and then the groups, which are in quotes if there are several. */
const LINE = /^([^#,\s][^,]*),([^,]+),([^,]*)(?:,(.*))?$/;

/** The tokens in Kubernetes' static token file, which clusters from before the token store may still have. */
export function readStaticTokens(files: Files): WebhookSettings["staticTokens"] {
  const content = files.read(PATH);
  if (content === undefined) return undefined;
  ensureFile(files, { path: PATH, content, mode: PRIVATE });
  const lines = plainText(content).split("\n");
  return lines.flatMap((line) => {
    const [, token, username, uid = "", groups = ""] = LINE.exec(line.replaceAll('"', "")) ?? [];
    return token && username ? [{ token, user: { username, uid, groups: words(groups) } }] : [];
  });
}
