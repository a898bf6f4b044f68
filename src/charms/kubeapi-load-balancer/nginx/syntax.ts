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

const QUOTED = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'/.source;
const BARE = /(?!["'#])((?:\$\{\w+\}|[^\s;{}\\]|\\.)+)/.source;
const ESCAPES: Readonly<Record<string, string>> = { t: "\t", r: "\r", n: "\n" };

/** The words that nginx would read in the text of one directive. Text that would be more than words is refused. */
export function splitWords(text: string): string[] {
  const found = [...text.matchAll(new RegExp(`\\s*(?:${QUOTED}|${BARE})(?!\\S)`, "gsy"))];
  const rest = text.slice(found.map(([match]) => match).join("").length).trim();
  if (rest) {
    const [word] = rest.split(/\s/);
    throw new Error(`${word} is not a word of one directive: close its quotes, or quote its ; { } or #`);
  }
  return found.map(([, double, single, bare = ""]) =>
    (double ?? single ?? bare).replace(/\\(["'\\trn])/g, (_, letter) => ESCAPES[letter] ?? letter),
  );
}
