import { greetingFor } from "../greeting.ts";

console.log(greetingFor("service"));
