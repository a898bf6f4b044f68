import { defineAction, requireLeader } from "../../juju/index.ts";
import { serveAll } from "./answers.ts";
import { chooseSharedClient, requireAuthority } from "./authority.ts";
import type { EasyRsa } from "./declarations.ts";
import { inherit } from "./python/adoption.ts";
import { writeSettings } from "./python/settings.ts";
import { storeAuthority } from "./secret.ts";

export const renewCertificates = defineAction({
  description: "Reissue every certificate now, each with a new key, under the same root. Run it on the leader.",
  reconcile: true,
  async run(context: EasyRsa) {
    const { model } = context;
    await requireLeader(context);
    const stored = await requireAuthority(context);
    // This stops the action if the Python charm's copies are of another CA, which must not be overwritten.
    await inherit(context, stored);
    const sharedClient = await chooseSharedClient(context, stored.root, []);
    const authority = await storeAuthority(model, stored, { ...stored, sharedClient });
    if (authority.keepsWayBack) await writeSettings(context, authority);
    const { units } = await serveAll(context, (await model.agenda(["client"])).widen(), { renewsAll: true });
    return { message: `Reissued the shared client certificate, and those of ${units} unit${units === 1 ? "" : "s"}.` };
  },
});
