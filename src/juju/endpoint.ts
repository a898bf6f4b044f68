import type { Logger } from "pino";
import type { Host } from "../machine/host.ts";
import type { EndpointDescription } from "./description.ts";
import type { Model } from "./model/model.ts";
import type { Relation } from "./model/relation.ts";

/** What the code of an interface works with: one endpoint of the running charm. */
export interface BoundEndpoint {
  readonly name: string;
  readonly model: Model;
  readonly host: Host;
  readonly log: Logger;
  relations(): Promise<readonly Relation[]>;
}

/** One side of an interface. Steps find what `bind` returns under `relations.<endpoint>`. */
export interface Endpoint<Api> extends EndpointDescription {
  bind(endpoint: BoundEndpoint): Api;
}

export type Endpoints = Readonly<Record<string, Endpoint<unknown>>>;

export type Apis<E extends Endpoints> = { readonly [Name in keyof E]: ReturnType<E[Name]["bind"]> };

/** Declares an endpoint. Without `bind`, steps get its plain relations. */
export function endpoint(description: EndpointDescription): Endpoint<BoundEndpoint>;
export function endpoint<Api>(description: EndpointDescription, bind: (endpoint: BoundEndpoint) => Api): Endpoint<Api>;
export function endpoint(description: EndpointDescription, bind = (bound: BoundEndpoint): unknown => bound) {
  return { ...description, bind };
}
