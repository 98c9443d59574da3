// The program behind a `Reader`. It takes the question, and the file for its reply.
import { writeFileSync } from "node:fs";
import { serialize } from "node:v8";
import { answers } from "./answers.js";
import type { Reply } from "./reader.js";

const [question, file] = process.argv.slice(2) as [keyof typeof answers, string];

function reply(outcome: Reply): never {
  writeFileSync(file, serialize(outcome));
  // The project's code may have left a timer or a socket.
  process.exit(0);
}

process.on("uncaughtException", (failure) => reply({ failure }));
reply({ answer: await answers[question](process.cwd()) });
