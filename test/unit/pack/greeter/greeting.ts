console.log("greeting.ts was evaluated");

export function greetingFor(who: string): string {
  if (who === "") throw new Error("nobody to greet");
  return `Hello, ${who}`;
}
