import { words } from "../../juju/index.ts";
import { withoutLogin } from "../../net/address.ts";

const NAME = /[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?/.source;
const DNS_LABEL = /[a-z0-9](?:[a-z0-9-]*[a-z0-9])?/.source;
const KEY = `(?:(?=[^/]{1,253}/)${DNS_LABEL}(?:\\.${DNS_LABEL})*/)?${NAME}`;
const WHOLE_DNS_LABEL = new RegExp(`^${DNS_LABEL}$`);
const LABEL = new RegExp(`^(${KEY})=(${NAME})?$`);
const REMOVAL = new RegExp(`^(${KEY})(?:=[\\w.-]*)?-$`);
const TAINT = new RegExp(`^(${KEY})(?:=(${NAME})?)?:(\\w+)$`);
const EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/** Null removes a label. */
export type Labels = Readonly<Record<string, string | null>>;

export interface Taint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
}

export function parseLabels(text: string): Labels {
  return Object.fromEntries(
    words(text).map((word) => {
      const [, key, value = ""] = LABEL.exec(word) ?? [];
      const [, removed] = REMOVAL.exec(word) ?? [];
      if (key) return [key, value];
      if (removed) return [removed, null];
      throw new Error(`"${word}" is not a label (such as example.com/disk=ssd)`);
    }),
  );
}

export function parseTaints(text: string): Taint[] {
  const taints = words(text).map((word) => {
    const [, key, value, typed] = TAINT.exec(word) ?? [];
    const effect = EFFECTS.find((each) => each.toLowerCase() === typed?.toLowerCase());
    if (!key || !effect) throw new Error(`"${word}" is not a taint (such as dedicated=gpu:NoSchedule)`);
    return { key, effect, ...(value && { value }) };
  });
  // The API server refuses a Node with two taints of one key and effect.
  return [...new Map(taints.map((taint) => [`${taint.key}:${taint.effect}`, taint])).values()];
}

export const formatLabels = (labels: Labels): string[] =>
  Object.entries(labels).flatMap(([key, value]) => (value === null ? [] : `${key}=${value}`));

export const formatTaint = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ""}:${effect}`;

export const isDnsName = (name: string): boolean =>
  name.length <= 253 && name.split(".").every((label) => WHOLE_DNS_LABEL.test(label));

export function parseImage(image: string): string {
  if (/^[\w[][\w.:/@[\]-]*$/.test(image) && !image.includes("//")) return image;
  throw new Error(`"${withoutLogin(image)}" is not an image (such as registry.example.com/name:v1.2)`);
}
