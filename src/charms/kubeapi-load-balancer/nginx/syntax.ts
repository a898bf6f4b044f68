type Word = string | number;

/** A name and its arguments. If the last item is a list, it is the directive's block. */
export type Directive =
  readonly [name: string, ...Word[]] | readonly [name: string, ...Word[], block: readonly Directive[]];

export function renderDirectives(directives: readonly Directive[], indent = ""): string {
  return directives
    .map((directive) => {
      const block = directive.at(-1);
      const line = directive.flatMap((word) => (typeof word === "object" ? [] : quote(word))).join(" ");
      if (typeof block !== "object") return `${indent}${line};\n`;
      return `${indent}${line} {\n${renderDirectives(block, `${indent}  `)}${indent}}\n`;
    })
    .join("");
}

/** No word can end its directive or open a block. Variables still expand, so outside text must hold no `$`. */
function quote(word: Word): string {
  return /^[^\s"';{}#\\]+$/.test(`${word}`) ? `${word}` : `"${`${word}`.replace(/["\\]/g, "\\$&")}"`;
}
