import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { describeUnless } from "../../test/support/control-plane.js";
import { noSshd } from "../../test/support/sshd.js";
import { parsePublicKey } from "./public-key.js";
import { sampleKey } from "./samples.js";

describeUnless(noSshd, "a key from ssh-keygen", () => {
  test.for(["ed25519 256", "rsa 2048", "ecdsa 256", "ecdsa 384", "ecdsa 521"])(
    "of type %s is taken whole, and refused when cut anywhere",
    (row) => {
      const folder = mkdtempSync(join(tmpdir(), "authorized-key-"));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      const [type, bits] = row.split(" ");
      execFileSync("ssh-keygen", [
        "-t",
        type,
        "-b",
        bits,
        "-N",
        "",
        "-C",
        "",
        "-f",
        `${folder}/id`,
      ]);
      const text = readFileSync(`${folder}/id.pub`, "utf8");

      const line = parsePublicKey(text);
      expect(line).toBe(text.trim());
      for (let length = 0; length < line.length; length++) {
        expect(() => parsePublicKey(line.slice(0, length))).toThrow("data.key");
      }
    },
  );
});

test("a security key's public half is taken", () => {
  const type = "sk-ssh-ed25519@openssh.com";
  const fields = [type, "k".repeat(32), "ssh:"].map(
    (text) => `\0\0\0${String.fromCharCode(text.length)}${text}`,
  );
  const line = `${type} ${btoa(fields.join(""))}`;
  expect(parsePublicKey(line)).toBe(line);
});

test.for([
  undefined,
  7,
  sampleKey("a").replace("ssh-ed25519", "ssh-rsa"),
  sampleKey("a").replace(" a@", "AAAA a@"),
])("refuses %j", (text) => expect(() => parsePublicKey(text)).toThrow("data.key"));
