import * as v from "valibot";
import { ranPython } from "../../juju/index.ts";
import { unitOf } from "../../kubernetes/component.ts";
import { runTo } from "../../machine/command.ts";
import { RECORDS, StoredRecord } from "../../machine/record.ts";
import { activeState } from "../../machine/systemd.ts";
import { runApiServer } from "./api-server.ts";
import type { ControlPlane } from "./declarations.ts";

const CRM = "/usr/sbin/crm";

/**
 * Has Pacemaker move the shared address off a unit whose API server will not run. Only a standby that a charm asked
 * for is ended here, so one that an operator asked for stands.
 */
export async function followApiServer(context: ControlPlane): Promise<void> {
  const { host, relations, want } = context;
  if (!host.files.stat(CRM) || !(await relations.ha.isClustered())) return;
  const isUp = !!(await want(runApiServer)) || (await activeState(host, unitOf("kube-apiserver"))) === "active";
  const wanted = isUp ? "online" : "standby";
  const asked = new StoredRecord(host.files, `${RECORDS}/pacemaker-node.json`, 1, v.string());
  if ((asked.read() ?? (ranPython(context) ? "unknown" : "online")) === wanted) return;
  asked.write("unknown");
  await runTo(`put this node ${isUp ? "online" : "on standby"}`, host, [CRM, "--wait", "--force", "node", wanted]);
  asked.write(wanted);
}
