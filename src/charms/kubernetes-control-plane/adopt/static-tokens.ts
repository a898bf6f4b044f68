/** Kubernetes' static token file, which clusters from before the token store may still have. */
import { blocked } from "../../../juju/index.ts";
import { CDK } from "../../../kubernetes/paths.ts";
import { itemsOf } from "../../../kubernetes/settings/extra.ts";
import { PRIVATE } from "../../../machine/files.ts";
import { some } from "../../../machine/messages.ts";
import { plainText } from "../../../machine/text.ts";
import type { ControlPlane } from "../declarations.ts";
import type { WebhookSettings } from "../webhook/access.ts";

const PATH = `${CDK}/known_tokens.csv`;
/** Spreadsheets choose by the user's language. */
const DELIMITERS = [",", ";", "\t"];
/** An empty row, a comment, a spreadsheet's note of its delimiter, or a heading, whose first word must not be a token. */
const NO_ENTRY = /^([\s,;"]*$|"?\s*#|sep=.$|"?token"?\s*[,;\t])/i;

/** A row that cannot be read is reported, and the others still sign in. */
export async function readStaticTokens({
  host,
  model,
  report,
}: ControlPlane): Promise<WebhookSettings["staticTokens"]> {
  const content = host.files.read(PATH);
  if (content === undefined) return undefined;
  if (host.files.stat(PATH)?.mode !== PRIVATE) host.files.chmod(PATH, PRIVATE);
  const { parse } = await import("csv-parse/sync");
  function fieldsOf(line: string, delimiter: string): string[] {
    try {
      return parse(line, { delimiter, trim: true })[0] ?? [];
    } catch {
      return [];
    }
  }

  const unread: string[] = [];
  const tokens = plainText(content)
    .split("\n")
    .flatMap((line, index) => {
      if (NO_ENTRY.test(line)) return [];
      // The groups may hold commas, whatever the delimiter.
      const present = DELIMITERS.filter((each) => line.includes(each)).sort(
        (a, b) => line.indexOf(a) - line.indexOf(b),
      );
      const fields = present.map((delimiter) => fieldsOf(line, delimiter)).find(({ length }) => length >= 3);
      const [token = "", username, uid = "", groups = "", ...rest] = fields ?? [];
      // In another encoding, a name with an accent would sign in as somebody else.
      if (/^[\x21-\x7e]+$/.test(token) && username && !rest.some(Boolean) && !line.includes("\uFFFD"))
        return { token, user: { username, uid, groups: itemsOf(groups) } };
      unread.push(`${index + 1}`);
      return [];
    });
  const cause = `Cannot read line ${some(unread)} of ${PATH}: write token,user,id,"group,group", and save it as UTF-8`;
  const look = `juju exec --unit ${model.unit.name} -- ls -l ${PATH}`;
  if (unread.length > 0) report(blocked(cause, { code: "static-tokens-unread", look }));
  return tokens;
}
