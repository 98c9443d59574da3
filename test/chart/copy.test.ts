// The chart's rewritten copy renders as the chart does.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { filesIn, pack } from "../../runtime/controller/chart/files.js";
import { describeUnless } from "../support/control-plane.js";
import { byHelm, chartOf, dataOf, firstOrAll, noHelm, release, secretOf } from "./support.js";

const HELPERS = `\ufeff{{/* randAlphaNum 3 }} {{ end */}}
{{- define "dot" -}}  [{{ . }}|{{ $ }}]  {{- end }}
{{- define "field" }}{{ .a }}{{ if .b }}b{{ end }}{{ end }}
{{- define "down" }}{{ if gt . 0 }}{{ . }}{{ include "down" (sub . 1) }}{{ end }}{{ end }}
{{- define "root" }}{{ $ := .root }}{{ $.Release.Name }}{{ .own }}{{ end }}
{{- define "sets" }}{{ $_ := set . "seen" true }}{{ end }}`;

const SAMPLES = [
  '{{ include "dot" 1 }}{{ "a" | include "dot" | upper }}{{ include "dot" nil }}{{ include "dot" false }}',
  '{{ template "dot" }}{{ template "dot" .Values.list | len }} {{- template "dot" (list 1 .5) -}} .',
  '{{ include "field" .Values.nothing }}{{ include "field" .Values.map }}{{ include "down" 3 }}',
  '{{ include "root" (dict "root" . "own" 1) }}{{ $d := dict }}{{ include "sets" $d }}{{ $d }}',
  "{{ with .Values.nothing }}a{{ else with .Values.map }}{{ .a }}{{ else }}{{ .Values.list }}{{ end }}",
  "{{ with .Values.nothing }}a{{ else }}{{ if .Values.map }}{{ .Release.Name }}{{ end }}{{ end }}",
  "{{ range .Values.nothing }}a{{ else }}{{ .Chart.Name }}{{ end }}{{ (.Values.map).a }}",
  "{{ range $k, $v := .Values.map -}}  {{ if eq $k `a` }}{{ continue }}{{ end }}{{ $k }}{{ . }}{{ end }}",
  '{{ "}} now .a" }}{{ `include "x" }}` }}{{ \'"\' }}{{ -1 }}{{ "é\\"" }}é{{ .Values.now }}{{-\n 1\n-}} ',
  '{{ tpl .Values.text . }}{{ tpl "{{ .a }}" .Values.map }}{{ . | tpl (.Files.Get "file.txt") }}',
  '{{ keys .Values.map .Values.map | sortAlpha }}{{ values (dict "a" 1) }}{{ keys dict | toJson }}',
  '{{ block "inline" .Values.map }}{{ .a }}{{ end }}{{ toJson .Release }}{{ toJson .Values }}',
  '{{ include (print .Template.BasePath "/part.yaml") . }}{{ kindOf now }}{{ typeOf (randInt 1 2) }}',
  '{{ block "overridden" . }} {{/* A default. */}} {{- end }}',
  '{{ "key" | encryptAES "p" | decryptAES "p" }}{{ len (shuffle "abc") }}{{ $n := 3 }}{{ randAlpha $n | len }}',
];

describeUnless(noHelm, "a chart's copy", () => {
  test("prints what the chart prints, and shows it nothing of its own", async () => {
    const chart = chartOf({
      "values.schema.json": '{ "propertyNames": { "pattern": "^[a-z]+$" } }',
      "file.txt": '{{ include "dot" .Release.Name }}',
      "templates/_helpers.tpl": HELPERS,
      "templates/part.yaml": "\ufeff# {{ .Template.Name }}",
      "templates/later.tpl": '{{ define "overridden" }}{{ .Release.Name }}{{ end }}',
      "templates/NOTES.txt": "{{ .Release.Name }}",
      "templates/all.yaml":
        "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\ndata:\n" +
        SAMPLES.map((sample, at) => `  k${at}: |\n    <${sample}>\n`).join(""),
    });
    const text =
      '{{ define "own" }}{{ . }}{{ end }}{{ include "own" 1 }}{{ tpl "{{ include `dot` 2 }}" . }}';
    const values = { list: [1, 2], map: { a: 1, b: 2 }, now: "n", text };
    const copy = await release(chart, values);
    expect(copy.draws).toHaveLength(5);
    expect(copy.objects).toEqual((await byHelm(chart, values)).objects);
    await expect(release(chart, { ...values, Bad: 1 })).rejects.toThrow("schema");
  });

  test.for(firstOrAll(["archive", "folder"]))(
    "keeps what packed and aliased dependencies and tpl make up, from its %s",
    async (form) => {
      const packed = (folder) => pack(new Map(filesIn(folder)));
      const inner = chartOf(secretOf({ p: "randAlphaNum 9" }, "{{ .Chart.Name }}"), "db");
      const folder = chartOf({
        "Chart.yaml":
          "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies:\n" +
          "- { name: db, version: 1.0.0, alias: one }\n- { name: db, version: 1.0.0, alias: two }",
        "charts/db-1.0.0.tgz": packed(inner),
        "templates/all.yaml": secretOf({ p: "tpl .Values.text ." }),
      });
      const chart =
        form === "folder" ? folder : join(chartOf({ "a.tgz": packed(folder) }), "a.tgz");
      const first = await release(chart, { text: "{{ uuidv4 }} a" });
      const next = await release(chart, { text: "{{ uuidv4 }} b" }, first);
      const texts = (each) => ["one", "two", "a"].map((name) => dataOf(each, name).p.slice(0, 9));
      expect(texts(next)).toEqual(texts(first));
      expect(new Set(texts(next)).size).toBe(3);
      expect(dataOf(next).p).toMatch(/ b$/);
    },
  );

  test("holds no value or password, and is gone afterwards", async () => {
    const chart = chartOf(secretOf({ p: "randAlphaNum 20", q: ".Values.q" }));
    const first = await release(chart, { q: "hunter2" });
    const tools = chartOf({ "tmp/.keep": "" });
    const [command, seen] = [join(tools, "helm"), join(tools, "seen")];
    const script = `#!/bin/sh\n{ echo "$@"; env; grep -r "" '${tools}/tmp'; } >> '${seen}'\nexec helm "$@"\n`;
    writeFileSync(command, script, { mode: 0o755 });
    vi.stubEnv("TMPDIR", join(tools, "tmp"));
    onTestFinished(() => void vi.unstubAllEnvs());
    await release(chart, { q: "hunter2" }, first, { command });
    expect(readFileSync(seen, "utf8")).toContain("kubeloom.randAlphaNum");
    expect(readFileSync(seen, "utf8")).not.toMatch(new RegExp(`hunter2|${dataOf(first).p}`));
    expect(readdirSync(join(tools, "tmp"))).toEqual([".keep"]);
  });

  test("is refused before it is run for each of too many random calls", async () => {
    const chart = chartOf(secretOf({ p: "tpl .Values.text ." }));
    await expect(release(chart, { text: "{{ uuidv4 }}".repeat(300) })).rejects.toThrow(
      "takes more than 300 runs of helm",
    );
  });
});
