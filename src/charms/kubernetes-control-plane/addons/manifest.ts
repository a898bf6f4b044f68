import * as v from "valibot";
import { defineAction, param, readJson } from "../../../juju/index.ts";
import { KUBECTL } from "../../../kubernetes/paths.ts";
import { runTo } from "../../../machine/command.ts";
import { writeKubeconfigs } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";

export const applyManifest = defineAction({
  description: "Apply a manifest as `kubectl apply` does.",
  params: {
    json: param.string({
      description: "One object, or a List of them, as JSON.",
      required: true,
      maxLength: 16 << 20,
      parse(text) {
        // It is not quoted, since it may be a Secret.
        if (!readJson(v.object({ kind: v.string() }), text))
          throw new Error(
            'it is not a JSON object with a kind (such as {"apiVersion": "v1", "kind": "List", "items": []})',
          );
        return text;
      },
    }),
  },
  async run({ host, need }: ControlPlane, { params: { json } }) {
    await need(writeKubeconfigs);
    const apply = [...KUBECTL, "apply", "--filename=-"] as const;
    return { summary: "Manifest applied.", output: await runTo("apply the manifest", host, apply, { input: json }) };
  },
});
