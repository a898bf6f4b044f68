import { type Context, ranPython } from "../../../juju/index.ts";

export const resources = {
  easyrsa: {
    type: "file",
    filename: "easyrsa.tgz",
    description:
      "Unused, since this charm signs certificates itself. It is kept for a refresh back to the Python charm.",
  },
} as const;

/** For the hooks that a new resource brings. */
export async function disownEasyRsa(context: Context): Promise<void> {
  const { model, log } = context;
  // The Python charm showed the resource's version.
  if (ranPython(context)) await model.unit.setWorkloadVersion("");
  if (await model.resource("easyrsa"))
    log.info("The easyrsa resource is not used: this charm signs certificates itself");
}
