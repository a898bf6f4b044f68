import { option } from "../juju/index.ts";
import { isMapping, type Mapping, parseMapping } from "../machine/mapping.ts";

export const extraConfigOption = (daemon: string, example: string) =>
  option.string({
    description: `A YAML mapping to lay over ${daemon}'s configuration file, such as \`${example}\`. Mappings are merged at every depth, and anything else is replaced.`,
    default: "{}",
    verbatim: true,
    parse: (text) => parseMapping(text, example),
  });

export function mergeConfig(own: Mapping, extra: Mapping): Mapping {
  const merged = Object.entries(extra).map(([key, value]) => {
    const before = own[key];
    return [key, isMapping(before) && isMapping(value) ? mergeConfig(before, value) : value];
  });
  return { ...own, ...Object.fromEntries(merged) };
}
