/** The request pattern of charms.reactive: each request is JSON under `request_<id>`, in a unit's own data. */
import type { BoundEndpoint } from "../juju/index.ts";
import { fingerprint } from "../machine/fingerprint.ts";

/** Makes `fields` this unit's only request on each relation. The far side takes a new `identity` for a new request. */
export async function setRequest(endpoint: BoundEndpoint, identity: unknown, fields: object): Promise<void> {
  await withdrawRequests(endpoint);
  const { uuid, app } = endpoint.model;
  for (const { ownUnit } of await endpoint.relations()) {
    const id = fingerprint(uuid, app.name, identity).slice(0, 32);
    ownUnit.update({ [`request_${id}`]: JSON.stringify({ ...fields, request_id: id }) });
  }
}

export async function withdrawRequests(endpoint: BoundEndpoint): Promise<void> {
  for (const { ownUnit } of await endpoint.relations()) {
    const keys = Object.keys(await ownUnit.read()).filter((key) => key.startsWith("request_"));
    ownUnit.update(Object.fromEntries(keys.map((key) => [key, undefined])));
  }
}
